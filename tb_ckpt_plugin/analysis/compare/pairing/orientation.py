"""Whether a pair's axes are in another order, as when a kernel moves from Keras to PyTorch."""

import itertools
import math

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing.pool import Pair
from tb_ckpt_plugin.analysis.compare.pairing.samples import distance, sample
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Variable

_HIGHEST_RANK = 5
#: With fewer elements, chance could favour a wrong order, so it must match all but exactly.
_ENOUGH_EVIDENCE = 64


def orient(pair: Pair, *, read: bool) -> None:
    if pair.a and pair.b and (axes := likeliest_axes(pair.a, pair.b, read=read)):
        turn = "transposed" if len(axes) == 2 else f"axes permuted {boxes.describe(axes)}"
        pair.axes, pair.inferred = axes, True
        pair.reason = f"{pair.reason}; {turn}" if pair.reason else turn


def fits(a: Variable, b: Variable, axes: Shape | None) -> bool:
    return a.shape == (tuple(b.shape[axis] for axis in axes) if axes else b.shape)


def likeliest_axes(a: Variable, b: Variable, *, read: bool = True) -> Shape | None:
    """The order that the values show or, failing that, the one that the names imply.
    None leaves B as it is."""
    rank = len(a.shape)
    if not 2 <= rank <= _HIGHEST_RANK or sorted(a.shape) != sorted(b.shape):
        return None
    implied = _by_convention(a, b)
    default = implied if implied and fits(a, b, implied) else tuple(range(rank))
    # Axes of length 1 can trade places to no effect, so one order stands for all of those.
    orders: dict[Shape, Shape] = {}
    for axes in (default, *itertools.permutations(range(rank))):
        if fits(a, b, axes):
            orders.setdefault(tuple(axis for axis in axes if b.shape[axis] > 1), axes)
    chosen = default
    if read and list(orders.values()) != [default]:
        try:
            chosen = _by_values(a, b, list(orders.values()), default)
        except CheckpointError:
            return None  # The comparison will report it.
    return None if chosen == tuple(range(rank)) else chosen


def _by_convention(a: Variable, b: Variable) -> Shape | None:
    """A Keras kernel is [..., in, out], and a PyTorch weight is [out, in, ...]."""
    leaves = [parse(v.name).leaf.removeprefix("depthwise_") for v in (a, b)]
    if sorted(leaves) != ["kernel", "weight"]:
        return None
    rank = len(a.shape)
    kernel, weight = (a, b) if leaves[0] == "kernel" else (b, a)
    is_depthwise = rank > 2 and kernel.shape[-2:] != weight.shape[1::-1]
    to_kernel = (*range(2, rank), *((0, 1) if is_depthwise else (1, 0)))
    return to_kernel if kernel is a else tuple(map(to_kernel.index, range(rank)))


def _by_values(a: Variable, b: Variable, orders: list[Shape], default: Shape) -> Shape:
    if not (a.size and dtypes.is_numeric(a.dtype) and dtypes.is_numeric(b.dtype)):
        return default
    sample_a, sample_b = sample(a), sample(b)
    distances = {axes: distance(sample_b.transpose(axes), sample_a) for axes in orders}
    best = min(distances, key=distances.__getitem__)
    if best == default:
        return default
    unrelated = distance(sample_a, np.median(sample_a)) * math.sqrt(2)
    share = 0.6 if sample_a.size >= _ENOUGH_EVIDENCE else 0.02
    is_clear = distances[best] < share * min(unrelated, distances.get(default, math.inf))
    return best if is_clear else default
