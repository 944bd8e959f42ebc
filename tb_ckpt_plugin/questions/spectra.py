"""Was the change of each matrix of low rank?"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare import comparison, whole_model
from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.analysis.layers import ranks
from tb_ckpt_plugin.analysis.tensor.deltas import Delta
from tb_ckpt_plugin.analysis.tensor.differences import Tolerance
from tb_ckpt_plugin.analysis.tensor.spectra import LEADING, Ranks, announce_ranks
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.scan.budget import Budget, Estimate
from tb_ckpt_plugin.scan.scanning import Scanner


class ChangeSpectra(NamedTuple):
    """Of B - A, by the row's name."""

    ranks: dict[str, Ranks]
    failures: dict[str, CheckpointError]

    def of(self, row: Row) -> Ranks | None:
        return self.ranks.get(row.name) if row.difference else None

    @property
    def summary(self) -> str:
        changed = [each for each in self.ranks.values() if each.stable_rank]
        known = sorted(each.rank_90 for each in changed if each.rank_90)
        sentences = [] if changed else ["No matrix that was measured changed."]
        if known:
            spread = f" (from {known[0]:,} to {known[-1]:,})" if known[0] < known[-1] else ""
            sentences.append(
                f"Across {words.count(len(known), 'changed matrix', 'changed matrices')}, a median"
                f" rank of {statistics.median_low(known):,}{spread} holds 90 % of the change."
            )
        if higher := len(changed) - len(known):
            sentences.append(
                f"It takes over {LEADING} in {words.count(higher, 'matrix', 'matrices')}."
            )
        if estimated := sum(each.estimated for each in changed):
            sentences.append(f"The ranks of {estimated:,} are estimates.")
        if self.failures:
            name, error = next(iter(self.failures.items()))
            counted = words.count(len(self.failures), "matrix", "matrices")
            sentences.append(f"{counted} could not be measured; of {name}, {error}.")
        return " ".join(sentences)


def cost(rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner) -> Estimate:
    """The bytes and the seconds of arithmetic that `of_change` will take once these rows are
    measured. A matrix counts unless the cache knows it to be unchanged."""
    matrices = (row for row in rows if whole_model.part_of(row).is_matrix)
    measures = (comparison.measure_of(row, tolerance, overlap=False) for row in matrices)
    differs = [each for each in measures if each and len(each.tensors[0].shape) > 1]
    known = scanner.cached(differs)
    changed = [d.tensors for d in differs if id(d) not in known or known[id(d)].changed]
    numeric = [pair for pair in changed if all(dtypes.is_numeric(t.dtype) for t in pair)]
    heard, listening = [Estimate(0, 0)], scanner.within(0, 0)
    # With reading taken as free, the seconds that are announced are those of the arithmetic.
    listening.budget = Budget(-1, lambda found, _: heard.append(found), rate=lambda _: math.inf)
    announce_ranks([Delta(*pair) for pair in numeric], listening)
    return heard[-1]


def of_change(result: Comparison, scanner: Scanner) -> ChangeSpectra:
    """Each row is one matrix, even if it stacks many, so that it has the viewer's figures."""
    parts = [replace(whole_model.part_of(row), expert_axes=0) for row in result.rows]
    found = ChangeSpectra({}, {})
    for part, own in zip(parts, ranks.read(parts, scanner), strict=True):
        if isinstance(own, CheckpointError):
            found.failures[part.name] = own
        elif own:
            found.ranks[part.name] = own[0]
    return found
