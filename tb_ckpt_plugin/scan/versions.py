"""The versions of everything that a result depends on."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from tb_ckpt_plugin.scan import kernels


@cache
def versions() -> dict[str, str]:
    """By component. The package's own is a digest of its source, so that any edit changes it."""
    import ml_dtypes

    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return {
        "tb-ckpt-plugin": digest[:16],
        "NumPy": np.__version__,
        "ml_dtypes": ml_dtypes.__version__,
        "kernel": kernels.VERSION,
    }
