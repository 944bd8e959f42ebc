"""A tensor's statistics, in one pass."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis import blocks
from tb_ckpt_plugin.analysis.scanning import Measure, Scanner
from tb_ckpt_plugin.core import boxes, dtypes
from tb_ckpt_plugin.core.boxes import Box, Shape
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.tensor import Tensor
from tb_ckpt_plugin.core.text import json_number


class Summary(NamedTuple):
    """`min`, `max`, `mean`, `std` and `l2` are over the finite values; the first four are None
    when there are none. `min` and `max` of integers are exact. Complex numbers count by magnitude.
    """

    size: int = 0
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    l2: float = 0.0
    zeros: int = 0
    nans: int = 0
    infs: int = 0
    first_non_finite: Shape | None = None

    @property
    def finite(self) -> int:
        return self.size - self.nans - self.infs

    def as_json(self) -> dict[str, Any]:
        return {
            field: value if isinstance(value, tuple) else json_number(value)
            for field, value in self._asdict().items()
        }


# What is known of a variable for as long as it lives, so that a histogram needs one more pass only.
_known: weakref.WeakKeyDictionary[Tensor, Summary] = weakref.WeakKeyDictionary()


def summarize(variable: Tensor) -> Summary:
    """Statistics of all of `variable`, summed in float64 and read in bounded memory."""
    if variable not in _known:
        _known[variable] = Scanner().one(Summarize(variable))
    return _known[variable]


class Summarize(Measure[Summary]):
    recipe = "summary"

    def __init__(self, tensor: Tensor) -> None:
        self.tensors = (tensor,)

    def empty(self) -> Summary:
        return Summary()

    def measure(self, box: Box) -> Summary:
        values = real_values(self.tensors[0].read(box))
        flat = values.ravel("K")
        if dtypes.label(flat.dtype) != "bfloat16" and (counted := blocks.distinct(flat)):
            summary = _of_counts(*counted, exact=dtypes.kind(flat.dtype) != "float")
        else:
            summary = reduce(self.merge, map(_of_chunk, _chunks(flat)))
        if summary.finite < summary.size:
            first = int(np.isfinite(values).argmin())
            summary = summary._replace(first_non_finite=boxes.index_in(box, first))
        return summary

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

    def revive(self, stored: Any) -> Summary:
        *numbers, spot = stored
        return Summary._make([*numbers, None if spot is None else tuple(spot)])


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


def _chunks(values: Array) -> Iterator[Array]:
    if dtypes.label(values.dtype) == "bfloat16" and len(values) > 1:
        # Each is the top half of a float32, and widening two at a time beats counting patterns.
        even = len(values) // 2 * 2
        for pairs in _chunks(values[:even].view(np.uint32)):
            yield (pairs << np.uint32(16)).view(np.float32)
            yield (pairs & np.uint32(0xFFFF0000)).view(np.float32)
        values = values[even:]
    for start in range(0, len(values), blocks.CHUNK):
        yield values[start : start + blocks.CHUNK]


def _of_chunk(values: Array) -> Summary:
    size, nans = len(values), 0
    if values.itemsize <= 2:
        values = values.astype(np.float32 if dtypes.kind(values.dtype) == "float" else np.int32)
    low, high = values.min().item(), values.max().item()
    if not (math.isfinite(low) and math.isfinite(high)):
        nans = int(np.count_nonzero(np.isnan(values)))
        values = values[np.isfinite(values)]
        if not len(values):
            return Summary(size, nans=nans, infs=size - nans)
        low, high = values.min().item(), values.max().item()
    count = len(values)
    zeros = int(np.count_nonzero(values == 0)) if low <= 0 <= high else 0

    wide = blocks.widened(values, 0)
    scale = blocks.safe_scale(max(abs(low), abs(high)))
    if scale != 1:
        wide /= scale
    mean = float(wide[0]) if low == high else float(np.einsum("i->", wide)) / count
    squares = blocks.dot(wide, wide)
    spread = squares - count * mean * mean
    if spread < 1e-3 * squares:  # Too much has cancelled, so pay for centring the values.
        wide -= mean
        spread = blocks.dot(wide, wide)
    std, l2 = math.sqrt(spread / count) * scale, math.sqrt(squares) * scale
    return Summary(size, low, high, mean * scale, std, l2, zeros, nans, size - count - nans)


def _of_counts(values: Array, counts: Array, *, exact: bool) -> Summary:
    size = int(counts.sum())
    nans, infs = int(counts[np.isnan(values)].sum()), int(counts[np.isinf(values)].sum())
    if nans + infs == size:
        return Summary(size, nans=nans, infs=infs)
    finite = np.isfinite(values)
    values, counts = values[finite], counts[finite]
    number = int if exact else float
    mean = float(np.average(values, weights=counts))
    std = math.sqrt(np.average((values - mean) ** 2, weights=counts))
    l2 = math.sqrt((values**2 * counts).sum())
    zeros = int(counts[values == 0].sum())
    return Summary(
        size, number(values.min()), number(values.max()), mean, std, l2, zeros, nans, infs
    )
