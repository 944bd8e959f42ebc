"""Exact histograms."""

from __future__ import annotations

import numbers

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.summaries import Summary, real_values, summarize
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import blocks, chunks
from tb_ckpt_plugin.scan.buffers import scratch
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.scan.streams import streamed

#: Slices of a bin in the fast count. The first straddles an edge, so its values are compared.
_SLICES = 256
_WORTH_ARITHMETIC = 1 << 15


def histogram(variable: Variable, bins: int = 64) -> tuple[Array, Array]:
    """Counts and edges, as `numpy.histogram` gives for the finite values of `variable`."""
    if not isinstance(bins, numbers.Integral) or bins < 1:
        raise BadRequest(f"bins must be a whole number above zero, not {bins!r}")
    limits.require(bins, limits.HISTOGRAM_BINS, "the number of bins")
    count = Count(variable.tensor, summarize(variable), int(bins))
    return np.array(Scanner().one(count), np.int64), count.edges


class Count(Measure[list[int]]):
    result_type = list[int]

    def __init__(self, tensor: Tensor, summary: Summary, bins: int) -> None:
        self.tensors = (tensor,)
        self._has_non_finite = summary.finite < summary.size
        self.edges = _edges(summary, bins, single=tensor.dtype == np.float32)
        self.cache_key = f"histogram {bins} {self.edges.dtype} {self.edges[0]!r} {self.edges[-1]!r}"

    def empty(self) -> list[int]:
        return [0] * (len(self.edges) - 1)

    def merge(self, first: list[int], second: list[int]) -> list[int]:
        return [a + b for a, b in zip(first, second, strict=True)]

    def measure(self, box: Box) -> list[int]:
        result: list[int] = self._counts(box).tolist()
        return result

    def _counts(self, box: Box) -> Array:
        tensor = self.tensors[0]
        is_single = dtypes.label(tensor.dtype) in ("float32", "bfloat16")
        is_fast = is_single and boxes.size_of(box) >= _WORTH_ARITHMETIC and self._is_well_spaced()
        if is_fast and (stream := streamed(tensor, box)):
            return self._by_arithmetic(stream)
        flat = real_values(blocks.read_into_scratch(tensor, box)).ravel("K")
        if is_fast:
            return self._by_arithmetic(chunks.of(flat[None]))
        if counted := chunks.distinct(flat):
            return self._by_comparison(*counted)
        return np.asarray(sum(self._by_sorting(chunk) for [chunk] in chunks.of(flat[None])))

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
        """Whether float32 arithmetic puts every value within half a slice of its true place."""
        low, high = float(self.edges[0]), float(self.edges[-1])
        slices = (len(self.edges) - 1) * _SLICES
        reach = max(-low, high, high - low)
        return (
            1e-20 < high - low < 1e20 and slices < 1 << 16 and slices * reach < (high - low) * 2**19
        )

    def _by_arithmetic(self, values: chunks.Chunks) -> Array:
        places = len(self.edges)  # Values on the last edge are first put in a bin past it.
        scale = (places - 1) * _SLICES / (float(self.edges[-1]) - float(self.edges[0]))
        start, factor = np.float32(float(self.edges[0]) - 0.5 / scale), np.float32(scale)
        counts, pairs = np.zeros(places, np.int64), np.zeros(places * places, np.int64)
        single = chunks.Wide(2, np.float32)
        floats, shorts = scratch(0, (chunks.CHUNK,), "f4"), scratch(1, (chunks.CHUNK,), "u2")
        for stored in values:
            chunk = (single.take(stored) if stored.itemsize == 2 else stored)[0]
            if self._has_non_finite:
                chunk = chunk[np.isfinite(chunk)]
            scaled, bins = floats[: len(chunk)], shorts[: len(chunk)]
            np.subtract(chunk, start, out=scaled)
            scaled *= factor
            bins[...] = scaled
            [near] = (bins.astype(np.uint8) == 0).nonzero()
            bins >>= 8
            guessed = bins[near]
            bins[near] = guessed - (chunk[near] < self.edges.take(guessed, mode="clip"))
            # Counting is the slow part, so two bins are counted as one number.
            half = len(chunk) // 2
            first = bins[:half]
            first *= places
            first += bins[half : 2 * half]
            chunks.tally(first, pairs)
            if len(chunk) % 2:
                chunks.tally(bins[-1:], counts)
        square = pairs.reshape(places, places)
        counts += square.sum(axis=0) + square.sum(axis=1)
        counts[-2] += counts[-1]
        return counts[:-1]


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
