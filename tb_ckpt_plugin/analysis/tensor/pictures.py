"""A matrix pooled to the size of a screen. Extremes are kept, so an outlier or NaN shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan.measures import Measure

NAN, POSITIVE_INF, NEGATIVE_INF = 1, 2, 4


class Picture(NamedTuple):
    """The bins from (`top`, `left`) on: lowest and highest finite value, or NaN, and flags."""

    top: int
    left: int
    low: Array
    high: Array
    flags: Array

    @property
    def nbytes(self) -> int:
        return self.low.nbytes + self.high.nbytes + self.flags.nbytes


class Downsample(Measure[Picture]):
    takes_blocks = True

    def __init__(self, matrix: Tensor, pool: tuple[int, int]) -> None:
        self.tensors = (matrix,)
        self._pool = min(pool[0], matrix.shape[0] or 1), min(pool[1], matrix.shape[1] or 1)
        self.bins = tuple(
            -(-length // size) for length, size in zip(matrix.shape, pool, strict=True)
        )

    def empty(self) -> Picture:
        blank = np.full(self.bins, np.nan)
        return Picture(0, 0, blank, blank.copy(), np.zeros(self.bins, np.uint8))

    def merge(self, first: Picture, second: Picture) -> Picture:
        whole = first if first.low.shape == self.bins else self.merge(self.empty(), first)
        height, width = second.low.shape
        area = np.s_[second.top : second.top + height, second.left : second.left + width]
        whole.low[area] = np.fmin(whole.low[area], second.low)
        whole.high[area] = np.fmax(whole.high[area], second.high)
        whole.flags[area] |= second.flags
        return whole

    def measure(self, box: Box, values: Sequence[Array]) -> Picture:
        return _pooled(values[0], (box[0].start, box[1].start), self._pool)

    def at_once(self) -> Picture:
        """The exact picture, on the calling thread."""
        if 0 in self.bins:
            return self.empty()
        with np.errstate(all="ignore"):
            return _pooled(self.tensors[0].read_all(), (0, 0), self._pool)

    def sample(self) -> Picture:
        """The first cell of every bin, on the calling thread."""
        matrix = self.tensors[0]
        box = tuple(range(0, n, size) for n, size in zip(matrix.shape, self._pool, strict=True))
        with np.errstate(all="ignore"):
            return _pooled(matrix.read(box), (0, 0), (1, 1))


def _pooled(values: Array, corner: tuple[int, int], pool: tuple[int, int]) -> Picture:
    values = real_values(values)
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64)

    def reduced(ufunc: np.ufunc, matrix: Array) -> Array:
        # The axis that is slow in memory goes first: NumPy then works on whole rows at a time.
        for axis in sorted((0, 1), key=lambda axis: -abs(matrix.strides[axis])):
            matrix = _reduce_axis(ufunc, matrix, axis, corner[axis], pool[axis])
        return matrix

    low, high = reduced(np.minimum, values), reduced(np.maximum, values)
    flags = np.zeros(low.shape, np.uint8)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        marks = np.isnan(values) * np.uint8(NAN)
        marks |= (values == np.inf) * np.uint8(POSITIVE_INF)
        marks |= (values == -np.inf) * np.uint8(NEGATIVE_INF)
        flags = reduced(np.bitwise_or, marks)
        finite = np.where(marks, np.nan, values)
        low, high = reduced(np.fmin, finite), reduced(np.fmax, finite)
    top, left = corner[0] // pool[0], corner[1] // pool[1]
    return Picture(top, left, low.astype(np.float64), high.astype(np.float64), flags)


def _reduce_axis(ufunc: np.ufunc, matrix: Array, axis: int, start: int, size: int) -> Array:
    """Reduce each run of `size` cells, where the matrix begins at cell `start`."""
    if size == 1:
        return matrix
    lines = matrix if axis == 0 else matrix.T
    head = min(-start % size, len(lines))
    end = head + (len(lines) - head) // size * size
    body = lines[head:end].reshape(-1, size, lines.shape[1])
    parts = [
        ufunc.reduce(part, axis=1)
        for part in (lines[None, :head], body, lines[None, end:])
        if part.size
    ]
    return np.concatenate(parts) if axis == 0 else np.concatenate(parts).T
