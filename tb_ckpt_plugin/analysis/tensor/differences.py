"""How two tensors of one shape differ, in one pass."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.analysis.tensor.deltas import subtract, would_round
from tb_ckpt_plugin.analysis.tensor.difference_sums import Sums, sums_of
from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan import blocks, chunks
from tb_ckpt_plugin.scan.measures import Stackable
from tb_ckpt_plugin.scan.streams import streamed


class Tolerance(NamedTuple):
    """An element is close if |B - A| <= atol + rtol * |A|."""

    rtol: float = 0.0
    atol: float = 0.0

    def is_exceeded(self, distance: Array, a: Array) -> Array:
        return np.asarray(distance > self.atol + self.rtol * np.abs(a))


EXACT = Tolerance()


class Difference(Record, frozen=True):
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
    #: Whether that side holds NaN, or Inf where the other does not: a shared mask is no fault.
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
        self.cache_key = f"difference {tolerance}"

    def require_possible(self) -> None:
        a, b = self.tensors
        a.require_readable()
        b.require_readable()
        if dtypes.is_numeric(a.dtype) != dtypes.is_numeric(b.dtype):
            raise Unsupported("one side holds text and the other numbers")

    def empty(self) -> Difference:
        return NO_VALUES

    def measure(self, box: Box) -> Difference:
        stream_a, stream_b = (streamed(t, box, side) for side, t in enumerate(self.tensors))
        if stream_a and stream_b:
            [sums] = _sums(stream_a, stream_b, self._tolerance)
            if found := _concluded(sums, *(tensor.dtype for tensor in self.tensors)):
                return _located(*found, box)
        a, b = (blocks.flattened(tensor, box, side) for side, tensor in enumerate(self.tensors))
        if a.dtype == object:
            changed = int(np.count_nonzero(a != b))
            return replace(NO_VALUES, size=len(a), changed=changed, beyond=changed)
        is_untried = len(a) > chunks.CHUNK and not (stream_a and stream_b)
        if is_untried and (whole := _of_ordinary(a[None], b[None], self._tolerance)[0]):
            return _located(*whole, box)
        parts = []  # The slow path is taken only for the chunks that need it.
        for start in range(0, len(a), chunks.CHUNK):
            chunk = np.s_[None, start : start + chunks.CHUNK]
            [(part, position)] = _of_stacks(a[chunk], b[chunk], self._tolerance)
            parts.append(_located(part, start + position, box))
        return reduce(self.merge, parts)

    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[Difference]:
        a, b = stacks
        return [_located(*found, box) for found in _of_stacks(a, b, self._tolerance)]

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


def _clipped(cosine: float) -> float:
    return max(-1.0, min(1.0, cosine))


def _located(found: Difference, position: int, box: Box) -> Difference:
    return replace(found, max_index=boxes.index_in(box, position)) if found.max_abs else found


def _of_stacks(a: Array, b: Array, tolerance: Tolerance) -> list[tuple[Difference, int]]:
    """For each row, the difference and the position of its largest element."""
    ordinary = _of_ordinary(a, b, tolerance)
    return [found or _of_any(a[row], b[row], tolerance) for row, found in enumerate(ordinary)]


def _of_ordinary(a: Array, b: Array, tolerance: Tolerance) -> list[tuple[Difference, int] | None]:
    """The fast path. It gives up on NaN and Inf, on complex numbers, on integers that a float64
    would round, and on squares too large or small for one."""
    if "c" in (a.dtype.kind, b.dtype.kind):
        return [None] * len(a)
    if would_round(a) or would_round(b):
        rows = range(len(a))
        return [_of_ordinary(a[[i]], b[[i]], tolerance)[0] for i in rows] if rows[1:] else [None]
    found = _sums(chunks.of(a), chunks.of(b), tolerance)
    return [_concluded(sums, a.dtype, b.dtype) for sums in found]


def _sums(a: chunks.Chunks, b: chunks.Chunks, tolerance: Tolerance) -> list[Sums]:
    return sums_of(a, b, None if tolerance == EXACT else tolerance.is_exceeded)


def _concluded(sums: Sums, type_a: DType, type_b: DType) -> tuple[Difference, int] | None:
    size, changed, beyond, aa, bb, dd, ab, largest, position = sums
    smallest = 1e-200 if 8 in (type_a.itemsize, type_b.itemsize) else 0.0
    number = float if "float" in (dtypes.kind(type_a), dtypes.kind(type_b)) else int
    if not smallest <= aa < 1e300:
        return None
    l2_a = math.sqrt(aa)
    if not changed:
        return Difference(
            size, 0, 0, 0, l2_a, l2_a, 0.0, 1.0 if aa else None, number(), False, False, None
        ), 0
    if not (smallest <= bb < 1e300 and smallest <= dd):
        return None
    l2_b = math.sqrt(bb)
    cosine = _clipped(ab / l2_a / l2_b) if aa and bb else None
    norms = l2_a, l2_b, math.sqrt(dd)
    return Difference(
        size, changed, beyond, 0, *norms, cosine, number(largest), False, False, None
    ), position


def _of_any(a: Array, b: Array, tolerance: Tolerance) -> tuple[Difference, int]:
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    wide_a, wide_b = a.astype(wide), b.astype(wide)
    finite = np.isfinite(wide_a) & np.isfinite(wide_b)
    odd = _of_non_finite(wide_a[~finite], wide_b[~finite])
    if not finite.any():
        return odd, 0

    wide_a, wide_b = wide_a[finite], wide_b[finite]
    distance = np.abs(subtract(a[finite], b[finite]))
    position = int(distance.argmax())
    changed = int(np.count_nonzero(distance))
    (l2_a, unit_a), (l2_b, unit_b) = _norm(wide_a), _norm(wide_b)
    cosine = None
    if l2_a and l2_b:
        cosine = _clipped(_dot(unit_a, unit_b)) if changed else 1.0
    found = replace(
        odd,
        size=len(a),
        changed=odd.changed + changed,
        beyond=odd.beyond + int(tolerance.is_exceeded(distance.astype(float), wide_a).sum()),
        l2_a=l2_a,
        l2_b=l2_b,
        l2_delta=_norm(distance.astype(float))[0],
        cosine=cosine,
        max_abs=distance.item(position),
    )
    return found, int(np.flatnonzero(finite)[position])


def _of_non_finite(a: Array, b: Array) -> Difference:
    """At each position, one side at least is NaN or Inf."""
    nan_a, nan_b, unequal = np.isnan(a), np.isnan(b), a != b
    changed = int(np.count_nonzero(unequal & ~(nan_a & nan_b)))
    return replace(
        NO_VALUES,
        size=len(a),
        changed=changed,
        beyond=changed,
        non_finite=len(a),
        a_has_non_finite=bool((nan_a | (np.isinf(a) & unequal & ~nan_b)).any()),
        b_has_non_finite=bool((nan_b | (np.isinf(b) & unequal & ~nan_a)).any()),
    )


def _norm(values: Array) -> tuple[float, Array]:
    """The length of a vector, and its direction. Complex numbers count as pairs of reals."""
    parts = values.view(float)
    scale = chunks.safe_scale(float(np.abs(parts).max()))
    parts = parts / scale
    length = math.sqrt(_dot(parts, parts))
    return length * scale, parts / (length or 1)


def _dot(left: Array, right: Array) -> float:
    return float(chunks.dots(chunks.of(left[None]), chunks.of(right[None]))[0])
