"""A summary with its histogram: exact, or estimated at once from a sample."""

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.analysis.tensor.histograms import Count
from tb_ckpt_plugin.analysis.tensor.samples import sampled
from tb_ckpt_plugin.analysis.tensor.summaries import NO_VALUES, Summarize, Summary
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record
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
    [sample] = sampled([tensor], elements, _SAMPLE_BLOCKS)
    whole, values = boxes.whole(sample.shape), [np.ascontiguousarray(sample.read_all())]
    with np.errstate(all="ignore"):
        summary = Summarize(sample).measure(whole, values) if sample.size else NO_VALUES
        count = Count(sample, summary, bins)
        counts = count.measure(whole, values) if sample.size else count.empty()
    summary = replace(summary, first_non_finite=None)
    return Distribution(summary, Histogram(counts, count.edges.tolist()), sample is not tensor)
