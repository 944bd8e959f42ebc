"""Checkpoints reduced to a few numbers for each variable."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair
from tb_ckpt_plugin.analysis.history.idle_units import CountIdle, has_units
from tb_ckpt_plugin.analysis.history.vanishing_rows import (
    FindVanishing,
    VanishingRows,
    is_float_matrix,
)
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, combined
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Role, Variable
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.blocks import has_oversize_chunks
from tb_ckpt_plugin.scan.collector import collector_paused
from tb_ckpt_plugin.scan.ledger import ComputeCrcs, Ledger
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner

#: The difference from another checkpoint. `base` is that one's norm, and the last field is about
#: it too.
_CHANGE = [
    *((figure, float) for figure in ("relative", "base", "count")),
    *((flag, bool) for flag in ("reshaped", "from_non_finite")),
]
#: Kept small so that 200 steps of 10,000 variables fit in memory. NaN means "not known".
CELL = np.dtype(
    [
        *((flag, bool) for flag in ("present", "unreadable")),
        *((count, np.int64) for count in ("size", "nans", "infs")),
        *((figure, float) for figure in ("norm", "zeros", "low", "high")),
        ("previous", _CHANGE),
        ("reference", _CHANGE),
        # The share of its units that have had no gradient since the previous checkpoint.
        ("idle", np.float32),
    ]
)
_NO_CHANGE, _RESHAPED = (*[math.nan] * 3, False, False), (*[math.nan] * 3, True, False)
ABSENT = (False, False, 0, 0, 0, *[math.nan] * 4, _NO_CHANGE, _NO_CHANGE, 0)
_EMBEDDING = re.compile(r"emb|(?<![a-z])(wte|tok|tokens?|lm_head|shared)(?![a-z])", re.IGNORECASE)


class VariableInfo(msgspec.Struct, frozen=True, array_like=True):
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
        is_float = dtypes.kind(v.dtype) in ("float", "complex")
        return cls(v.name, v.shape, v.role, v.type_name, is_float, v.trainable, v.slot_of, v.slot)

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
    """What to measure in one checkpoint. Its pairs are by the name of their B, which is its own.
    A variable that is fused or stacked has a pair for each of its parts."""

    variables: Sequence[Variable]
    previous: dict[str, list[Pair]]
    reference: dict[str, list[Pair]]


class Measured(NamedTuple):
    stats: StepStats
    errors: dict[str, CheckpointError]
    #: False if a baseline could not be read.
    is_compared: bool


def measure(steps: Sequence[Step], ledger: Ledger | None, scanner: Scanner) -> list[Measured]:
    """Reads each variable block by block across the steps, so that one read serves every figure
    and, with a `ledger`, the checksums."""
    groups, planned = grouped(steps, ledger, scanner)
    labels = [name for name, _ in groups]
    by_position = dict(planning.run_on_screen_first(list(groups.values()), labels, scanner))
    found = [by_position[position] for position in range(len(groups))]
    results = dict(zip(map(id, chain(*groups.values())), chain(*found), strict=True))
    return [
        _collect(step, [{key: results[id(m)] for key, m in plan.items()} for plan in plans], ledger)
        for step, plans in zip(steps, planned, strict=True)
    ]


@collector_paused()
def grouped(
    steps: Sequence[Step], ledger: Ledger | None, scanner: Scanner
) -> tuple[dict[tuple[str, Hashable], list[Measure[Any]]], list[list[dict[str, Measure[Any]]]]]:
    """The measures that are read together, by a key that starts with their variable's name, and the
    same measures by step and variable."""
    groups: dict[tuple[str, Hashable], list[Measure[Any]]] = defaultdict(list)
    planned = [[_plan(v, step, ledger) for v in step.variables] for step in steps]
    for position, (step, plans) in enumerate(zip(steps, planned, strict=True)):
        for variable, measures in zip(step.variables, plans, strict=True):
            # Going from save to save within each block would decode a huge chunk again and again.
            is_large = variable.size > scanner.sizes.chunk_elements
            apart = is_large and has_oversize_chunks([variable.tensor], scanner.sizes)
            for each in measures.values():
                groups[variable.name, (each.tensors[0].shape, apart and position)].append(each)
    return groups, planned


def _plan(variable: Variable, step: Step, ledger: Ledger | None) -> dict[str, Measure[Any]]:
    tensor = variable.tensor
    measures: dict[str, Measure[Any]] = {"summary": Summarize(tensor)}
    if ledger:
        measures["crcs"] = ComputeCrcs(tensor, is_anew=ledger.is_anew)
    if _is_embedding(variable.name) and variable.role == "weight" and is_float_matrix(tensor):
        measures["vanishing"] = FindVanishing(tensor)
    for key, pairs in (("previous", step.previous), ("reference", step.reference)):
        if variable.name not in pairs:
            continue
        parts = [(pair, *pair.tensors()) for pair in pairs[variable.name]]
        if any(before.shape != after.shape for _, before, after in parts):
            continue
        for number, (pair, before, after) in enumerate(parts):
            measures[f"{key} {number}" if number else key] = Differ(before, after)
            if key == "previous" and has_units(variable) and not pair.view_b:
                measures["idle"] = CountIdle(before, after, is_moment=variable.role != "weight")
    return measures


@lru_cache(1 << 12)
def _is_embedding(name: str) -> bool:
    return _EMBEDDING.search(name) is not None


@collector_paused()
def _collect(step: Step, results: list[dict[str, Any]], ledger: Ledger | None) -> Measured:
    cells: list[tuple[Any, ...]] = []
    first_non_finite, vanishing_rows, errors, is_compared = {}, {}, {}, True
    for variable, found in zip(step.variables, results, strict=True):
        summary, name = found["summary"], variable.name
        if isinstance(crcs := found.get("crcs"), CheckpointError):
            summary = crcs  # This was just read, while the summary may be from the cache.
        elif ledger:
            ledger.add(variable.tensor, found["crcs"])
        # One row of zeros is the usual padding.
        if isinstance(rows := found.get("vanishing"), VanishingRows) and rows.count > 1:
            vanishing_rows[name] = rows
        if not isinstance(summary, Summary):
            cells.append((True, True, *ABSENT[2:]))
            errors[name] = summary
            continue
        if summary.first_non_finite is not None:
            first_non_finite[name] = summary.first_non_finite
        is_compared &= not any(isinstance(each, CheckpointError) for each in found.values())
        size, idle = summary.size or math.nan, found.get("idle")
        cells.append(
            (
                *(True, False, summary.size, summary.nans, summary.infs),
                *(summary.l2, summary.zeros / size, summary.min, summary.max),
                _change(found, "previous", name in step.previous),
                _change(found, "reference", name in step.reference),
                idle / size if isinstance(idle, int) else 0,
            )
        )
    before = [
        (v, a, found)
        for v, found in zip(step.variables, results, strict=True)
        if (pairs := step.previous.get(v.name)) and (a := pairs[0].a)
    ]
    stats = StepStats(
        list(map(VariableInfo.of, step.variables)),
        np.array(cells, CELL).tobytes(),
        first_non_finite,
        vanishing_rows,
        {v.name: former.shape for v, former, found in before if "previous" not in found},
        {v.name: former.name for v, former, _ in before if former.name != v.name},
    )
    return Measured(stats, errors, is_compared)


def _change(results: dict[str, Any], key: str, is_paired: bool) -> tuple[Any, ...]:
    if key not in results:
        return _RESHAPED if is_paired else _NO_CHANGE
    found = results[key]
    if f"{key} 1" in results:
        parts = [part for name, part in results.items() if name.startswith(key)]
        found = combined(parts) if all(isinstance(part, Difference) for part in parts) else None
    if not isinstance(found, Difference):
        return _NO_CHANGE
    return found.rel_l2, found.l2_a, found.changed, False, found.a_has_non_finite
