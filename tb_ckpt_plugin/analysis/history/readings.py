"""One checkpoint, reduced to a few numbers for each variable: one step of a survey."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair, orientation
from tb_ckpt_plugin.analysis.compare.pairing.pool import aligned
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.scanning import Scanner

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
ABSENT = (False, False, False, 0, 0, 0, math.nan, math.nan, math.nan, math.nan)


class Subject(NamedTuple):
    name: str
    shape: Shape
    is_float: bool
    trainable: bool | None


@dataclass
class StepStats:
    subjects: list[Subject]
    #: One for each subject.
    cells: Array
    #: By name, where the first NaN or Inf is.
    spots: dict[str, Shape] = field(default_factory=dict)
    #: By name, the baseline's shape where that differs.
    former_shapes: dict[str, Shape] = field(default_factory=dict)
    #: By name, what the baseline calls it, where that differs.
    former_names: dict[str, str] = field(default_factory=dict)
    #: By name, what stopped a variable from being read.
    errors: dict[str, CheckpointError] = field(default_factory=dict)
    is_compared_fully: bool = True

    def stored(self) -> list[Any]:
        cells = base64.b64encode(self.cells.tobytes()).decode()
        return [self.subjects, cells, self.former_names, self.spots, self.former_shapes]

    @classmethod
    def revived(cls, stored: list[Any]) -> StepStats:
        subjects, cells, former_names, *indices = stored
        spots, shapes = ({name: tuple(index) for name, index in each.items()} for each in indices)
        return cls(
            [Subject(name, tuple(shape), *flags) for name, shape, *flags in subjects],
            np.frombuffer(base64.b64decode(cells), CELL),
            spots,
            shapes,
            former_names,
        )


def read(variables: Sequence[Variable], pairs: Sequence[Pair], scanner: Scanner) -> StepStats:
    """Summarize `variables`, and measure the change of those that are B in one of `pairs`."""
    subjects = [
        Subject(v.name, v.shape, dtypes.kind(v.dtype) in ("float", "complex"), v.trainable)
        for v in variables
    ]
    reading = StepStats(subjects, np.empty(len(variables), CELL))
    summaries = scanner.within(0, 0.4).run([Summarize(variable.tensor) for variable in variables])
    for row, (variable, found) in enumerate(zip(variables, summaries, strict=True)):
        if isinstance(found, Summary):
            zeros = found.zeros / found.size if found.size else math.nan
            counts = found.size, found.nans, found.infs
            reading.cells[row] = (True, False, False, *counts, found.l2, zeros, math.nan, math.nan)
            if found.first_non_finite is not None:
                reading.spots[variable.name] = found.first_non_finite
        else:
            reading.cells[row] = (True, True, *ABSENT[2:])
            reading.errors[variable.name] = found
    _add_changes(reading, pairs, scanner.within(0.4, 1))
    return reading


def _add_changes(reading: StepStats, pairs: Sequence[Pair], scanner: Scanner) -> None:
    row_of = {subject.name: row for row, subject in enumerate(reading.subjects)}
    rows, measures = [], []
    for pair in pairs:
        if not (pair.a and pair.b and pair.b.name in row_of):
            continue
        if pair.a.name != pair.b.name:
            reading.former_names[pair.b.name] = pair.a.name
        if orientation.fits(pair.a, pair.b, pair.axes):
            rows.append(row_of[pair.b.name])
            measures.append(Differ(*aligned(pair.a.tensor, pair.b.tensor, pair.axes)))
        else:
            reading.cells["reshaped"][row_of[pair.b.name]] = True
            reading.former_shapes[pair.b.name] = pair.a.shape
    change, changed = reading.cells["change"], reading.cells["changed"]
    for row, found in zip(rows, scanner.run(measures), strict=True):
        if isinstance(found, Difference):
            changed[row] = found.changed
            change[row] = math.nan if found.rel_l2 is None else found.rel_l2
        else:
            reading.is_compared_fully = False
