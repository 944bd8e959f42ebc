"""A tensor's statistics, in one pass."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import blocks, chunks
from tb_ckpt_plugin.scan.measures import Stackable
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.scan.streams import streamed


class Summary(Record, frozen=True):
    """`min`, `max`, `mean`, `std` and `l2` are over the finite values; the first four are None
    when there are none. `min` and `max` of integers are exact. Complex numbers count by magnitude.
    """

    size: int
    min: Num | None
    max: Num | None
    mean: Num | None
    std: Num | None
    l2: Num
    zeros: int
    nans: int
    infs: int
    first_non_finite: Shape | None

    @property
    def finite(self) -> int:
        return self.size - self.nans - self.infs


NO_VALUES = Summary(0, None, None, None, None, 0.0, 0, 0, 0, None)

# What is known of a variable for as long as it lives, so that a histogram needs one more pass only.
_known: weakref.WeakKeyDictionary[Tensor, Summary] = weakref.WeakKeyDictionary()


def summarize(variable: Variable) -> Summary:
    """Statistics of all of `variable`, summed in float64 and read in bounded memory."""
    tensor = variable.tensor
    if tensor not in _known:
        _known[tensor] = Scanner().one(Summarize(tensor))
    tensor.require_current()
    return _known[tensor]


class Summarize(Stackable[Summary]):
    cache_key = "summary"
    result_type = Summary

    def __init__(self, tensor: Tensor) -> None:
        self.tensors = (tensor,)

    def empty(self) -> Summary:
        return NO_VALUES

    def measure(self, box: Box) -> Summary:
        if stream := streamed(self.tensors[0], box):
            [summary] = _of_ordinary(stream)
            if math.isfinite(summary.l2):
                return summary
        values = real_values(blocks.read_into_scratch(self.tensors[0], box))
        flat = values.ravel("K")
        if counted := chunks.distinct(flat):
            summary = _of_counts(*counted, exact=dtypes.kind(flat.dtype) != "float")
        else:
            [summary] = _of_stack(flat[None])
        return _located(summary, values, box)

    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[Summary]:
        stack = real_values(stacks[0])
        return [_located(*found, box) for found in zip(_of_stack(stack), stack, strict=True)]

    def merge(self, first: Summary, second: Summary) -> Summary:
        spots = [s.first_non_finite for s in (first, second) if s.first_non_finite is not None]
        return Summary(
            first.size + second.size,
            *_merged_moments(first, second),
            math.hypot(first.l2, second.l2),
            first.zeros + second.zeros,
            first.nans + second.nans,
            first.infs + second.infs,
            min(spots, default=None),
        )


def real_values(values: Array) -> Array:
    if dtypes.kind(values.dtype) == "complex":
        return np.asarray(np.abs(values.astype(np.complex128)))
    return values


def _merged_moments(first: Summary, second: Summary) -> tuple[Any, Any, Any, Any]:
    a: Any = first
    b: Any = second
    if not (a.finite and b.finite):
        either = a if a.finite else b
        return either.min, either.max, either.mean, either.std
    share_a, share_b = a.finite / (a.finite + b.finite), b.finite / (a.finite + b.finite)
    between = math.sqrt(share_a * share_b)
    # The pooled variance as a sum of squares, which `hypot` takes without overflow.
    std = math.hypot(
        a.std * math.sqrt(share_a),
        b.std * math.sqrt(share_b),
        (a.mean / 2 - b.mean / 2) * between * 2,
    )
    mean = a.mean if a.mean == b.mean else a.mean * share_a + b.mean * share_b
    return min(a.min, b.min), max(a.max, b.max), mean, std


def _located(summary: Summary, values: Array, box: Box) -> Summary:
    if not (summary.nans or summary.infs):
        return summary
    first = int(np.isfinite(values).argmin())
    return replace(summary, first_non_finite=boxes.index_in(box, first))


def _of_stack(stack: Array) -> list[Summary]:
    return [_mended(*each) for each in zip(_of_ordinary(chunks.of(stack)), stack, strict=True)]


def _of_ordinary(stack: chunks.Chunks) -> list[Summary]:
    """Right for rows without NaN, Inf, or squares that a float64 cannot hold."""
    wide, single = chunks.Wide(0), chunks.Wide(1, np.float32)
    size, zeros, found = 0, 0, []
    for stored in stack:
        is_narrow = stored.itemsize <= 2  # NumPy is slow with those, and a float32 holds them all.
        chunk = single.take(stored) if is_narrow else stored
        size, zeros = size + chunk.shape[1], zeros + chunks.counts(chunk == 0)
        wide.take(chunk)
        found.append((chunk.min(axis=1), chunk.max(axis=1), wide.sums(), wide.dots(wide)))
    minima, maxima, sums, dots = zip(*found, strict=True)
    lows, highs, squares = np.min(minima, axis=0), np.max(maxima, axis=0), chunks.total(dots)
    if is_narrow and dtypes.kind(stored.dtype) != "float":
        lows, highs = lows.astype(int), highs.astype(int)
    means = np.where(lows == highs, lows.astype(float), chunks.total(sums) / size)
    spreads = squares - size * means * means
    if (cancelled := spreads < 1e-3 * squares).any():  # Only then pay for centring the values.
        spreads = np.where(cancelled, _squares_about(means, stack), spreads)
    columns = lows, highs, means, np.sqrt(spreads / size), np.sqrt(squares), np.atleast_1d(zeros)
    sizes, none = np.full(len(lows), size), np.zeros(len(lows), int)
    return [
        Summary(*row)
        for row in zip(
            *(c.tolist() for c in (sizes, *columns, none, none, np.full(len(lows), None))),
            strict=True,
        )
    ]


def _squares_about(means: Array, stack: chunks.Chunks) -> Array:
    wide, terms = chunks.Wide(0), []
    for chunk in stack:
        wide.take(chunk)[...] -= means[:, None]
        terms.append(wide.dots(wide))
    return chunks.total(terms)


def _mended(found: Summary, values: Array) -> Summary:
    """`found`, unless `values` are not ordinary."""
    low: Any = found.min
    high: Any = found.max
    if not (math.isfinite(low) and math.isfinite(high)):
        finite, nans = values[np.isfinite(values)], int(np.count_nonzero(np.isnan(values)))
        rest = _of_stack(finite[None])[0] if len(finite) else NO_VALUES
        return replace(rest, size=len(values), nans=nans, infs=len(values) - len(finite) - nans)
    if (scale := chunks.safe_scale(max(-low, high))) == 1:
        return found
    scaled: Any = _of_stack(values[None] / scale)[0]
    return replace(found, mean=scaled.mean * scale, std=scaled.std * scale, l2=scaled.l2 * scale)


def _of_counts(values: Array, counts: Array, *, exact: bool) -> Summary:
    size = int(counts.sum())
    nans, infs = int(counts[np.isnan(values)].sum()), int(counts[np.isinf(values)].sum())
    if nans + infs == size:
        return replace(NO_VALUES, size=size, nans=nans, infs=infs)
    finite = np.isfinite(values)
    values, counts = values[finite], counts[finite]
    number = int if exact else float
    mean = float(np.average(values, weights=counts))
    std = math.sqrt(np.average((values - mean) ** 2, weights=counts))
    l2 = math.sqrt((values**2 * counts).sum())
    zeros = int(counts[values == 0].sum())
    return Summary(
        size, number(values.min()), number(values.max()), mean, std, l2, zeros, nans, infs, None
    )
