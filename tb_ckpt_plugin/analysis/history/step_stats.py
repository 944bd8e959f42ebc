"""Checkpoints reduced to a few numbers for each variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from tb_ckpt_plugin.analysis.history import cells, idle_units, packs
from tb_ckpt_plugin.analysis.history.packs import MeasurePack, PackStats, Pairs
from tb_ckpt_plugin.analysis.history.vanishing_rows import (
    FindVanishing,
    VanishingRows,
    is_embedding,
)
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, combined
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Role, Variable
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.blocks import has_oversize_chunks
from tb_ckpt_plugin.scan.ledger import ComputeCrcs, Ledger
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner

#: Measures that are read together, by a key that starts with their variable's name.
Groups = dict[tuple[str, Hashable], list[Measure[Any]]]
#: A variable's measures, or their results, by what they are for.
_Plan = dict[str, Any]


class VariableInfo(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    shape: Shape
    role: Role
    dtype: str
    is_float: bool
    trainable: bool | None
    slot_of: str | None
    slot: str | None

    @classmethod
    def of(cls, v: Variable) -> VariableInfo:
        shape, is_float = v.tensor.shape, dtypes.kind(v.tensor.dtype) in ("float", "complex")
        return cls(v.name, shape, v.role, v.type_name, is_float, v.trainable, v.slot_of, v.slot)

    @property
    def owner(self) -> str:
        """The weight that it is or belongs to or, where that is not known, its group of slots."""
        return self.slot_of or (
            self.name if self.role == "weight" else names.parse(self.name).scope
        )


class StepStats(msgspec.Struct, frozen=True):
    variables: list[VariableInfo]
    #: An array of `CELL`, with one for each variable.
    cells: bytes
    #: The rest are by name. The last two hold what differed in the previous checkpoint.
    first_non_finite: dict[str, Shape]
    vanishing_rows: dict[str, VanishingRows]
    former_shapes: dict[str, Shape]
    former_names: dict[str, str]


class Step(NamedTuple):
    """What to measure in one checkpoint, and the pairs of which it is the B."""

    variables: Sequence[Variable]
    previous: Pairs
    reference: Pairs

    @property
    def baselines(self) -> dict[str, Pairs]:
        return {"previous": self.previous, "reference": self.reference}


class Measured(NamedTuple):
    stats: StepStats
    errors: dict[str, CheckpointError]
    #: False if a baseline could not be read.
    is_compared: bool


def measure(steps: Sequence[Step], ledger: Ledger | None, scanner: Scanner) -> list[Measured]:
    """Reads each variable block by block across the steps, so that one read serves every figure
    and, with a `ledger`, the checksums."""
    columns = [_Column(step, ledger) for step in steps]
    groups, packed = _packed(steps, scanner)
    of_packs = sum(each.tensors[0].size for group in groups.values() for each in group)
    total = sum(variable.nbytes for step in steps for variable in step.variables)
    share = min(1, of_packs / (total or 1))
    results = _results(groups, scanner.within(0, share))
    for column, planned in zip(columns, packed, strict=True):
        for positions, each in planned:
            # If a pack fails, measuring its variables singly gives the error to the right one.
            if isinstance(found := results[id(each)], PackStats):
                column.add_pack(positions, found)
    rests = [column.unmeasured() for column in columns]
    singles = [
        step._replace(variables=[step.variables[position] for position in rest])
        for step, rest in zip(steps, rests, strict=True)
    ]
    groups, plans = grouped(singles, ledger, scanner)
    results = _results(groups, scanner.within(share, 1))
    with collector_paused():
        for column, rest, own in zip(columns, rests, plans, strict=True):
            for position, plan in zip(rest, own, strict=True):
                column.add(position, {key: results[id(each)] for key, each in plan.items()})
        return [column.finished() for column in columns]


def _results(groups: Groups, scanner: Scanner) -> dict[int, Any]:
    """By the `id` of their measures."""
    labels = [name for name, _ in groups]
    by_position = dict(planning.run_on_screen_first(list(groups.values()), labels, scanner))
    found = [by_position[position] for position in range(len(groups))]
    return dict(zip(map(id, chain(*groups.values())), chain(*found), strict=True))


@collector_paused()
def _packed(
    steps: Sequence[Step], scanner: Scanner
) -> tuple[Groups, list[list[tuple[list[int], MeasurePack]]]]:
    groups: Groups = defaultdict(list)
    shared: packs.Shared = {}
    planned = [list(packs.plan(s.variables, s.baselines, scanner.sizes, shared)) for s in steps]
    for step, own in zip(steps, planned, strict=True):
        for positions, each in own:
            groups[step.variables[positions[0]].name, each.tensors[0].shape].append(each)
    return groups, planned


@collector_paused()
def grouped(
    steps: Sequence[Step], ledger: Ledger | None, scanner: Scanner
) -> tuple[Groups, list[list[_Plan]]]:
    """The measures of each variable alone: as they are read, and by step and variable."""
    groups: Groups = defaultdict(list)
    planned = [[_plan(v, step, ledger) for v in step.variables] for step in steps]
    for position, (step, plans) in enumerate(zip(steps, planned, strict=True)):
        for variable, measures in zip(step.variables, plans, strict=True):
            # Going from save to save within each block would decode a huge chunk again and again.
            is_large = variable.size > scanner.sizes.chunk_elements
            apart = is_large and has_oversize_chunks([variable.tensor], scanner.sizes)
            for each in measures.values():
                groups[variable.name, (each.tensors[0].shape, apart and position)].append(each)
    return groups, planned


def _plan(variable: Variable, step: Step, ledger: Ledger | None) -> _Plan:
    tensor = variable.tensor
    measures: _Plan = {"summary": Summarize(tensor)}
    if ledger:
        measures["crcs"] = ComputeCrcs(tensor, is_anew=ledger.is_anew)
    if is_embedding(variable):
        measures["vanishing"] = FindVanishing(tensor)
    for key, pairs in step.baselines.items():
        parts = [(pair, *pair.tensors()) for pair in pairs.get(variable.name, ())]
        if any(before.shape != after.shape for _, before, after in parts):
            continue
        for number, (pair, before, after) in enumerate(parts):
            measures[f"{key} {number}" if number else key] = Differ(before, after)
            if key == "previous" and not pair.view_b and (units := idle_units.units_of(variable)):
                measures["idle"] = idle_units.CountIdle(before, after, units)
    return measures


class _Column:
    """Collects the results of one step."""

    def __init__(self, step: Step, ledger: Ledger | None) -> None:
        self._step, self._ledger = step, ledger
        self._cells = cells.absent(len(step.variables))
        self._first_non_finite: dict[str, Shape] = {}
        self._vanishing_rows: dict[str, VanishingRows] = {}
        self._former_shapes: dict[str, Shape] = {}
        self._errors: dict[str, CheckpointError] = {}
        self._is_compared = True

    def unmeasured(self) -> list[int]:
        return list((~self._cells["present"]).nonzero()[0].tolist())

    def add_pack(self, positions: list[int], found: PackStats) -> None:
        variables = self._step.variables
        self._cells[positions] = found.cells
        for row, index in found.first_non_finite.items():
            self._first_non_finite[variables[positions[row]].name] = index
        if self._ledger:
            self._ledger.add_plain(variables[position].tensor for position in positions)

    def add(self, position: int, found: _Plan) -> None:
        step, variable = self._step, self._step.variables[position]
        summary, name = found["summary"], variable.name
        if isinstance(crcs := found.get("crcs"), CheckpointError):
            summary = crcs  # This was just read, while the summary may be from the cache.
        elif self._ledger:
            self._ledger.add(variable.tensor, found["crcs"])
        # One row of zeros is the usual padding.
        if isinstance(rows := found.get("vanishing"), VanishingRows) and rows.count > 1:
            self._vanishing_rows[name] = rows
        if "previous" not in found and (pairs := step.previous.get(name)) and pairs[0].a:
            self._former_shapes[name] = pairs[0].a.shape
        if not isinstance(summary, Summary):
            self._cells[position], self._errors[name] = cells.UNREADABLE, summary
            return
        if summary.first_non_finite is not None:
            self._first_non_finite[name] = summary.first_non_finite
        self._is_compared &= not any(isinstance(each, CheckpointError) for each in found.values())
        self._cells[position] = cells.of_summary(
            summary,
            _change(found, "previous", name in step.previous),
            _change(found, "reference", name in step.reference),
            idle if isinstance(idle := found.get("idle"), int) else 0,
        )

    def finished(self) -> Measured:
        variables, previous = self._step.variables, self._step.previous
        formers = [(v.name, pairs[0].a) for v in variables if (pairs := previous.get(v.name))]
        stats = StepStats(
            list(map(VariableInfo.of, variables)),
            self._cells.tobytes(),
            self._first_non_finite,
            self._vanishing_rows,
            self._former_shapes,
            {name: former.name for name, former in formers if former and former.name != name},
        )
        return Measured(stats, self._errors, self._is_compared)


def _change(results: _Plan, key: str, is_paired: bool) -> cells.Fields:
    if key not in results:
        return cells.RESHAPED if is_paired else cells.NO_CHANGE
    found = results[key]
    if f"{key} 1" in results:
        parts = [part for name, part in results.items() if name.startswith(key)]
        found = combined(parts) if all(isinstance(part, Difference) for part in parts) else None
    return cells.of_difference(found) if isinstance(found, Difference) else cells.NO_CHANGE
