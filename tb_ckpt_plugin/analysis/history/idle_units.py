"""Which units of a layer got no gradient between two saves."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.measures import Measure

Units = Literal["biases", "moments"]

_BIAS = re.compile(r"(.*_)?bias|beta|b")
#: Fewer units tell too little, and more are a vocabulary, whose rare words are idle in any run.
_FEWEST_UNITS, _MOST_UNITS = 8, 1 << 14
#: A moment that is smaller has lost the precision to show its decay.
_DECAYED = 1e-30


def units_of(variable: Variable) -> Units | None:
    """None unless it has a value for each unit, precise enough to tell idleness from rounding."""
    shape = variable.tensor.shape
    if len(shape) != 1 or not _FEWEST_UNITS <= shape[0] <= _MOST_UNITS:
        return None
    if dtypes.label(variable.dtype) not in ("float32", "float64"):
        return None
    if variable.role != "optimizer" and not _BIAS.fullmatch(names.parse(variable.name).leaf):
        return None
    return "biases" if variable.role == "weight" else "moments"


def count(before: Array, after: Array, units: Units) -> Array:
    """For each row. Without a gradient, a bias stands still and a moment only decays."""
    before, after = before.astype(float), after.astype(float)
    if units == "biases":
        return _stood_still(before, after)
    counts = np.zeros(len(before), int)
    for row in np.flatnonzero((before != after).any(axis=1)):  # The others are frozen.
        counts[row] = _only_decayed(before[row], after[row])
    return counts


class CountIdle(Measure[int]):
    result_type = int
    takes_blocks = True

    def __init__(self, before: Tensor, after: Tensor, units: Units) -> None:
        self.tensors, self._units = (before, after), units
        self.cache_key = f"idle {units}"

    def empty(self) -> int:
        return 0

    def merge(self, first: int, second: int) -> int:
        return first + second

    def measure(self, box: Box, values: Sequence[Array]) -> int:
        before, after = (part.reshape(1, -1) for part in values)
        return int(count(before, after, self._units)[0])


def _stood_still(before: Array, after: Array) -> Array:
    # At the end of a schedule, updates are so small that most of them round away.
    has_trained = np.abs(after - before).max(axis=1) > 1e-3 * np.abs(before).max(axis=1)
    return np.where(has_trained, np.count_nonzero(before == after, axis=1), 0)


def _only_decayed(before: Array, after: Array) -> int:
    is_gone = np.abs(after) < _DECAYED
    ratios = np.sort(after[~is_gone] / before[~is_gone])
    ratios = ratios[(ratios > 0) & (ratios < 0.9999)]
    # The idle units share one ratio, up to rounding.
    reach = ratios + np.minimum(1e-3 * (1 - ratios), 1e-4 * ratios) + 1e-6 * ratios
    alike = np.searchsorted(ratios, reach, "right") - np.arange(len(ratios))
    return int(np.count_nonzero(is_gone) + alike.max(initial=0))
