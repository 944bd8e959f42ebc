"""What a run's checkpoints show, in plain sentences. Nothing here reads a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from tb_ckpt_plugin.analysis.health import faults, movement, structure
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import SEVERITIES, Finding
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.history.table import HistoryTable
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.model.checkpoint import Checkpoint


@dataclass(frozen=True)
class RunReport:
    name: str
    tables: Sequence[HistoryTable]
    #: One for each checkpoint that has been verified so far.
    states: Sequence[Verified]
    #: Worst first. An unfinished report has only those that further reading cannot overturn.
    findings: list[Finding]
    non_finite: list[Checkpoint]
    resume_from: Checkpoint | None

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables)

    @classmethod
    def of(
        cls,
        name: str,
        run: Sequence[Checkpoint],
        tables: Sequence[HistoryTable],
        verified: Sequence[Verified],
    ) -> RunReport:
        columns = {column.checkpoint: column for table in tables for column in table.columns}
        states = []
        for state in verified:
            column = columns[state.checkpoint]
            damaged = {n: error for n, error in column.errors.items() if isinstance(error, Damaged)}
            problem = state.problem or column.problem
            states.append(replace(state, problem=problem, damaged=damaged | state.damaged))
        weights = [HistoryArrays(table, "weight") for table in tables]
        arrays = [*weights, *(HistoryArrays(table, "optimizer") for table in tables)]
        poisoned = faults.with_non_finite(arrays)
        non_finite = [checkpoint for checkpoint in run if checkpoint in poisoned]
        is_finished, resume = len(states) == len(run), None
        if is_finished:
            end = run.index(non_finite[0]) if non_finite else len(run)
            resume = next((s.checkpoint for s in reversed(states[:end]) if s.whole), None)
        found = list(faults.first_non_finite(arrays, run, resume, is_finished=is_finished))
        if is_finished:
            found += faults.not_whole(states, poisoned)
            for each in weights:
                found += [*structure.find(each), *movement.find(each.before_non_finite())]
        found.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        findings = [msgspec.structs.replace(finding, run=name) for finding in found]
        return cls(name, tables, states, findings, non_finite, resume)
