"""A series of checkpoints, reduced to a few numbers for each variable and step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.differences import Differ, Difference
from tb_ckpt_plugin.analysis.pairing import Pair, Rules, orientation, pair_up
from tb_ckpt_plugin.analysis.pairing.pool import aligned
from tb_ckpt_plugin.analysis.scanning import Scanner
from tb_ckpt_plugin.analysis.summaries import Summarize, Summary
from tb_ckpt_plugin.core import dtypes
from tb_ckpt_plugin.core.boxes import Shape
from tb_ckpt_plugin.core.checkpoint import Checkpoint
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.errors import CheckpointError, Damaged
from tb_ckpt_plugin.core.variable import Role, Variable

Baseline = Literal["previous", "first"] | Sequence[Checkpoint] | None

#: A cell is this small so that 200 steps of 10,000 variables fit in memory. NaN is "not known".
CELL = np.dtype(
    [
        ("present", bool),
        ("unreadable", bool),
        ("reshaped", bool),
        ("size", np.int64),
        ("nans", np.int64),
        ("infs", np.int64),
        ("norm", float),
        ("zeros", float),
        ("change", float),
        ("changed", float),
    ]
)
_BLANK = (False, False, False, 0, 0, 0, math.nan, math.nan, math.nan, math.nan)


class Subject(NamedTuple):
    """A row of the survey, as it was last seen."""

    name: str
    shape: Shape
    is_float: bool
    trainable: bool | None


@dataclass
class Column:
    checkpoint: Checkpoint
    #: What `change` is measured from.
    against: Checkpoint | None = None
    cells: Array = field(default_factory=lambda: np.empty(0, CELL))
    #: By row, where its first NaN or Inf is.
    spots: dict[int, Shape] = field(default_factory=dict)
    #: By row, its shape in `against` and here, where those differ.
    shapes: dict[int, tuple[Shape, Shape]] = field(default_factory=dict)
    #: By variable, the damage met while reading it.
    damaged: dict[str, CheckpointError] = field(default_factory=dict)
    problem: CheckpointError | None = None


class Survey:
    """Grows a column at a time; another thread may look at the columns so far.

    `baseline` is what changes are measured from. Given another series, that is its checkpoint of
    the same step. A checkpoint that cannot be read is passed over as a baseline.
    """

    def __init__(self, series: Sequence[Checkpoint], role: Role, baseline: Baseline) -> None:
        self.series, self._role, self._baseline = series, role, baseline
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
        table[...] = _BLANK
        for cells, column in zip(table, columns, strict=True):
            cells[: len(column.cells)] = column.cells
        return table

    def run(self, scanner: Scanner) -> Iterator[Column]:
        earlier: Checkpoint | None = None
        for checkpoint, part in scanner.each(self.series):
            opened, column = checkpoint.unread(), Column(checkpoint)
            try:
                self._summarize(opened, column, part.within(0, 0.4))
                column.problem = opened.problem()
                against = earlier if isinstance(self._baseline, str) else self._twin(checkpoint)
                if against:
                    self._differ(against, opened, column, part.within(0.4, 1))
                if not column.problem and (earlier is None or self._baseline == "previous"):
                    earlier = opened
            except CheckpointError as error:
                column.problem = error.with_traceback(None)
            self.columns.append(column)
            yield column

    def finish(self, scanner: Scanner) -> Survey:
        for _ in self.run(scanner):
            pass
        return self

    def _twin(self, checkpoint: Checkpoint) -> Checkpoint | None:
        others = self._baseline if self._baseline and not isinstance(self._baseline, str) else ()
        twin = next((c.unread() for c in reversed(others) if c.step == checkpoint.step), None)
        return twin if twin and not twin.problem() else None

    def _chosen(self, variable: Variable) -> bool:
        is_number = dtypes.is_numeric(variable.dtype)
        return variable.role == self._role and is_number and not variable.bookkeeping

    def _summarize(self, opened: Checkpoint, column: Column, scanner: Scanner) -> None:
        variables = list(filter(self._chosen, opened.variables))
        for v in variables:
            subject = Subject(
                v.name, v.shape, dtypes.kind(v.dtype) in ("float", "complex"), v.trainable
            )
            row = self._rows.setdefault(v.name, len(self.subjects))
            self.subjects[row : row + 1] = [subject]
        records: list[tuple[Any, ...]] = [_BLANK] * len(self.subjects)
        summaries = scanner.run([Summarize(variable) for variable in variables])
        for v, found in zip(variables, summaries, strict=True):
            row = self._rows[v.name]
            if isinstance(found, Summary):
                zeros = found.zeros / found.size if found.size else math.nan
                counts = found.size, found.nans, found.infs
                records[row] = (True, False, False, *counts, found.l2, zeros, math.nan, math.nan)
                if found.first_non_finite is not None:
                    column.spots[row] = found.first_non_finite
            else:
                records[row] = (True, True, *_BLANK[2:])
                if isinstance(found, Damaged):
                    column.damaged[v.name] = found
        column.cells = np.array(records, CELL)

    def _differ(
        self, against: Checkpoint, opened: Checkpoint, column: Column, scanner: Scanner
    ) -> None:
        column.against = against.unread()
        if isinstance(self._baseline, str):
            # Within a series, a name is a variable: one that vanishes is a finding, not a rename.
            before = {variable.name: variable for variable in against.variables}
            pairs: Sequence[Pair] = [Pair(before.get(v.name), v) for v in opened.variables]
        else:
            pairs = pair_up(against, opened, Rules(), scanner)
        rows, measures = [], []
        for pair in pairs:
            if pair.a and pair.b and self._chosen(pair.b):
                row = self._rows[pair.b.name]
                if orientation.fits(pair.a, pair.b, pair.axes):
                    rows.append(row)
                    measures.append(Differ(*aligned(pair.a, pair.b, pair.axes)))
                else:
                    column.cells["reshaped"][row] = True
                    column.shapes[row] = pair.a.shape, pair.b.shape
        change, changed = column.cells["change"], column.cells["changed"]
        for row, found in zip(rows, scanner.run(measures), strict=True):
            if isinstance(found, Difference):
                changed[row] = found.changed
                change[row] = math.nan if found.rel_l2 is None else found.rel_l2
