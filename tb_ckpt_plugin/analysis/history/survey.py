"""A series of checkpoints as a table of variables and steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair, Rules, pair_up
from tb_ckpt_plugin.analysis.history import readings
from tb_ckpt_plugin.analysis.history.readings import ABSENT, CELL, StepStats, Subject
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.scan.scanning import Scanner

Baseline = Literal["previous", "first"] | Sequence[Checkpoint] | None


@dataclass
class Column:
    checkpoint: Checkpoint
    #: What `change` is measured from.
    against: Checkpoint | None = None
    #: By row of the survey; rows that were first seen later are left off.
    cells: Array = field(default_factory=lambda: np.empty(0, CELL))
    #: By name, where the first NaN or Inf is.
    spots: dict[str, Shape] = field(default_factory=dict)
    #: By name, the shape in `against` and here, where those differ.
    shapes: dict[str, tuple[Shape, Shape]] = field(default_factory=dict)
    #: By name, what `against` calls it, where that differs.
    former_names: dict[str, str] = field(default_factory=dict)
    #: By name, the damage met while reading.
    damaged: dict[str, CheckpointError] = field(default_factory=dict)
    problem: CheckpointError | None = None


class HistoryTable:
    """Grows a column at a time; another thread may look at the columns so far.

    `baseline` is what changes are measured from. Given another series, that is its checkpoint of
    the same step or, without steps, of the same name. One that cannot be read is passed over.
    """

    def __init__(self, series: Sequence[Checkpoint], role: Role, baseline: Baseline) -> None:
        self.series, self._role, self._baseline = series, role, baseline
        #: The rows, each as it was last seen.
        self.subjects: list[Subject] = []
        self.columns: list[Column] = []
        self._rows: dict[str, int] = {}

    @property
    def nbytes(self) -> int:
        return sum(column.cells.nbytes for column in self.columns) + 300 * len(self.subjects)

    def table(self) -> Array:
        """The cells so far, as steps x variables."""
        columns = list(self.columns)
        table = np.empty((len(columns), len(self.subjects)), CELL)
        table[...] = ABSENT
        for cells, column in zip(table, columns, strict=True):
            cells[: len(column.cells)] = column.cells
        return table

    def run(self, scanner: Scanner) -> Iterator[Column]:
        earlier: Checkpoint | None = None
        for checkpoint, part in scanner.each(self.series):
            opened = checkpoint.unread()
            against = earlier if isinstance(self._baseline, str) else self._twin(checkpoint)
            column = Column(checkpoint, against.unread() if against else None)
            try:
                reading, column.problem = self._read(opened, against, part)
                self._enter(reading, column)
            except CheckpointError as error:
                column.problem = error.with_traceback(None)
            if (
                not column.problem
                and self.subjects
                and (earlier is None or self._baseline == "previous")
            ):
                earlier = opened
            self.columns.append(column)
            yield column

    def finish(self, scanner: Scanner) -> HistoryTable:
        for _ in self.run(scanner):
            pass
        return self

    def _twin(self, checkpoint: Checkpoint) -> Checkpoint | None:
        others = self._baseline if self._baseline and not isinstance(self._baseline, str) else ()
        twin = next((c.unread() for c in reversed(others) if c.title == checkpoint.title), None)
        return twin if twin and not twin.problem() else None

    def _read(
        self, opened: Checkpoint, against: Checkpoint | None, scanner: Scanner
    ) -> tuple[StepStats, CheckpointError | None]:
        # A whole step is remembered, so that a second look need not even open the checkpoint.
        is_own = isinstance(self._baseline, str)
        key = f"reading {self._role} {opened.version} {against and against.version} {is_own}"
        if (stored := scanner.recall(key, list)) is not None:
            return StepStats.revived(stored), None
        variables = [
            v
            for v in opened.variables
            if v.role == self._role and dtypes.is_numeric(v.dtype) and not v.bookkeeping
        ]
        reading = readings.read(variables, self._pairs(against, opened, scanner), scanner)
        problem = opened.problem()
        if reading.errors:
            opened.require_current()
        elif reading.is_compared_fully and not problem:
            scanner.remember(key, reading.stored())
        return reading, problem

    def _pairs(
        self, against: Checkpoint | None, opened: Checkpoint, scanner: Scanner
    ) -> Sequence[Pair]:
        if against is None:
            return ()
        # Within a series only names count: values that moved to another name are a finding.
        return pair_up(
            against,
            opened,
            Rules(),
            None if isinstance(self._baseline, str) else scanner.within(0, 0),
        )

    def _enter(self, reading: StepStats, column: Column) -> None:
        rows = []
        for subject in reading.subjects:
            row = self._rows.setdefault(subject.name, len(self.subjects))
            self.subjects[row : row + 1] = [subject]
            rows.append(row)
        column.cells = np.empty(len(self.subjects), CELL)
        column.cells[...] = ABSENT
        column.cells[rows] = reading.cells
        column.spots, column.former_names = reading.spots, reading.former_names
        column.shapes = {
            name: (shape, self.subjects[self._rows[name]].shape)
            for name, shape in reading.former_shapes.items()
        }
        column.damaged = {
            n: error for n, error in reading.errors.items() if isinstance(error, Damaged)
        }
