"""Splits a variable that fuses Q, K and V, or gate and up, where the other side has them apart.

The order of the parts comes from the name alone, so that swapped parts show as changed.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.pairing.layouts import Conventions
from tb_ckpt_plugin.analysis.compare.pairing.spellings import (
    FUSED_QKV,
    PROJECTIONS,
    expanded,
    usual_leaf,
)
from tb_ckpt_plugin.analysis.compare.pairing.state import PairingState, Part, Side
from tb_ckpt_plugin.analysis.compare.views import Reshape, View, along, view
from tb_ckpt_plugin.model.names import natural, parse
from tb_ckpt_plugin.model.variable import Variable


class _Fusion(NamedTuple):
    modules: tuple[str, ...]
    members: tuple[str, ...]
    #: The modules that store Q, K and V of one head, or one group of heads, after another.
    by_head: tuple[str, ...] = ()


_FUSIONS = (
    _Fusion(FUSED_QKV, ("query", "key", "value"), ("query_key_value", "linear_qkv")),
    _Fusion(("kv", "kv_proj", "to_kv", "wkv"), ("key", "value")),
    _Fusion(("gate_up_proj", "gate_up", "w13", "linear_fc1"), ("gate", "up")),
)
_MOST_HEADS = 256

#: One layer's separate variables, in the order of `_Fusion.members`.
Separate = Sequence[Variable]


class _Named(NamedTuple):
    variable: Variable
    parent: tuple[str, ...]
    module: str
    leaf: str


def split(state: PairingState) -> None:
    side_a, side_b = state.sides
    in_a, in_b = list(_named(side_a)), list(_named(side_b))
    for side, own, other in ((side_a, in_a, in_b), (side_b, in_b, in_a)):
        parts: dict[Variable, list[Part]] = {}
        for fusion in _FUSIONS:
            parts.update(_parts(fusion, side, own, other))
        if parts:
            side.split(parts)


def _named(side: Side) -> Iterator[_Named]:
    for variable in side.free.values():
        if variable.role == "weight" and variable.size and variable.shape:
            parts = expanded(parse(side.name_of(variable)).parts)
            if len(parts) > 1:
                yield _Named(variable, parts[:-2], *parts[-2:])


def _parts(
    fusion: _Fusion, side: Side, own: Sequence[_Named], other: Sequence[_Named]
) -> Iterator[tuple[Variable, list[Part]]]:
    fused_too = {named.variable.size for named in other if named.module in fusion.modules}
    fused = [n for n in own if n.module in fusion.modules and n.variable.size not in fused_too]
    if not fused:
        return
    apart, conventions = _separate(fusion, other), Conventions(side)
    #: A model interleaves all its layers alike, so the first matrix decides.
    groups: dict[str, int | None] = {}
    fused.sort(key=lambda named: (-len(named.variable.shape), natural(named.variable.name)))
    for variable, parent, module, leaf in fused:
        separate = apart.get((usual_leaf(leaf), variable.size))
        if not separate or len(variable.shape) > 2:
            continue
        axis = _axis(variable, separate, is_in_out=conventions.of(variable) == "in_out")
        if axis is None:
            continue
        if module not in groups:
            groups[module] = _groups(variable, separate, axis) if module in fusion.by_head else 1
        count = groups[module]
        if not count or not (cuts := _cuts(variable, separate, axis, count)):
            continue
        joint = "/" if "/" in variable.name else "."
        order = f", interleaved in {count} heads" if count > 1 else ""
        yield (
            variable,
            [
                Part(
                    joint.join((*parent, expanded(parse(like.name).parts)[-2], leaf)),
                    View(cut.operations, f"[{member}]"),
                    f"the {member} part of {module}{order}",
                )
                for member, like, cut in zip(fusion.members, separate, cuts, strict=True)
            ],
        )


def _separate(fusion: _Fusion, other: Sequence[_Named]) -> dict[tuple[str, int], Separate]:
    """For each leaf and total size, the first layer that has all the members."""
    layers: dict[tuple[tuple[str, ...], str], dict[str, Variable]] = defaultdict(dict)
    for variable, parent, module, leaf in other:
        if (member := PROJECTIONS.get(module)) in fusion.members:
            layers[parent, usual_leaf(leaf)][member] = variable
    found: dict[tuple[str, int], Separate] = {}
    for parent, leaf in sorted(layers, key=lambda key: natural(".".join(key[0]))):
        if len(members := layers[parent, leaf]) == len(fusion.members):
            separate = [members[member] for member in fusion.members]
            found.setdefault((leaf, sum(variable.size for variable in separate)), separate)
    return found


def _axis(fused: Variable, separate: Separate, *, is_in_out: bool) -> int | None:
    """The axis of the outputs, unless only a cut along the other gives the separate shapes."""
    axes, first = range(len(fused.shape)), separate[0]
    for axis in reversed(axes) if is_in_out else axes:
        across = fused.size // fused.shape[axis]
        if first.size % across == 0 and (len(axes) == 1 or across in first.shape):
            return axis
    return None


def _cuts(fused: Variable, separate: Separate, axis: int, groups: int) -> list[View]:
    """A view for each member, or none if the widths do not divide into that many groups."""
    before, after = fused.shape[:axis], fused.shape[axis + 1 :]
    unit = groups * math.prod(before + after)
    if any(member.size % unit for member in separate):
        return []
    ends = [0, *itertools.accumulate(member.size // unit for member in separate)]
    if groups == 1:
        return [view(along(axis, f"{start}:{stop}")) for start, stop in itertools.pairwise(ends)]
    return [
        view(
            Reshape((*before, groups, ends[-1], *after)),
            along(axis + 1, f"{start}:{stop}"),
            Reshape((*before, groups * (stop - start), *after)),
        )
        for start, stop in itertools.pairwise(ends)
    ]


def _groups(fused: Variable, separate: Separate, axis: int) -> int | None:
    """How many heads are interleaved, if the other side's shape or the queries' values tell."""
    query, key, _ = separate
    if len(key.shape) == 3:
        return key.shape[1]
    # One group of equal parts is what a port that forgot to interleave looks like.
    fewest = 2 if query.size == key.size else 1
    distances = {
        count: samples.distance(cuts[0].of(fused.tensor), query.tensor)
        for count in range(fewest, _MOST_HEADS + 1)
        if (cuts := _cuts(fused, separate, axis, count))
    }
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best and distances[best] < 0.25 else None
