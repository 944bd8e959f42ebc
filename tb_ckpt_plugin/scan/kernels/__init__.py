"""The arithmetic of scans, as pure functions of buffers. `plain` documents them.

A stack is a C-contiguous matrix with one tensor's values, or one chunk of them, in each row. No
row's result depends on another row.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tb_ckpt_plugin.scan.kernels import plain as _chosen
else:
    try:
        from tb_ckpt_plugin.scan.kernels import compiled as _chosen
    except ImportError:  # The package was installed without a compiler.
        from tb_ckpt_plugin.scan.kernels import plain as _chosen

NAME, VERSION, CHUNK_ELEMENTS = _chosen.NAME, _chosen.VERSION, _chosen.CHUNK_ELEMENTS
moments, differences = _chosen.moments, _chosen.differences
count_bins, copy = _chosen.count_bins, _chosen.copy
