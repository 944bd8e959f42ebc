"""Which units of a layer got no gradient between two saves."""

import re
from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.measures import Measure

_BIAS = re.compile(r"(.*_)?bias|beta|b")
#: Fewer units tell too little, and more are a vocabulary, whose rare words are idle in any run.
_FEWEST_UNITS, _MOST_UNITS = 8, 1 << 14
#: A moment that is smaller has lost the precision to show its decay.
_DECAYED = 1e-30


def has_units(variable: Variable) -> bool:
    """Whether it has one value for each unit, precise enough to tell idleness from rounding."""
    return (
        len(variable.shape) == 1
        and _FEWEST_UNITS <= variable.size <= _MOST_UNITS
        and dtypes.label(variable.dtype) in ("float32", "float64")
        and (variable.role == "optimizer" or bool(_BIAS.fullmatch(variable.parsed_name.leaf)))
    )


class CountIdle(Measure[int]):
    """Without a gradient, a bias stands still and an optimizer's moment only decays."""

    result_type = int
    takes_blocks = True

    def __init__(self, before: Tensor, after: Tensor, *, is_moment: bool) -> None:
        self.tensors = (before, after)
        self._count = _only_decayed if is_moment else _stood_still
        self.cache_key = f"idle {is_moment}"

    def empty(self) -> int:
        return 0

    def merge(self, first: int, second: int) -> int:
        return first + second

    def measure(self, box: Box, values: Sequence[Array]) -> int:
        before, after = (part.astype(float).ravel() for part in values)
        # If nothing changed at all, the layer is frozen.
        return 0 if (before == after).all() else self._count(before, after)


def _stood_still(before: Array, after: Array) -> int:
    # At the end of a schedule, updates are so small that most of them round away.
    has_trained = np.abs(after - before).max() > 1e-3 * np.abs(before).max()
    return int(np.count_nonzero(before == after)) if has_trained else 0


def _only_decayed(before: Array, after: Array) -> int:
    is_gone = np.abs(after) < _DECAYED
    ratios = np.sort(after[~is_gone] / before[~is_gone])
    ratios = ratios[(ratios > 0) & (ratios < 0.9999)]
    # The idle units share one ratio, up to rounding.
    reach = ratios + np.minimum(1e-3 * (1 - ratios), 1e-4 * ratios) + 1e-6 * ratios
    alike = np.searchsorted(ratios, reach, "right") - np.arange(len(ratios))
    return int(np.count_nonzero(is_gone) + alike.max(initial=0))
