"""A matrix row by row, as one looks at an embedding: norms, and what moved."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.projections import Projection, projection
from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan import blocks, kernels
from tb_ckpt_plugin.scan.kernels.plain import subtract
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner

_TOP = 50
_LISTED = 100
_PROFILE_BINS = 1024


class RowSet(Record, frozen=True):
    """How many rows there are of some kind, and the first hundred."""

    count: int
    rows: list[int]

    @classmethod
    def of(cls, chosen: ArrayLike, start: int) -> RowSet:
        rows = np.flatnonzero(chosen) + start
        return cls(len(rows), rows[:_LISTED].tolist())

    def plus(self, other: RowSet) -> RowSet:
        return RowSet(self.count + other.count, (self.rows + other.rows)[:_LISTED])


class RowProfile(Record, frozen=True):
    """The lowest and highest row norm (of B - A, in a pair) in each run of `pool` rows."""

    pool: int
    low: list[Num]
    high: list[Num]


class RowEntry(Record, frozen=True):
    row: int
    #: A's norm; for a pair also B's and that of B - A. They are over finite values.
    norm: Num
    norm_b: Num | None = None
    change: Num | None = None


class RowReport(Record, frozen=True):
    count: int
    #: Rows in which any element differs; None without a pair.
    moved: int | None
    #: All-zero rows, and rows with NaN or Inf. In a pair these are B's.
    zero: RowSet
    non_finite: RowSet
    profile: RowProfile
    #: The 50 largest by norm or, in a pair, the 50 that moved most.
    top: list[RowEntry]
    #: A PCA of a sample of the rows that includes `top`.
    projection: Projection


class _RowStats(NamedTuple):
    moved: int
    zero: RowSet
    non_finite: RowSet
    low: Array
    high: Array
    #: Each is (minus the score, the row, then its norms), so that the best sort first.
    top: list[tuple[Any, ...]]


class _ByRow(Measure[_RowStats]):
    takes_blocks = True

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = tuple(tensors)
        self.count, *rest = tensors[0].shape
        self.width = math.prod(rest)
        self.pool = max(1, -(-self.count // _PROFILE_BINS))

    def blocks(self, tensors: Sequence[Tensor], sizes: blocks.Sizes) -> Iterator[Box]:
        shape = tensors[0].shape
        height = max(1, sizes.block_bytes // 16 // self.width)
        return blocks.tiles(boxes.whole(shape), (height, *shape[1:]))

    def empty(self) -> _RowStats:
        blank = np.full(-(-self.count // self.pool), np.nan)
        return _RowStats(0, RowSet(0, []), RowSet(0, []), blank, blank.copy(), [])

    def merge(self, first: _RowStats, second: _RowStats) -> _RowStats:
        return _RowStats(
            first.moved + second.moved,
            first.zero.plus(second.zero),
            first.non_finite.plus(second.non_finite),
            np.fmin(first.low, second.low),
            np.fmax(first.high, second.high),
            heapq.nsmallest(_TOP, first.top + second.top),
        )

    def measure(self, box: Box, values: Sequence[Array]) -> _RowStats:
        start, height = box[0].start, len(box[0])
        sides = [part.reshape(height, self.width) for part in values]
        wide = [real_values(side).astype(np.float64) for side in sides]
        norms = [kernels.moments(side)["l2"] for side in wide]
        ranked = np.arange(height)
        if len(sides) == 2:
            delta = np.abs(subtract(*sides)).astype(np.float64)
            same = (wide[0] == wide[1]) | (np.isnan(wide[0]) & np.isnan(wide[1]))
            ranked = np.flatnonzero(((delta > 0) | ~same).any(axis=1))
            norms.append(kernels.moments(delta)["l2"])
        score = norms[-1]
        stats = self.empty()
        bins = (start + np.arange(height)) // self.pool
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        stats.low[bins[firsts]] = np.minimum.reduceat(score, firsts)
        stats.high[bins[firsts]] = np.maximum.reduceat(score, firsts)
        best = ranked[np.argsort(-score[ranked], kind="stable")[:_TOP]]
        return stats._replace(
            moved=len(ranked),
            zero=RowSet.of(~wide[-1].any(axis=1), start),
            non_finite=RowSet.of(~np.isfinite(wide[-1]).all(axis=1), start),
            top=[(-score[i], start + int(i), *(float(n[i]) for n in norms)) for i in best],
        )


def row_report(tensors: Sequence[Tensor], scanner: Scanner) -> RowReport:
    """For one tensor or an aligned pair, whose rows lie along the first axis."""
    if len(tensors[0].shape) < 2 or not tensors[0].size:
        raise BadRequest("rows need a tensor with at least two axes and one element")
    by_row = _ByRow(tensors)
    limits.require(by_row.width, limits.ROW_ELEMENTS, "a row's length")
    stats = scanner.one(by_row)
    return RowReport(
        by_row.count,
        stats.moved if len(tensors) == 2 else None,
        stats.zero,
        stats.non_finite,
        RowProfile(by_row.pool, stats.low.tolist(), stats.high.tolist()),
        [RowEntry(*entry[1:]) for entry in stats.top],
        projection(tensors, [entry[1] for entry in stats.top]),
    )
