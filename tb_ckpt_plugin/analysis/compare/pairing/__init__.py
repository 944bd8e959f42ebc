"""Which variable of B is which variable of A. Keys are never used: they may be mere positions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tb_ckpt_plugin.analysis.compare.pairing import by_content, by_name, orientation, renames
from tb_ckpt_plugin.analysis.compare.pairing.pool import Pair, PairingState
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner

__all__ = ["Pair", "Rules", "pair_up"]

_NUMBERED = re.compile(r"#\d+of\d+$")


@dataclass(frozen=True)
class Rules:
    infer: bool = True
    #: Names in A and in B, paired by the user.
    pairs: tuple[tuple[str, str], ...] = ()
    #: Regular expressions and their replacements, applied in turn to one side's names.
    renames: tuple[tuple[str, str], ...] = ()
    renamed_side: Literal["a", "b"] = "a"


def pair_up(a: Checkpoint, b: Checkpoint, rules: Rules, scanner: Scanner | None) -> Sequence[Pair]:
    """Every variable once, in A's order and then B's. Without a scanner, no values are read."""
    if rules.renames and rules.renamed_side == "b":
        return _pair_from_b(a, b, rules, scanner)
    pool = PairingState(a.variables, b.variables)
    for name_a, name_b in rules.pairs:
        if not pool.take(a[name_a], b[name_b], "paired by hand"):
            raise BadRequest(f"cannot pair {name_a!r} with {name_b!r}: one is in another pair")
    renamed = renames.apply(rules.renames, [variable.name for variable in a.variables])
    pool.take_unique(
        lambda v: renamed.get(v.name), lambda v: v.name, "renamed by a rule", inferred=False
    )
    if rules.infer:
        by_name.undo_shift(pool, read=scanner is not None)
    for variable in pool.free_a():
        if not variable.slot_of and (other := pool.b.get(variable.name)):
            guess = (
                "the same place among variables of one name"
                if _NUMBERED.search(other.name)
                else None
            )
            pool.take(variable, other, guess, inferred=guess is not None)
    if rules.infer:
        _undo_conversion(pool)
        by_name.infer(pool, renamed)
        if scanner:
            by_content.infer(pool, scanner)
        for pair in pool.pairs.values():
            # With an equal name and shape, a transposed matrix is a changed one.
            if pair.reason or (pair.a and pair.b and pair.a.shape != pair.b.shape):
                orientation.orient(pair, read=scanner is not None)
    _follow_weights(pool, infer=rules.infer)
    return pool.in_order()


def _undo_conversion(pool: PairingState) -> None:
    """A format that renames what it converts, as GGUF does, knows each variable's first name."""
    for converted, originals in ((pool.a, pool.b), (pool.b, pool.a)):
        for variable in list(converted.values()):
            if variable.original and (other := originals.get(variable.original.name)):
                a, b = (variable, other) if converted is pool.a else (other, variable)
                pool.take(a, b, variable.original.reason, inferred=True)


def _pair_from_b(a: Checkpoint, b: Checkpoint, rules: Rules, scanner: Scanner | None) -> list[Pair]:
    """The pairs of B against A, turned round. A rename rule cannot be inverted, but they can."""
    by_hand = tuple((name_b, name_a) for name_a, name_b in rules.pairs)
    turned = []
    for pair in pair_up(b, a, replace(rules, pairs=by_hand, renamed_side="a"), scanner):
        axes = pair.axes and tuple(map(pair.axes.index, range(len(pair.axes))))
        turned.append(replace(pair, a=pair.b, b=pair.a, axes=axes))
    order = {variable.name: position for position, variable in enumerate(a.variables)}
    return sorted(turned, key=lambda pair: order[pair.a.name] if pair.a else len(order))


def _follow_weights(pool: PairingState, *, infer: bool) -> None:
    """A slot goes where its weight went, whatever the optimizers happened to be called."""
    partners = {name: pair.b.name for name, pair in pool.pairs.items() if pair.b}
    for variable in pool.free_a():
        other = pool.b.get(variable.name)
        if other and variable.slot_of and other.slot_of in (None, partners.get(variable.slot_of)):
            pool.take(variable, other, None)
    if infer:
        pool.take_unique(
            lambda v: (partners[v.slot_of], v.slot) if v.slot_of in partners else None,
            lambda v: (v.slot_of, v.slot) if v.slot_of else None,
            "the same slot of paired weights",
        )
    for pair in pool.pairs.values():
        weight = pool.pairs.get(pair.a.slot_of or "") if pair.a else None
        if weight and weight.axes and weight.b and pair.b and pair.b.shape == weight.b.shape:
            pair.axes = weight.axes
