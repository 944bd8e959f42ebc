"""One variable through many saves, reading each of its bytes once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tb_ckpt_plugin.analysis.tensor import lines
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import blocks
from tb_ckpt_plugin.scan.ledger import ComputeCrcs, Ledger
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Group, Scanner

#: Variables are planned in batches of about this many saves, which bounds the measures in memory.
_BATCH_SAVES = 20_000


class Save(NamedTuple):
    tensor: Tensor
    #: What to compare it with: the position of a save in the series, another tensor, or nothing.
    baselines: Sequence[int | Tensor | None] = ()


class SaveStats(NamedTuple):
    summary: Summary | CheckpointError
    #: One for each baseline, which is side A.
    differences: list[Difference | CheckpointError | None]
    #: These two are None unless they were asked for, apply, and could be read.
    unchanged: lines.UnchangedLines | None
    vanishing: lines.VanishingRows | None


def measure_series(
    variables: Sequence[Sequence[Save]],
    scanner: Scanner,
    *,
    unchanged: bool = False,
    vanishing: bool = False,
    ledger: Ledger | None = None,
) -> Iterator[list[SaveStats]]:
    """For each variable in turn, the statistics of its saves, whose tensors have one shape.

    `unchanged` counts the rows and columns of a matrix that equal those of its first baseline, and
    `vanishing` finds its rows that are next to zero. With a `ledger` every save is read, even if
    its results are cached, and the ledger can then verify its checksums.
    """
    weights = [len(saves) * (saves[0].tensor.size + 1) if saves else 0 for saves in variables]
    total, done = sum(weights) or 1, 0
    step = max(1, _BATCH_SAVES // max([1, *map(len, variables)]))
    for start in range(0, len(variables), step):
        batch, weight = variables[start : start + step], sum(weights[start : start + step])
        plans = [_Plan(saves, unchanged, vanishing, ledger) for saves in batch]
        groups = [plan.groups(scanner.sizes) for plan in plans]
        part = scanner.within(done / total, (done + weight) / total)
        found = part.run_groups([group for own in groups for group in own])
        for plan, own in zip(plans, groups, strict=True):
            yield plan.stats([result for _ in own for result in next(found)])
        next(found, None)  # Running to the end stores the last results in the cache.
        done += weight


class _Plan:
    """The measures for one variable, in the order of its saves, and where each save's are."""

    def __init__(
        self, saves: Sequence[Save], unchanged: bool, vanishing: bool, ledger: Ledger | None
    ) -> None:
        measures: list[Measure[Any]] = []
        self._saves, self._measures, self._ledger = saves, measures, ledger
        #: For each save, the positions of its results. Position -1 holds None.
        self._places: list[tuple[int, ...]] = []
        for tensor, baselines in saves:
            summary, differences, in_lines, in_rows, crcs = len(measures), [], -1, -1, -1
            measures.append(Summarize(tensor))
            is_matrix = (unchanged or vanishing) and lines.has_lines(tensor)
            if vanishing and is_matrix:
                in_rows = len(measures)
                measures.append(lines.FindVanishing(tensor))
            if ledger:
                crcs = len(measures)
                measures.append(ComputeCrcs(tensor))
            for baseline in baselines:
                if baseline is None:
                    differences.append(-1)
                    continue
                other = saves[baseline].tensor if isinstance(baseline, int) else baseline
                if unchanged and is_matrix and not differences and lines.has_lines(other):
                    in_lines = len(measures)
                    measures.append(lines.CountUnchanged(other, tensor))
                differences.append(len(measures))
                measures.append(Differ(other, tensor))
            self._places.append((summary, in_lines, in_rows, crcs, *differences))

    def groups(self, sizes: blocks.Sizes) -> list[Group]:
        """One group, unless going from save to save would decode a huge chunk again and again."""
        tensors = [save.tensor for save in self._saves]
        is_large = tensors and tensors[0].size > sizes.chunk_elements
        if not (is_large and blocks.has_oversize_chunks(tensors, sizes)):
            return [self._measures]
        starts = [places[0] for places in self._places]
        return [self._measures[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]

    def stats(self, results: list[Any]) -> list[SaveStats]:
        results.append(None)
        stats = []
        for save, places in zip(self._saves, self._places, strict=True):
            summary, in_lines, in_rows, crcs, *differences = places
            own, unchanged, vanishing = results[summary], results[in_lines], results[in_rows]
            if isinstance(results[crcs], CheckpointError):
                own = results[crcs]  # It was just read, and the summary may be from the cache.
            elif self._ledger:
                self._ledger.add(save.tensor, results[crcs])
            stats.append(
                SaveStats(
                    own,
                    [results[place] for place in differences],
                    None if isinstance(unchanged, CheckpointError) else unchanged,
                    None if isinstance(vanishing, CheckpointError) else vanishing,
                )
            )
        return stats
