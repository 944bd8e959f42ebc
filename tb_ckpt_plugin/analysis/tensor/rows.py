"""A matrix row by row, as one looks at an embedding: norms, and what moved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.scan import blocks, kernels
from tb_ckpt_plugin.scan.kernels.plain import subtract
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner

_RANGES = 20
_PROFILE_BINS = 1024
#: The figures of this many rows are in memory at a time.
_BAND_ROWS = 1 << 18
#: A row's figures: three norms over its finite values, and three that are zero for "no".
#: The last two are about B, or about the only tensor.
NORM_A, NORM_B, CHANGE, MOVED, NON_ZERO, NON_FINITE = range(6)


class RowSet(Record, frozen=True):
    """How many rows there are of some kind, and their first twenty runs, as first and last."""

    count: int
    ranges: list[tuple[int, int]]

    def plus(self, chosen: Array, start: int) -> RowSet:
        """With the later rows that `chosen` marks, counted from `start`."""
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))[: 2 * _RANGES] + start
        ranges = list(self.ranges)
        for first, stop in edges.reshape(-1, 2).tolist():
            joins = ranges and ranges[-1][1] == first - 1
            ranges.append((ranges.pop()[0] if joins else first, stop - 1))
        return RowSet(self.count + int(chosen.sum()), ranges[:_RANGES])


class RowProfile(Record, frozen=True):
    """The lowest and highest row norm (of B - A, in a pair) in each run of `pool` rows."""

    pool: int
    low: list[Num]
    high: list[Num]


class RowStats(NamedTuple):
    moved: RowSet
    zero: RowSet
    non_finite: RowSet
    profile: RowProfile
    #: The rows that moved, most first, or else all by their norms. `LISTED_ROWS` caps them.
    listed: Array
    #: A column for each of `listed`.
    figures: Array


def figures_of(values: Sequence[Array]) -> Array:
    """A column of figures for each row of one array, or of a pair."""
    sides = [part.reshape(len(part), -1) for part in values]
    wide = [real_values(side).astype(np.float64) for side in sides]
    found = np.zeros((6, len(sides[0])))
    found[: len(wide)] = [kernels.moments(side)["l2"] for side in wide]
    if len(sides) == 2:
        delta = np.abs(subtract(*sides)).astype(np.float64)
        same = (wide[0] == wide[1]) | (np.isnan(wide[0]) & np.isnan(wide[1]))
        found[CHANGE] = kernels.moments(delta)["l2"]
        found[MOVED] = ((delta > 0) | ~same).any(axis=1)
    found[NON_ZERO] = wide[-1].any(axis=1)
    found[NON_FINITE] = ~np.isfinite(wide[-1]).all(axis=1)
    return found


class _ByRow(Measure[tuple[int, Array]]):
    """Gives a first row and the figures from there on. Blocks follow the order on disk and may
    hold parts of rows, so that a matrix's columns are read as fast as its rows."""

    takes_blocks = True

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = tuple(tensors)

    def blocks(self, tensors: Sequence[Tensor], sizes: blocks.Sizes) -> Iterable[Box]:
        # Measuring makes several float64 copies.
        return blocks.blocks(tensors, sizes._replace(block_bytes=sizes.block_bytes // 4))

    def empty(self) -> tuple[int, Array]:
        return 0, np.zeros((6, self.tensors[0].shape[0]))

    def measure(self, box: Box, values: Sequence[Array]) -> tuple[int, Array]:
        return box[0].start, figures_of(values)

    def merge(self, first: tuple[int, Array], second: tuple[int, Array]) -> tuple[int, Array]:
        is_whole = first[1].shape[1] == self.tensors[0].shape[0]
        _, whole = first if is_whole else self.merge(self.empty(), first)
        start, part = second
        own = whole[:, start : start + part.shape[1]]
        with np.errstate(over="ignore"):
            np.hypot(own, part, out=own)
        return 0, whole


def row_stats(tensors: Sequence[Tensor], rows: range, scanner: Scanner) -> RowStats:
    """For some rows of one tensor or of an aligned pair, which lie along the first axis."""
    is_pair, rest = len(tensors) == 2, boxes.whole(tensors[0].shape[1:])
    pool = max(1, math.ceil(len(rows) / _PROFILE_BINS))
    height, score = pool * max(1, _BAND_ROWS // pool), CHANGE if is_pair else NORM_A
    moved = zero = non_finite = RowSet(0, [])
    profile, listed, kept = RowProfile(pool, [], []), np.zeros(0, int), np.zeros((6, 0))
    for start, part in scanner.each(range(0, len(rows), height)):
        band = rows[start : start + height]
        _, found = part.one(_ByRow([Selected(tensor, (band, *rest)) for tensor in tensors]))
        moved = moved.plus(found[MOVED] > 0, band.start)
        zero = zero.plus(found[NON_ZERO] == 0, band.start)
        non_finite = non_finite.plus(found[NON_FINITE] > 0, band.start)
        firsts = np.arange(0, len(band), pool)
        profile.low.extend(np.minimum.reduceat(found[score], firsts).tolist())
        profile.high.extend(np.maximum.reduceat(found[score], firsts).tolist())
        new = np.flatnonzero(found[MOVED]) if is_pair else np.arange(len(band))
        listed, kept = np.append(listed, new + band.start), np.hstack([kept, found[:, new]])
        order = np.argsort(-kept[score], kind="stable")[: limits.LISTED_ROWS]
        listed, kept = listed[order], kept[:, order]
    return RowStats(moved, zero, non_finite, profile, listed, kept)
