"""The arithmetic of scans, as pure functions of buffers.

A stack is a C-contiguous matrix with one tensor's values, or one chunk of them, in each row. No
row's result depends on another row. `fast` is tried first, and `plain` takes what it declines.
"""

import numpy as np

from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.scan.kernels import fast, plain
from tb_ckpt_plugin.scan.kernels.fast import NAME, copy

__all__ = ["NAME", "copy", "count_bins", "differences", "moments"]


def moments(stack: Array) -> Array:
    """A `results.MOMENTS` for each row of real numbers."""
    if not _fits_float64(stack):
        return plain.moments(stack)
    out = fast.moments(stack)
    if (declined := np.isnan(out["l2"])).any():
        out[declined] = plain.moments(stack[declined])
    return out


def differences(a: Array, b: Array, rtol: float, atol: float) -> Array:
    """A `results.DIFFERENCES` for each pair of rows."""
    if not (_fits_float64(a) and _fits_float64(b)):
        return plain.differences(a, b, rtol, atol)
    out = fast.differences(a, b, rtol, atol)
    if (declined := np.isnan(out["l2_a"])).any():
        out[declined] = plain.differences(a[declined], b[declined], rtol, atol)
    return out


def count_bins(values: Array, edges: Array) -> Array:
    """`numpy.histogram`'s counts of a vector of real numbers, for evenly spaced edges."""
    counts = fast.count_bins(values, edges)
    return plain.count_bins(values, edges) if counts is None else counts


def _fits_float64(stack: Array) -> bool:
    """It goes by the dtype, so that a row's result is the same in any stack."""
    return stack.dtype.kind != "c" and not (stack.dtype.kind in "iu" and stack.itemsize == 8)
