"""Hints on why pairs differ: a cast, a transposition or a swap. No status is changed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.rows import Cast, Outside, Row
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, Tolerance
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.model.views import Permuted, Selected
from tb_ckpt_plugin.scan.scanning import Scanner

Explained = Iterator[tuple[int, Row]]

#: Two unrelated models differ everywhere, so only this many pairs are sampled for a transposition.
_MOST_SAMPLED = 256
#: Fewer values than this, or a smaller relative change, can keep the norm by chance.
_LEAST_SHUFFLED, _SHUFFLED_CHANGE = 16, 0.01


def explain(rows: list[Row], tolerance: Tolerance, scanner: Scanner) -> None:
    for look, part in scanner.each((_casts, _transposes, _swaps, _shuffles, _outsides)):
        for position, row in list(look(rows, tolerance, part)):
            rows[position] = row


def _hinted(row: Row, hint: str, **facts: Any) -> Row:
    return replace(row, hint="; ".join(filter(None, (row.hint, hint))), **facts)


class _Rounded(Computed):
    def __init__(self, base: Tensor, dtype: DType) -> None:
        super().__init__(base.shape, dtype, (base,))

    def read(self, box: Box) -> Array:
        with np.errstate(all="ignore"):
            return self.inputs[0].read(box).astype(self.dtype)

    def fast_axes(self) -> Shape:
        return self.inputs[0].fast_axes()


def _casts(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Explained:
    measures: dict[int, Differ] = {}
    for position, row in enumerate(rows):
        if row.status != "changed" or not row.difference:
            continue
        a, b = row.pair.tensors()
        if a.dtype == b.dtype or {dtypes.kind(a.dtype), dtypes.kind(b.dtype)} != {"float"}:
            continue
        narrow, wide = (a, b) if a.dtype.itemsize < b.dtype.itemsize else (b, a)
        rounded = _Rounded(wide, narrow.dtype)
        with suppress(CheckpointError):
            if _may_be_cast(row, narrow, rounded):
                measures[position] = Differ(narrow, rounded)
    results = scanner.run(list(measures.values()))
    for position, found in zip(measures, results, strict=True):
        if isinstance(found, Difference):
            cast = Cast(dtypes.label(measures[position].tensors[0].dtype), found.changed)
            state = f"{found.changed:,} of {found.size:,} unequal" if found.changed else "equal"
            hint = f"{state} after the cast to {cast.dtype}"
            yield position, _hinted(rows[position], hint, cast=cast)


def _may_be_cast(row: Row, narrow: Tensor, rounded: Tensor) -> bool:
    """Weights that were trained or quantised differ nearly everywhere, and by more than the
    narrow type's rounding. A cast says nothing about those."""
    rounding = float(np.spacing(np.ones((), narrow.dtype))) / 2
    is_rounding = row.rel_l2 is not None and row.rel_l2 <= rounding
    return is_rounding or samples.equal_share(narrow, rounded) >= 0.5


def _may_be_rearranged(row: Row) -> bool:
    if row.status != "changed" or not (found := row.difference):
        return row.status == "shape"
    return (found.cosine or 0) < 0.9 or _have_one_norm(found)


def _have_one_norm(found: Difference) -> bool:
    return math.isclose(found.l2_a, found.l2_b, rel_tol=1e-9)


def _transposes(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Explained:
    pairs = {i: row.pair.tensors() for i, row in enumerate(rows) if _may_be_rearranged(row)}
    turnable = [
        i
        for i, (a, b) in pairs.items()
        if any(order != tuple(sorted(order)) for order in samples.fitting_orders(a.shape, b.shape))
    ]
    orders = {}
    for position in turnable[:_MOST_SAMPLED]:
        scanner.report(0)
        likely = samples.likely_orders(*pairs[position])
        if likely and tuple(sorted(likely[0])) not in likely:
            orders[position] = likely[0]
    measures = [
        Differ(pairs[i][0], Permuted(pairs[i][1], order), tolerance) for i, order in orders.items()
    ]
    for (position, order), found in zip(orders.items(), scanner.run(measures), strict=True):
        if not isinstance(found, Difference) or found.rel_l2 is None:
            continue
        row = rows[position]
        turn = "transposed" if len(order) == 2 else f"transposed by {boxes.describe(order)}"
        if not found.beyond:
            yield position, _hinted(row, f"equal if {turn}", is_transposed=True)
        elif found.rel_l2 < (row.rel_l2 or 1) / 2:
            yield position, _hinted(row, f"differs by only {100 * found.rel_l2:.2g}% if {turn}")


def _swaps(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Explained:
    """Two rows are compared crosswise only if each one's A has the norm of another's B."""
    changed = {
        position: found
        for position, row in enumerate(rows)
        if row.status == "changed" and (found := row.difference) and found.l2_a
    }
    # Norms that agree to nine digits count as equal, as the order of a sum may differ.
    norms_a = np.log([found.l2_a for found in changed.values()]).round(9).tolist()
    norms_b = np.log([found.l2_b or math.nan for found in changed.values()]).round(9).tolist()
    by_norm, wanted = defaultdict(list), set(norms_a)
    for position, norm in zip(changed, norms_b, strict=True):
        if norm in wanted:
            by_norm[norm, changed[position].size].append(position)
    moves = [
        (source, target)
        for source, norm in zip(changed, norms_a, strict=True)
        for target in by_norm.get((norm, changed[source].size), ())[:2]
        if target != source
    ]
    # One constant that equals another is no swap: the target's own values must have moved too.
    sources = {source for source, _ in moves}
    measures = {}
    for source, target in moves:
        a, b = rows[source].pair.tensors()[0], rows[target].pair.tensors()[1]
        if target in sources and a.shape == b.shape:
            measures[source, target] = Differ(a, b)
    results = scanner.run(list(measures.values()))
    for (source, target), result in zip(measures, results, strict=True):
        if isinstance(result, Difference) and not result.changed:
            hint = f"swapped: B has these values in {rows[target].pair.name_b}"
            yield source, _hinted(rows[source], hint, is_swapped=True)


def _shuffles(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Explained:
    """Heads, rotary halves or fused parts in another order change much, but not the norm."""
    for position, row in enumerate(rows):
        found = row.difference
        if row.status != "changed" or row.hint or not found or found.changed < _LEAST_SHUFFLED:
            continue
        if (found.rel_l2 or 0) > _SHUFFLED_CHANGE and _have_one_norm(found):
            yield position, _hinted(row, "equal norms: perhaps the same values in another order")


def _outsides(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Explained:
    letters: tuple[Literal["A", "B"], ...] = ("A", "B")
    for position, row in enumerate(rows):
        if row.status != "shape" or not row.difference:
            continue
        tensors = row.pair.tensors()
        if not all(dtypes.is_numeric(tensor.dtype) for tensor in tensors):
            continue
        overlap = tuple(map(min, *(tensor.shape for tensor in tensors)))
        try:
            for letter, tensor in zip(letters, tensors, strict=True):
                parts = [scanner.one(Summarize(part)) for part in _beyond(tensor, overlap)]
                row = _with_outside(row, letter, parts) if parts else row
        except CheckpointError as error:
            row = replace(_hinted(row, f"the rest could not be read: {error}"), problem=error)
        yield position, row


def _beyond(tensor: Tensor, overlap: Shape) -> Iterator[Tensor]:
    """Parts that cover what lies outside the overlap, each position once."""
    for axis, (length, shared) in enumerate(zip(tensor.shape, overlap, strict=True)):
        before, after = boxes.whole(overlap[:axis]), boxes.whole(tensor.shape[axis + 1 :])
        if boxes.size_of(box := (*before, range(shared, length), *after)):
            yield Selected(tensor, box)


def _with_outside(row: Row, side: Literal["A", "B"], parts: Sequence[Summary]) -> Row:
    size, non_finite = sum(p.size for p in parts), sum(p.nans + p.infs for p in parts)
    if non_finite:
        state = f"{non_finite:,} of them NaN or Inf"
    else:
        largest = max(abs(end or 0) for part in parts for end in (part.min, part.max))
        state = f"all finite, up to {largest:.3g} in magnitude"
    hint = f"outside the overlap {side} has {words.count(size, 'value')}, {state}"
    return _hinted(row, hint, outside=(*row.outside, Outside(side, size, non_finite)))
