"""A few values from the middle of a tensor: enough to tell whether two tensors are related."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor

T = TypeVar("T")

_ELEMENTS = 1024
_HIGHEST_RANK = 5
#: With fewer elements, chance could favour a wrong order, so it must match all but exactly.
_ENOUGH_EVIDENCE = 64


def some(items: Sequence[T], most: int) -> Sequence[T]:
    """At most this many, evenly spread."""
    return items[:: math.ceil(len(items) / most) or 1]


def _sample(tensor: Tensor) -> Array:
    """Axes of one length get the same window, so permuting a tensor permutes its sample."""
    long_axes = sum(length > 3 for length in tensor.shape)
    side = round(_ELEMENTS ** (1 / max(long_axes, 2)))
    window = tuple(range(max(0, length - side) // 2, length)[:side] for length in tensor.shape)
    values = tensor.read(window)
    if not dtypes.is_numeric(tensor.dtype):
        return values
    values = values.astype(complex if tensor.dtype.kind == "c" else float)
    values[~np.isfinite(values)] = 0
    return values


def equal_share(one: Tensor, other: Tensor) -> float:
    """Of two tensors of one shape."""
    return float(np.mean(_sample(one) == _sample(other))) if one.size else 1.0


@lru_cache(maxsize=1024)
def fitting_orders(a: Shape, b: Shape) -> Sequence[Shape]:
    """The orders of B's axes that give it A's shape. The stored order is first, if it fits."""
    if sorted(a) != sorted(b):
        return ()
    stored = tuple(range(len(b)))
    orders = itertools.permutations(stored) if len(b) <= _HIGHEST_RANK else (stored,)
    return [order for order in orders if tuple(b[axis] for axis in order) == a]


def distances(a: Tensor, b: Tensor) -> dict[Shape, float]:
    """For each fitting order of B's axes: 0 if the samples are equal, and about 1 if unrelated.
    It is empty if the values cannot tell."""
    orders = fitting_orders(a.shape, b.shape)
    if not (orders and a.size and dtypes.is_numeric(a.dtype) and dtypes.is_numeric(b.dtype)):
        return {}
    try:
        one, other = _sample(a), _sample(b)
    except CheckpointError:
        return {}  # The comparison reports it.
    with np.errstate(all="ignore"):
        unrelated = float(np.abs(one - np.median(one)).sum()) * math.sqrt(2)
        found = {order: float(np.abs(one - other.transpose(order)).sum()) for order in orders}
    return {order: distance / unrelated for order, distance in found.items()} if unrelated else {}


def distance(a: Tensor, b: Tensor) -> float:
    """In whichever order of axes is closest."""
    return min(distances(a, b).values(), default=math.inf)


def likely_orders(a: Tensor, b: Tensor) -> list[Shape]:
    """The orders of B's axes in which it clearly resembles A, best first."""
    found = distances(a, b)
    share = 0.6 if a.size >= _ENOUGH_EVIDENCE else 0.02
    best = min(found.values(), default=0)
    likely = [order for order, apart in found.items() if apart < share and share * apart <= best]
    return sorted(likely, key=found.__getitem__)
