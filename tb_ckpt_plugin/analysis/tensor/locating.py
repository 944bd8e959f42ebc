"""Where a tensor's minimum, maximum, largest magnitude or first NaN or Inf lies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan.measures import Measure

Target = Literal["min", "max", "extreme", "non_finite"]


class Candidate(NamedTuple):
    """The least candidate wins, so of equal values the first in row-major order does."""

    rank: float
    position: Shape


class Locate(Measure[Candidate | None]):
    """All targets but "non_finite" are among the finite values. None means there is no such one."""

    def __init__(self, tensor: Tensor, target: Target) -> None:
        self.tensors = (tensor,)
        self._target = target

    def empty(self) -> None:
        return None

    def merge(self, first: Candidate | None, second: Candidate | None) -> Candidate | None:
        return min(filter(None, (first, second)), default=None)

    def measure(self, box: Box, values: Sequence[Array]) -> Candidate | None:
        flat = dtypes.plain(real_values(values[0])).reshape(-1)
        eligible = np.isfinite(flat) != (self._target == "non_finite")
        if not eligible.any():
            return None
        first = int(eligible.argmax())
        if self._target == "non_finite":
            return Candidate(0, boxes.index_in(box, first))
        # Copies of the first finite value stand in for the others, and lose any tie with it.
        rest = np.where(eligible, flat, flat[first])[first:]
        low, high = int(rest.argmin()), int(rest.argmax())
        lowest = Candidate(rest[low].item(), boxes.index_in(box, first + low))
        highest = Candidate(-rest[high].item(), boxes.index_in(box, first + high))
        return {"min": lowest, "max": highest, "extreme": min(lowest, highest)}[self._target]
