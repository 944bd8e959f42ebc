"""Exact histograms."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.summaries import (
    Summary,
    last_summaries,
    real_values,
    summarize,
    tensor_of,
)
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import kernels
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner


def histogram(variable: Variable, bins: int = 64) -> tuple[Array, Array]:
    """Counts and edges, as `numpy.histogram` gives for the finite values of `variable`."""
    if not isinstance(bins, numbers.Integral) or bins < 1:
        raise BadRequest(f"bins must be a whole number above zero, not {bins!r}")
    limits.require(bins, limits.HISTOGRAM_BINS, "the number of bins")
    tensor = tensor_of(variable)
    count = Count(tensor, last_summaries.get(tensor) or summarize(variable), int(bins))
    counts = Scanner().one(count)
    tensor.require_current()  # Compressed values may have come from memory.
    return np.array(counts, np.int64), count.edges


class Count(Measure[list[int]]):
    result_type = list[int]

    def __init__(self, tensor: Tensor, summary: Summary, bins: int) -> None:
        self.tensors = (tensor,)
        self.edges = _edges(summary, bins, single=tensor.dtype == np.float32)
        self.cache_key = f"histogram {bins} {self.edges.dtype} {self.edges[0]!r} {self.edges[-1]!r}"

    def empty(self) -> list[int]:
        return [0] * (len(self.edges) - 1)

    def merge(self, first: list[int], second: list[int]) -> list[int]:
        return [a + b for a, b in zip(first, second, strict=True)]

    def measure(self, box: Box, values: Sequence[Array]) -> list[int]:
        return self.measure_chunks([(box, values)])

    def measure_chunks(self, chunks: Iterable[tuple[Box, Sequence[Array]]]) -> list[int]:
        counts = np.zeros(len(self.edges) - 1, np.int64)
        for _, [values] in chunks:
            counts += kernels.count_bins(real_values(values).reshape(-1), self.edges)
        return list(counts.tolist())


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
