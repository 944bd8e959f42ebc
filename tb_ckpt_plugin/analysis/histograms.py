"""Exact histograms."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from tb_ckpt_plugin.analysis import blocks, chunks
from tb_ckpt_plugin.analysis.buffers import scratch
from tb_ckpt_plugin.analysis.measures import Measure
from tb_ckpt_plugin.analysis.scanning import Scanner
from tb_ckpt_plugin.analysis.summaries import Summary, real_values, summarize
from tb_ckpt_plugin.core import dtypes, limits
from tb_ckpt_plugin.core.boxes import Box
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.errors import BadRequest
from tb_ckpt_plugin.core.tensor import Tensor

#: Slices of a bin in the fast count. The first straddles an edge, so its values are compared.
_SLICES = 256
_WORTH_ARITHMETIC = 1 << 15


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
        flat = real_values(blocks.borrowed(self.tensors[0], box)).ravel("K")
        is_single = dtypes.label(flat.dtype) in ("float32", "bfloat16")
        if counted := chunks.distinct(flat):
            counts = self._by_comparison(*counted)
        elif is_single and len(flat) >= _WORTH_ARITHMETIC and self._is_well_spaced():
            counts = self._by_arithmetic(flat)
        else:
            counts = np.sum([self._by_sorting(chunk) for [chunk] in chunks.of(flat[None])], axis=0)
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
        """Whether float32 arithmetic puts every value within half a slice of its true place."""
        low, high = float(self.edges[0]), float(self.edges[-1])
        slices = (len(self.edges) - 1) * _SLICES
        reach = max(-low, high, high - low)
        return (
            1e-20 < high - low < 1e20 and slices < 1 << 16 and slices * reach < (high - low) * 2**19
        )

    def _by_arithmetic(self, values: Array) -> Array:
        if self._has_non_finite:
            values = values[np.isfinite(values)]
        found = self._bins_of(values)
        # Counting is the slow part, so two bins are counted as one number.
        places, half = len(self.edges), len(found) // 2
        first, second, odd = found[:half], found[half : 2 * half], found[2 * half :]
        first *= places
        first += second
        square = chunks.tally(first, places * places).reshape(places, places)
        counts = square.sum(axis=0) + square.sum(axis=1) + chunks.tally(odd, places)
        counts[-2] += counts[-1]
        return np.asarray(counts[:-1])

    def _bins_of(self, values: Array) -> Array:
        """Values on the last edge are put in a bin past the last."""
        scale = (len(self.edges) - 1) * _SLICES / (float(self.edges[-1]) - float(self.edges[0]))
        start, factor = np.float32(float(self.edges[0]) - 0.5 / scale), np.float32(scale)
        found = scratch(("block", 1), values.shape, np.uint16)
        for stored, into in zip(chunks.of(values[None]), chunks.of(found[None]), strict=True):
            chunk = chunks.widened(stored, 0, np.float32) if stored.itemsize == 2 else stored
            scaled = np.subtract(chunk, start, out=scratch(0, chunk.shape, np.float32))
            scaled *= factor
            into[...] = scaled
        slices = scratch(1, values.shape, np.uint8)
        slices[...] = found
        near = np.flatnonzero(np.equal(slices, 0, out=slices.view(bool)))
        found >>= 8
        found[near] -= values[near].astype(np.float32) < self.edges.take(found[near], mode="clip")
        return found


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
