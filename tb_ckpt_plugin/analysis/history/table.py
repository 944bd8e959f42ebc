"""One model's checkpoints as a table of variables and steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair, Rules, pair_up
from tb_ckpt_plugin.analysis.history import step_stats
from tb_ckpt_plugin.analysis.history.cells import CELL, absent
from tb_ckpt_plugin.analysis.history.step_stats import Measured, Step, StepStats, VariableInfo
from tb_ckpt_plugin.analysis.history.vanishing_rows import VanishingRows
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner

#: Checkpoints are read together in windows. The one before a window is read again as its baseline,
#: so a longer window reads less, but holds more variables in memory and shows its columns later.
_WINDOW_CHECKPOINTS = 16
_WINDOW_VARIABLES = 300_000


class Selection(Protocol):
    """Which variables to read. Its repr is part of a cache key."""

    def keeps(self, *sides: Variable | None) -> bool: ...


@dataclass(frozen=True)
class Column:
    checkpoint: Checkpoint
    #: What the cells' two changes are measured from.
    previous: Checkpoint | None
    reference: Checkpoint | None
    problem: CheckpointError | None = None
    #: By row of the table. Rows that were first seen later are left off.
    cells: Array = field(default_factory=lambda: np.empty(0, CELL))
    #: The mappings are by name, and are as in `StepStats`.
    first_non_finite: Mapping[str, Shape] = field(default_factory=dict)
    vanishing_rows: Mapping[str, VanishingRows] = field(default_factory=dict)
    #: The previous shape and this one.
    shapes: Mapping[str, tuple[Shape, Shape]] = field(default_factory=dict)
    former_names: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, CheckpointError] = field(default_factory=dict)


@dataclass(frozen=True)
class HistoryTable:
    name: str
    checkpoints: Sequence[Checkpoint]
    #: Those that are shown, but that no later change is measured from.
    extras: Collection[Checkpoint]
    #: The rows, each as it was last seen.
    variables: Sequence[VariableInfo] = ()
    #: One for each checkpoint that has been read so far.
    columns: Sequence[Column] = ()

    @property
    def is_finished(self) -> bool:
        return len(self.columns) == len(self.checkpoints)

    @property
    def nbytes(self) -> int:
        return sum(column.cells.nbytes for column in self.columns) + 300 * len(self.variables)

    @cached_property
    def cells(self) -> Array:
        """As steps x variables."""
        table = absent((len(self.columns), len(self.variables)))
        for cells, column in zip(table, self.columns, strict=True):
            cells[: len(column.cells)] = column.cells
        return table


class Progress(NamedTuple):
    table: HistoryTable
    #: The checkpoint of the newest column with its parsed contents, and its CRCs so far.
    opened: Checkpoint
    ledger: Ledger


class _Planned(NamedTuple):
    column: Column
    opened: Checkpoint
    key: str
    #: What is to be measured, or what was cached. None if the checkpoint cannot be opened.
    work: Step | StepStats | None


def read_table(
    table: HistoryTable,
    selection: Selection,
    references: Mapping[Checkpoint, Checkpoint],
    scanner: Scanner,
    *,
    verifies: bool,
    is_anew: bool = True,
) -> Iterator[Progress]:
    """Fills an empty table, and gives it after each column. `is_anew` is the ledger's."""
    variables: dict[str, VariableInfo] = {}
    rows: dict[str, int] = {}
    for window in _windows(plan(table, selection, references, scanner.within(0, 0))):
        done, count = len(table.columns), len(table.checkpoints)
        steps = [each.work for each in window if isinstance(each.work, Step)]
        part = scanner.within(done / count, (done + len(window)) / count)
        ledger = Ledger(is_anew=is_anew)
        results = iter(step_stats.measure(steps, ledger if verifies else None, part))
        for column, opened, key, work in window:
            found = Measured(work, {}, True) if isinstance(work, StepStats) else None
            if isinstance(work, Step):
                found = next(results)
                if found.is_compared and not (found.errors or column.problem):
                    scanner.remember(key, found.stats)
            if found:
                column = _filled(column, found, variables, rows)
            columns = (*table.columns, column)
            table = replace(table, variables=tuple(variables.values()), columns=columns)
            yield Progress(table, opened, ledger)


def _filled(
    column: Column, found: Measured, variables: dict[str, VariableInfo], rows: dict[str, int]
) -> Column:
    stats = found.stats
    variables.update((info.name, info) for info in stats.variables)
    own = [rows.setdefault(info.name, len(rows)) for info in stats.variables]
    cells = absent(len(rows))
    cells[own] = np.frombuffer(stats.cells, CELL)
    return replace(
        column,
        cells=cells,
        first_non_finite=stats.first_non_finite,
        vanishing_rows=stats.vanishing_rows,
        shapes={name: (old, variables[name].shape) for name, old in stats.former_shapes.items()},
        former_names=stats.former_names,
        errors=found.errors,
    )


def _windows(planned: Iterator[_Planned]) -> Iterator[list[_Planned]]:
    window: list[_Planned] = []
    held = 0
    for each in planned:
        window.append(each)
        held += len(each.work.variables) if isinstance(each.work, Step) else 0
        if not held or held >= _WINDOW_VARIABLES or len(window) >= _WINDOW_CHECKPOINTS:
            yield window
            window, held = [], 0
    if window:
        yield window


def plan(
    table: HistoryTable,
    selection: Selection,
    references: Mapping[Checkpoint, Checkpoint],
    scanner: Scanner,
) -> Iterator[_Planned]:
    """A checkpoint that cannot be opened, or has no variables yet, is never the `previous`."""
    previous = opened_previous = None
    own = set(table.checkpoints)
    # A reference within the series is opened once, so that its reads are shared.
    shared = {each: each.unread() for each in references.values() if each in own}
    for checkpoint in table.checkpoints:
        scanner.report(0)
        opened, reference = (
            shared.get(checkpoint) or checkpoint.unread(),
            references.get(checkpoint),
        )
        # A whole step is cached, so that a second look need not even open the checkpoint.
        versions = [each and each.version for each in (checkpoint, previous, reference)]
        key = f"step {selection} {versions} {reference in own}"
        work: Step | StepStats | None = scanner.recall(key, StepStats)
        problem = None
        if work is None:
            try:
                # Within a series only names count: values that moved elsewhere are a finding.
                other = reference and (shared.get(reference) or reference.unread())
                work = Step(
                    _measured(opened, selection),
                    _pairs(opened_previous, opened, None),
                    _pairs(other, opened, None if reference in own else scanner),
                )
                problem = opened.problem()
            except CheckpointError as error:
                problem = error.with_traceback(None)
        yield _Planned(Column(checkpoint, previous, reference, problem), opened, key, work)
        if work and work.variables and not problem and checkpoint not in table.extras:
            previous, opened_previous = checkpoint, opened


def _measured(checkpoint: Checkpoint, selection: Selection) -> list[Variable]:
    return [variable for variable in checkpoint if is_measured(variable, selection)]


def is_measured(variable: Variable, selection: Selection) -> bool:
    is_numeric = dtypes.is_numeric(variable.dtype)
    return is_numeric and not variable.bookkeeping and selection.keeps(variable)


@collector_paused()
def _pairs(a: Checkpoint | None, b: Checkpoint, scanner: Scanner | None) -> dict[str, list[Pair]]:
    """Without a scanner, the two are of one run."""
    by_name = defaultdict(list)
    for pair in pair_up(a, b, Rules(same_run=scanner is None), scanner) if a else ():
        if pair.b:
            by_name[pair.b.name].append(pair)
    return {name: pairs for name, pairs in by_name.items() if all(pair.a for pair in pairs)}
