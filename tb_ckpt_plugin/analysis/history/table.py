"""A series of checkpoints as a table of variables and steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair, Rules, pair_up
from tb_ckpt_plugin.analysis.history import step_stats
from tb_ckpt_plugin.analysis.history.step_stats import ABSENT, CELL, StepStats, VariableInfo
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.scanning import Scanner


class Selection(Protocol):
    """Which variables to read. Its repr is part of a cache key."""

    def keeps(self, *sides: Variable | None) -> bool: ...


@dataclass(frozen=True)
class Column:
    checkpoint: Checkpoint
    #: What the cells' two changes are measured from.
    previous: Checkpoint | None
    reference: Checkpoint | None
    #: By row of the table. Rows that were first seen later are left off.
    cells: Array
    #: The mappings are by name, and are as in `StepStats`.
    first_non_finite: Mapping[str, Shape] = field(default_factory=dict)
    #: The previous shape and this one.
    shapes: Mapping[str, tuple[Shape, Shape]] = field(default_factory=dict)
    former_names: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, CheckpointError] = field(default_factory=dict)
    problem: CheckpointError | None = None


@dataclass(frozen=True)
class HistoryTable:
    series: Sequence[Checkpoint]
    #: The rows, each as it was last seen.
    variables: Sequence[VariableInfo] = ()
    #: One for each checkpoint that has been read so far.
    columns: Sequence[Column] = ()

    @property
    def is_finished(self) -> bool:
        return len(self.columns) == len(self.series)

    @property
    def nbytes(self) -> int:
        return sum(column.cells.nbytes for column in self.columns) + 300 * len(self.variables)

    def cells(self) -> Array:
        """As steps x variables."""
        table = np.empty((len(self.columns), len(self.variables)), CELL)
        table[...] = ABSENT
        for cells, column in zip(table, self.columns, strict=True):
            cells[: len(column.cells)] = column.cells
        return table


def read_series(
    series: Sequence[Checkpoint],
    selection: Selection,
    scanner: Scanner,
    references: Mapping[Checkpoint, Checkpoint],
) -> Iterator[HistoryTable]:
    """The table after each checkpoint. One that cannot be read is never the `previous`."""
    variables: dict[str, VariableInfo] = {}
    rows: dict[str, int] = {}
    columns: list[Column] = []
    previous = None
    for checkpoint, part in scanner.each(series):
        opened, reference = checkpoint.unread(), references.get(checkpoint)
        before = previous.unread() if previous else None
        try:
            stats, errors, problem = _read(
                opened, previous, reference, reference in series, selection, part
            )
        except CheckpointError as error:
            failure = error.with_traceback(None)
            columns.append(
                Column(checkpoint, before, reference, np.empty(0, CELL), problem=failure)
            )
        else:
            variables.update((info.name, info) for info in stats.variables)
            own = [rows.setdefault(info.name, len(rows)) for info in stats.variables]
            cells = np.empty(len(rows), CELL)
            cells[...] = ABSENT
            cells[own] = np.frombuffer(stats.cells, CELL)
            shapes = {n: (shape, variables[n].shape) for n, shape in stats.former_shapes.items()}
            notes = stats.first_non_finite, shapes, stats.former_names, errors, problem
            columns.append(Column(checkpoint, before, reference, cells, *notes))
            if own and not problem:
                previous = opened
        yield HistoryTable(series, tuple(variables.values()), tuple(columns))


def _read(
    opened: Checkpoint,
    previous: Checkpoint | None,
    reference: Checkpoint | None,
    is_own_reference: bool,
    selection: Selection,
    scanner: Scanner,
) -> tuple[StepStats, dict[str, CheckpointError], CheckpointError | None]:
    # A whole step is cached, so that a second look need not even open the checkpoint.
    versions = [c and c.version for c in (opened, previous, reference)]
    key = f"step {selection} {versions} {is_own_reference}"
    if stats := scanner.recall(key, StepStats):
        return stats, {}, None

    def pairs(baseline: Checkpoint | None, *, by_content: bool) -> Sequence[Pair]:
        reader = scanner.within(0, 0) if by_content else None
        return pair_up(baseline, opened, Rules(), reader) if baseline else ()

    variables = [
        v
        for v in opened.variables
        if dtypes.is_numeric(v.dtype) and not v.bookkeeping and selection.keeps(v)
    ]
    # Within a series only names count: values that moved to another name are a finding.
    stats, errors, is_compared = step_stats.measure(
        variables,
        pairs(previous, by_content=False),
        pairs(reference and reference.unread(), by_content=not is_own_reference),
        scanner,
    )
    problem = opened.problem()
    if errors:
        opened.require_current()
    elif is_compared and not problem:
        scanner.remember(key, stats)
    return stats, errors, problem
