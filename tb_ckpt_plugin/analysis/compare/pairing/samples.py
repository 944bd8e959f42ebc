"""A few values from the middle of a variable: enough to tell its kin from a stranger."""

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Variable

_ELEMENTS = 1024


def sample(variable: Variable) -> Array:
    """Axes of one length get the same window, so permuting a variable permutes its sample."""
    long_axes = sum(length > 3 for length in variable.shape)
    side = round(_ELEMENTS ** (1 / max(long_axes, 2)))
    window = tuple(range(max(0, length - side) // 2, length)[:side] for length in variable.shape)
    values = variable.tensor.read(window).astype(complex if variable.dtype.kind == "c" else float)
    values[~np.isfinite(values)] = 0
    return values


def distance(one: Array, other: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.abs(one - other).sum())


def is_closer(variable: Variable, other: Variable, *, than: Variable) -> bool:
    """Whether `other` is clearly the nearer of two to `variable`. All have one shape."""
    if not all(dtypes.is_numeric(each.dtype) for each in (variable, other, than)):
        return False
    try:
        own = sample(variable)
        return distance(own, sample(other)) < 0.5 * distance(own, sample(than))
    except CheckpointError:
        return False
