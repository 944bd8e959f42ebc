"""How two tensors of one shape differ, in one pass."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan import kernels
from tb_ckpt_plugin.scan.measures import Stackable


class Tolerance(NamedTuple):
    """An element is close if |B - A| <= atol + rtol * |A|."""

    rtol: float = 0.0
    atol: float = 0.0


EXACT = Tolerance()


class Difference(Record, frozen=True, gc=False):
    """Counts are over every position, with NaN equal to NaN. The other metrics are over the
    positions that are finite on both sides, and `max_abs` is None if there are none."""

    size: int
    changed: int
    #: Changed by more than the tolerance.
    beyond: int
    #: Positions at which either side holds NaN or Inf.
    non_finite: int
    l2_a: Num
    l2_b: Num
    l2_delta: Num
    #: None where either side is all zero.
    cosine: float | None
    max_abs: Num | None
    #: Whether that side holds NaN, or Inf where the other does not: an Inf in both is a mask.
    a_has_non_finite: bool
    b_has_non_finite: bool
    max_index: Shape | None

    @property
    def rel_l2(self) -> float | None:
        if not self.changed:
            return 0.0
        if self.max_abs is None:
            return None
        return self.l2_delta / self.l2_a if self.l2_a else math.inf if self.l2_delta else 0.0


NO_VALUES = Difference(0, 0, 0, 0, 0.0, 0.0, 0.0, None, None, False, False, None)


def combined(differences: Iterable[Difference]) -> Difference:
    """The difference of several tensors, as if they were one vector. It has no `max_index`."""
    return replace(reduce(_merged, differences, NO_VALUES), max_index=None)


class Differ(Stackable[Difference]):
    result_type = Difference

    def __init__(self, a: Tensor, b: Tensor, tolerance: Tolerance = EXACT) -> None:
        self.tensors = (a, b)
        self._tolerance = tolerance
        self.cache_key = "difference" if tolerance == EXACT else f"difference {tolerance}"

    def require_possible(self) -> None:
        a, b = self.tensors
        a.require_readable()
        b.require_readable()
        if dtypes.is_numeric(a.dtype) != dtypes.is_numeric(b.dtype):
            raise Unsupported("one side holds text and the other numbers")

    def empty(self) -> Difference:
        return NO_VALUES

    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[Difference]:
        a, b = stacks
        size = a.shape[1]
        if a.dtype.hasobject:
            counts = np.count_nonzero(a != b, axis=1).tolist()
            return [replace(NO_VALUES, size=size, changed=n, beyond=n) for n in counts]
        are_integers = {dtypes.kind(a.dtype), dtypes.kind(b.dtype)} <= {"int", "bool"}
        found, differences = kernels.differences(a, b, *self._tolerance), []
        for row, index in zip(found.tolist(), _indices_in(box, found["position"]), strict=True):
            changed, beyond, non_finite, l2_a, l2_b, l2_delta, cosine, largest, in_a, in_b, _ = row
            differences.append(
                Difference(
                    size,
                    changed,
                    beyond,
                    non_finite,
                    l2_a,
                    l2_b,
                    l2_delta,
                    (_clipped(cosine) if largest else 1.0) if l2_a and l2_b else None,
                    None if non_finite == size else int(largest) if are_integers else largest,
                    bool(in_a),
                    bool(in_b),
                    index if largest else None,
                )
            )
        return differences

    def merge(self, first: Difference, second: Difference) -> Difference:
        return _merged(first, second)


def _merged(first: Difference, second: Difference) -> Difference:
    l2_a, l2_b = math.hypot(first.l2_a, second.l2_a), math.hypot(first.l2_b, second.l2_b)
    cosine = None
    if l2_a and l2_b:
        shares = ((p.cosine or 0) * (p.l2_a / l2_a) * (p.l2_b / l2_b) for p in (first, second))
        cosine = _clipped(sum(shares)) if first.changed or second.changed else 1.0
    # Of equal maxima the first in row-major order counts, however the tensor was cut.
    measured = [part for part in (first, second) if part.max_abs is not None] or [first]
    largest = min(measured, key=lambda part: (-(part.max_abs or 0), part.max_index or ()))
    return Difference(
        first.size + second.size,
        first.changed + second.changed,
        first.beyond + second.beyond,
        first.non_finite + second.non_finite,
        l2_a,
        l2_b,
        math.hypot(first.l2_delta, second.l2_delta),
        cosine,
        largest.max_abs,
        first.a_has_non_finite or second.a_has_non_finite,
        first.b_has_non_finite or second.b_has_non_finite,
        largest.max_index,
    )


def _indices_in(box: Box, positions: Array) -> Iterable[Shape]:
    if len(positions) == 1 or not box:
        return [boxes.index_in(box, position) for position in positions.tolist()]
    offsets = zip(np.unravel_index(positions, boxes.shape_of(box)), box, strict=True)
    return zip(*[(offset + axis.start).tolist() for offset, axis in offsets], strict=True)


def _clipped(cosine: float) -> float:
    return 1.0 if cosine > 1 else -1.0 if cosine < -1 else cosine
