"""One checkpoint, reduced to a few numbers for each variable."""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair, orientation
from tb_ckpt_plugin.analysis.compare.pairing.pool import aligned
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Role, Variable
from tb_ckpt_plugin.scan.scanning import Scanner

#: The difference from another checkpoint: relative, in elements, and whether the shape differs.
_CHANGE = np.dtype([("relative", float), ("count", float), ("reshaped", bool)])
#: Kept small so that 200 steps of 10,000 variables fit in memory. NaN means "not known".
CELL = np.dtype(
    [
        ("present", bool),
        ("unreadable", bool),
        ("size", np.int64),
        ("nans", np.int64),
        ("infs", np.int64),
        ("norm", float),
        ("zeros", float),
        ("previous", _CHANGE),
        ("reference", _CHANGE),
    ]
)
_NO_CHANGE = (math.nan, math.nan, False)
ABSENT = (False, False, 0, 0, 0, math.nan, math.nan, _NO_CHANGE, _NO_CHANGE)


class VariableInfo(msgspec.Struct, frozen=True, array_like=True):
    name: str
    shape: Shape
    role: Role
    is_float: bool
    trainable: bool | None


class StepStats(msgspec.Struct, frozen=True):
    variables: list[VariableInfo]
    #: An array of `CELL`, with one for each variable.
    cells: bytes
    #: These three are by name. The last two hold what differed in the previous checkpoint.
    first_non_finite: dict[str, Shape]
    former_shapes: dict[str, Shape]
    former_names: dict[str, str]


def measure(
    variables: Sequence[Variable],
    previous: Sequence[Pair],
    reference: Sequence[Pair],
    scanner: Scanner,
) -> tuple[StepStats, dict[str, CheckpointError], bool]:
    """Summarize `variables`, and measure the change of those that are B in the pairs.

    Also gives the errors of unreadable variables, and whether every pair could be measured.
    """
    cells, first_non_finite, errors = np.empty(len(variables), CELL), {}, {}
    summaries = scanner.within(0, 0.4).run([Summarize(v.tensor) for v in variables])
    for row, (variable, found) in enumerate(zip(variables, summaries, strict=True)):
        if isinstance(found, Summary):
            zeros = found.zeros / found.size if found.size else math.nan
            counts = found.size, found.nans, found.infs
            cells[row] = (True, False, *counts, found.l2, zeros, _NO_CHANGE, _NO_CHANGE)
            if found.first_non_finite is not None:
                first_non_finite[variable.name] = found.first_non_finite
        else:
            cells[row] = (True, True, *ABSENT[2:])
            errors[variable.name] = found
    rows = {variable.name: row for row, variable in enumerate(variables)}
    is_compared = _fill(cells["previous"], rows, previous, scanner.within(0.4, 0.8))
    is_compared &= _fill(cells["reference"], rows, reference, scanner.within(0.8, 1))
    sides = [(p.a, p.b, p.axes) for p in previous if p.a and p.b and p.b.name in rows]
    stats = StepStats(
        [
            VariableInfo(
                v.name, v.shape, v.role, dtypes.kind(v.dtype) in ("float", "complex"), v.trainable
            )
            for v in variables
        ],
        cells.tobytes(),
        first_non_finite,
        {b.name: a.shape for a, b, axes in sides if not orientation.fits(a, b, axes)},
        {b.name: a.name for a, b, _ in sides if a.name != b.name},
    )
    return stats, errors, is_compared


def _fill(changes: Array, rows: dict[str, int], pairs: Sequence[Pair], scanner: Scanner) -> bool:
    measures = {}
    for pair in pairs:
        if pair.a and pair.b and (row := rows.get(pair.b.name)) is not None:
            if orientation.fits(pair.a, pair.b, pair.axes):
                measures[row] = Differ(*aligned(pair.a, pair.b, pair.axes))
            else:
                changes[row] = (math.nan, math.nan, True)
    results = [*scanner.run([*measures.values()])]
    for row, found in zip(measures, results, strict=True):
        if isinstance(found, Difference):
            changes[row] = (math.nan if found.rel_l2 is None else found.rel_l2, found.changed, 0)
    return all(isinstance(found, Difference) for found in results)
