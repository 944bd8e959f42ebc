"""A summary with its histogram: exact, or estimated at once from a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.analysis.tensor.histograms import Count
from tb_ckpt_plugin.analysis.tensor.summaries import NO_VALUES, Summarize, Summary
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.scan import blocks
from tb_ckpt_plugin.scan.scanning import Scanner

BINS = 64
_SAMPLE_BLOCKS = 16


class Histogram(Record, frozen=True):
    counts: list[int]
    edges: list[float]


class Distribution(Record, frozen=True):
    summary: Summary
    histogram: Histogram
    #: True for the estimate that a large tensor gives first.
    sampled: bool


def distribution(tensor: Tensor, scanner: Scanner, bins: int = BINS) -> Distribution:
    summary = scanner.within(0, 0.4).one(Summarize(tensor))
    count = Count(tensor, summary, bins)
    return Distribution(
        summary, Histogram(scanner.within(0.4, 1).one(count), count.edges.tolist()), False
    )


def estimate(tensor: Tensor, elements: int, bins: int = BINS) -> Distribution:
    """From about `elements` values in blocks spread over the tensor, on the calling thread.

    The summary describes the sample, so its `size` is the sample's.
    """
    Summarize(tensor).require_possible()
    sample = _Held(np.concatenate([tensor.read(box).ravel() for box in _spread(tensor, elements)]))
    with np.errstate(all="ignore"):
        whole = boxes.whole(sample.shape)
        summary = Summarize(sample).measure(whole) if sample.size else NO_VALUES
        count = Count(sample, summary, bins)
        counts = count.measure(whole) if sample.size else count.empty()
    summary = replace(summary, first_non_finite=None)
    return Distribution(summary, Histogram(counts, count.edges.tolist()), sample.size < tensor.size)


def _spread(tensor: Tensor, elements: int) -> Iterator[Box]:
    if tensor.size <= elements:
        yield boxes.whole(tensor.shape)
        return
    block = blocks.block_shape([tensor], elements // _SAMPLE_BLOCKS)
    grid = tuple(-(-length // step) for length, step in zip(tensor.shape, block, strict=True))
    # Multiples of the golden ratio spread evenly, and never fall in step with the rows.
    positions = {int(i * 0.6180339887 % 1 * math.prod(grid)) for i in range(_SAMPLE_BLOCKS)}
    for position in sorted(positions):
        spans = zip(boxes.index_in(boxes.whole(grid), position), block, tensor.shape, strict=True)
        yield tuple(range(i * step, min((i + 1) * step, length)) for i, step, length in spans)


class _Held(Tensor):
    def __init__(self, values: Array) -> None:
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def read(self, box: Box) -> Array:
        return self._values[boxes.as_slices(box)].copy()

    def parameters(self) -> object:
        return self._values.tobytes()
