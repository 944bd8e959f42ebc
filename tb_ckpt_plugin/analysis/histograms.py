"""Exact histograms."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from tb_ckpt_plugin.analysis import blocks
from tb_ckpt_plugin.analysis.scanning import Measure, Scanner
from tb_ckpt_plugin.analysis.summaries import Summary, real_values, summarize
from tb_ckpt_plugin.core import limits
from tb_ckpt_plugin.core.boxes import Box
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.errors import BadRequest
from tb_ckpt_plugin.core.tensor import Tensor

#: Slices of a bin in the fast count. Values in the outermost two are placed by comparison.
_SLICES = 256


def histogram(variable: Tensor, bins: int = 64) -> tuple[Array, Array]:
    """Counts and edges, as `numpy.histogram` gives for the finite values of `variable`."""
    if not isinstance(bins, numbers.Integral) or bins < 1:
        raise BadRequest(f"bins must be a whole number above zero, not {bins!r}")
    limits.require(bins, limits.HISTOGRAM_BINS, "the number of bins")
    count = Count(variable, summarize(variable), int(bins))
    return np.array(Scanner().one(count), np.int64), count.edges


class Count(Measure[list[int]]):
    def __init__(self, tensor: Tensor, summary: Summary, bins: int) -> None:
        self.tensors = (tensor,)
        self._has_non_finite = summary.finite < summary.size
        self.edges = _edges(summary, bins, single=tensor.dtype == np.float32)
        self.recipe = f"histogram {bins} {self.edges.dtype} {self.edges[0]!r} {self.edges[-1]!r}"

    def empty(self) -> list[int]:
        return [0] * (len(self.edges) - 1)

    def merge(self, first: list[int], second: list[int]) -> list[int]:
        return [a + b for a, b in zip(first, second, strict=True)]

    def revive(self, stored: Any) -> list[int]:
        return list(stored)

    def measure(self, box: Box) -> list[int]:
        flat = real_values(self.tensors[0].read(box)).ravel("K")
        if counted := blocks.distinct(flat):
            counts = self._by_comparison(*counted)
        elif flat.dtype == np.float32 and len(flat) >= blocks.CHUNK and self._is_well_spaced():
            counts = self._by_arithmetic(flat)
        else:
            starts = range(0, len(flat), blocks.CHUNK)
            counts = np.sum([self._by_sorting(flat[i : i + blocks.CHUNK]) for i in starts], axis=0)
        result: list[int] = counts.tolist()
        return result

    def _by_comparison(self, values: Array, weights: Array) -> Array:
        finite = np.isfinite(values)
        bins = np.searchsorted(self.edges[1:-1], values[finite], side="right")
        return np.bincount(bins, weights[finite], len(self.edges) - 1).astype(np.int64)

    def _by_sorting(self, values: Array) -> Array:
        ordered = values.astype(self.edges.dtype)
        ordered.sort()  # NaN goes last.
        first, last = np.searchsorted(ordered, -np.inf, "right"), np.searchsorted(ordered, np.inf)
        return np.diff(np.searchsorted(ordered, self.edges[1:-1]), prepend=first, append=last)

    def _is_well_spaced(self) -> bool:
        """Whether float32 arithmetic puts every value within one slice of its true place."""
        low, high = float(self.edges[0]), float(self.edges[-1])
        slices = (len(self.edges) - 1) * _SLICES
        reach = max(-low, high, high - low)
        return (
            1e-20 < high - low < 1e20 and slices < 1 << 16 and slices * reach < (high - low) * 2**20
        )

    def _by_arithmetic(self, values: Array) -> Array:
        bins = len(self.edges) - 1
        low = np.float32(self.edges[0])
        scale = np.float32(bins * _SLICES / (float(self.edges[-1]) - float(low)))
        counts = np.zeros(256, np.int64)
        guesses = np.zeros(len(values) + len(values) % 2, np.uint8)
        doubtful = []
        for start in range(0, len(values), blocks.CHUNK):
            chunk = values[start : start + blocks.CHUNK]
            scaled = blocks.scratch(0, len(chunk)).view(np.float32)[: len(chunk)]
            slices = blocks.scratch(1, len(chunk)).view(np.uint16)[: len(chunk)]
            np.subtract(chunk, low, out=scaled)
            np.multiply(scaled, scale, out=slices, casting="unsafe")
            guess = guesses[start : start + len(chunk)]
            np.right_shift(slices, 8, out=guess, casting="unsafe")
            within = slices.astype(np.uint8)
            within += 1
            is_near_edge = np.less(within, 2, out=within.view(bool))
            if self._has_non_finite:
                is_near_edge |= ~np.isfinite(chunk)
            near = np.flatnonzero(is_near_edge)
            counts -= np.bincount(guess[near], minlength=256)
            doubtful.append(chunk[near])
        # Counting is the slow part, and two bytes are counted as fast as one.
        pairs = blocks.count_patterns(guesses.view(np.uint16)).reshape(256, 256)
        counts += pairs.sum(axis=0) + pairs.sum(axis=1)
        counts[0] -= len(values) % 2
        return np.asarray(counts[:bins] + self._by_sorting(np.concatenate(doubtful)))


def _edges(summary: Summary, bins: int, *, single: bool) -> Array:
    if summary.min is None or summary.max is None:
        return np.linspace(0.0, 1.0, bins + 1)
    with np.errstate(all="ignore"):
        for dtype in (np.float32, np.float64) if single else (np.float64,):
            try:
                edges = np.histogram_bin_edges(np.array([summary.min, summary.max], dtype), bins)
            except ValueError:
                continue
            if np.isfinite(edges).all():
                return edges
    # NumPy refuses a range too narrow for so many bins, or too wide to subtract.
    shares = np.linspace(0.0, 1.0, bins + 1)
    return np.maximum.accumulate(float(summary.min) * (1 - shares) + float(summary.max) * shares)
