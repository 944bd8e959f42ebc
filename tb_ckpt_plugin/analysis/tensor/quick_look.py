"""A scanner that measures a fixed sample of each tensor, in place of all its values."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.samples import sampled
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Group, Scanner

T = TypeVar("T")

#: The elements and parts of a sample. Among many tensors the number of reads sets the time.
_USUAL, _AMONG_MANY = (1 << 14, 4), (1 << 11, 1)
_MANY = 4000
_BATCH_GROUPS = 5000
_SAMPLED_MEASURES = (Summarize, Differ)
_NOT_TAKEN = Unsupported("a quick look does not measure this")


class SamplingScanner(Scanner):
    """Gives a group's exact results if `exact` has them cached, and otherwise those of a sample.

    A sample's `size` is less than its tensor's, which tells the two apart. Its norms are scaled up
    to estimate the tensor's, but its counts and indices are its own.
    """

    def __init__(self, exact: Scanner, tensors: int) -> None:
        """The number of `tensors` that will be measured decides the size of the samples."""
        super().__init__(report=exact.report)
        self._exact = exact
        self._sample = _USUAL if tensors <= _MANY else _AMONG_MANY

    def recall(self, key: str, kind: type[T]) -> T | None:
        return self._exact.recall(key, kind)

    def run_groups(self, groups: Sequence[Group]) -> Iterator[list[Any]]:
        batches = [groups[at : at + _BATCH_GROUPS] for at in range(0, len(groups), _BATCH_GROUPS)]
        for batch, part in self.each(batches):
            wanted = [[m for m in group if isinstance(m, _SAMPLED_MEASURES)] for group in batch]
            # A group needs all its results to count as exact, so one lookup rules most out.
            known = self._exact.cached([group[-1] for group in wanted if group])
            likely = (group[:-1] for group in wanted if group and id(group[-1]) in known)
            known |= self._exact.cached([measure for group in likely for measure in group])
            missing = [[] if all(id(m) in known for m in group) else group for group in wanted]
            found = Scanner(report=part.report).run_groups(list(map(self._of_samples, missing)))
            for group, measures, results in zip(batch, missing, found, strict=True):
                for measure, result in zip(measures, results, strict=True):
                    known[id(measure)] = _scaled(result, measure.tensors[0].size)
                yield [known.get(id(measure), _NOT_TAKEN) for measure in group]

    def _of_samples(self, group: Group) -> list[Measure[Any]]:
        tensors = {id(tensor): tensor for measure in group for tensor in measure.tensors}
        samples = sampled(list(tensors.values()), *self._sample) if group else []
        by_tensor = dict(zip(tensors, samples, strict=True))
        copies = list(map(copy.copy, group))
        for measure in copies:
            measure.tensors = tuple(by_tensor[id(tensor)] for tensor in measure.tensors)
        return copies


def _scaled(result: object, size: int) -> object:
    if not isinstance(result, Summary | Difference) or result.size in (0, size):
        return result
    norms = ("l2",) if isinstance(result, Summary) else ("l2_a", "l2_b", "l2_delta")
    factor = math.sqrt(size / result.size)
    return replace(result, **{norm: getattr(result, norm) * factor for norm in norms})
