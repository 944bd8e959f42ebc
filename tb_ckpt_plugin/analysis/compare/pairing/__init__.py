"""Which variable of B is which variable of A. Keys are never used: they may be mere positions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tb_ckpt_plugin.analysis.compare.pairing import (
    by_content,
    by_hand,
    by_name,
    converted,
    fused,
    layouts,
    optimizer_state,
    renames,
    stacked,
)
from tb_ckpt_plugin.analysis.compare.pairing.state import Key, Pair, PairingState
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner

__all__ = ["Pair", "Rules", "pair_up"]

_NUMBERED = re.compile(r"#\d+of\d+$")


@dataclass(frozen=True)
class Rules:
    infer: bool = True
    #: Names in A and in B, paired by the user. Each may be followed by a view.
    pairs: tuple[tuple[str, str], ...] = ()
    #: Regular expressions and their replacements, applied in turn to one side's names.
    renames: tuple[tuple[str, str], ...] = ()
    renamed_side: Literal["a", "b"] = "a"
    #: Both are saves of one run, so a position in the optimizer's list means the same in both.
    same_run: bool = False


def pair_up(a: Checkpoint, b: Checkpoint, rules: Rules, scanner: Scanner | None) -> Sequence[Pair]:
    """Every variable, in A's order and then B's. One that is split has a pair for each part.

    Without a scanner nothing is matched by its contents, though small samples may be read.
    """
    if not (rules.pairs or rules.renames) and _are_namesakes(a, b, same_run=rules.same_run):
        both = zip(a.variables, b.variables, strict=True)
        return [Pair(one, other) for one, other in both if not one.bookkeeping]
    state = PairingState(a.variables, b.variables)
    for text_a, text_b in rules.pairs:
        by_hand.take(state, a, b, text_a, text_b)
    _rename(state, rules)
    if rules.infer:
        by_name.undo_shift(state)
    for variable in state.free_a():
        if not optimizer_state.is_per_weight(variable) and (other := state.b.get(variable.name)):
            guess = (
                "the same place among variables of one name"
                if _NUMBERED.search(other.name)
                else None
            )
            state.take(variable, other, guess, inferred=guess is not None)
    if rules.infer:
        converted.infer(state)
        stacked.split(state)
        fused.split(state)
        by_name.infer(state)
        if scanner:
            by_content.infer(state, scanner)
        layouts.arrange(state)
    optimizer_state.follow_weights(state, infer=rules.infer, same_run=rules.same_run)
    pairs = list(state.in_order())
    optimizer_state.explain_unpaired(pairs)
    return pairs


def _are_namesakes(a: Checkpoint, b: Checkpoint, *, same_run: bool) -> bool:
    """Whether they list the same variables, and no name leaves anything to guess."""
    if len(a.variables) != len(b.variables):
        return False
    for one, other in zip(a.variables, b.variables, strict=True):
        if one.name != other.name or one.tensor.shape != other.tensor.shape:
            return False
        if one.bookkeeping != other.bookkeeping or one.slot_of != other.slot_of:
            return False
        if not same_run and (one.role == "optimizer" or one.slot_of or "#" in one.name):
            return False
    return True


def _rename(state: PairingState, rules: Rules) -> None:
    side = state.sides[rules.renamed_side == "b"]
    side.renamed = renames.apply(rules.renames, [variable.name for variable in side.all])
    keys: tuple[Key, Key] = (lambda v: side.renamed.get(v.name), lambda v: v.name)
    key_a, key_b = keys if rules.renamed_side == "a" else keys[::-1]
    state.take_unique(key_a, key_b, "renamed by a rule", inferred=False)
