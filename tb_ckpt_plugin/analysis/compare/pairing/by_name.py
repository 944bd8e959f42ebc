"""Pairs whose names differ only in the ways that frameworks and wrappers make them differ."""

from __future__ import annotations

from collections.abc import Hashable

from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.pairing.optimizer_state import is_per_weight
from tb_ckpt_plugin.analysis.compare.pairing.prefixes import pair_across_prefixes
from tb_ckpt_plugin.analysis.compare.pairing.spellings import (
    Spelling,
    differences,
    renumbered,
    usual,
)
from tb_ckpt_plugin.analysis.compare.pairing.state import Key, PairingState
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Variable


def undo_shift(state: PairingState) -> None:
    """One more layer made earlier in a process turns `dense`, `dense_1` into `dense_1`, `dense_2`,
    and so does a port that counts from 1. Equal names then mislead, so layers go by their order
    wherever that fits better."""
    if state.a.keys() == state.b.keys():
        return
    a, b = (
        usual({v: parse(v.name).parts for v in side.values() if v.role == "weight"})
        for side in (state.a, state.b)
    )
    by_name = {parts: variable for variable, parts in b.items()}
    if all(parts in by_name for parts in a.values()) and len(a) == len(b):
        return
    by_order = {parts: variable for variable, parts in renumbered(b).items()}
    in_order = [(v, by_order[parts]) for v, parts in renumbered(a).items() if parts in by_order]
    shifted = [(one, other) for one, other in in_order if a[one] != b[other]]
    contested = [(one, other, by_name[a[one]]) for one, other in shifted if a[one] in by_name]

    def is_alike(one: Variable, other: Variable) -> bool:
        is_ported = parse(one.name).leaf != parse(other.name).leaf
        return one.size == other.size if is_ported else one.shape == other.shape

    if not contested or not all(is_alike(one, other) for one, other in shifted):
        return
    matrices = [[v.tensor for v in three] for three in contested if len(three[0].shape) > 1]
    votes = (
        samples.distance(one, other) < 0.5 * samples.distance(one, namesake)
        for one, other, namesake in matrices
    )
    if any(not is_alike(one, namesake) for one, _, namesake in contested) or (
        matrices and all(votes)
    ):
        for one, other in shifted:
            found = differences(one, other, parse(one.name).parts, parse(other.name).parts)
            state.take(one, other, "; ".join(found), inferred=True)


def infer(state: PairingState) -> None:
    """Overlook one more kind of difference at a time, so that the closest match wins."""
    if not (state.a and state.b):
        return
    a, b = (
        {v: parse(side.name_of(v)).parts for v in side.all if not is_per_weight(v)}
        for side in state.sides
    )
    plain = a | b
    paired = set(state.pairs)
    usual_a, usual_b = usual(a), usual(b)
    for side_a, side_b in ((a, b), (usual_a, usual_b)):
        state.take_unique(_keyed(side_a), _keyed(side_b), "")
    if state.a and state.b:
        by_order = renumbered(usual_a, usual_b), renumbered(usual_b, usual_a)
        state.take_unique(_keyed(by_order[0]), _keyed(by_order[1]), "")
        # Renumbered names go first: behind different prefixes, an equal number is a coincidence.
        pair_across_prefixes(state, *by_order)
        pair_across_prefixes(state, usual_a, usual_b)
    for name, pair in state.pairs.items():
        if name not in paired and pair.a and pair.b:
            pair.reason = "; ".join(differences(pair.a, pair.b, plain[pair.a], plain[pair.b]))
            # A part of a split variable may have just the name that the other side gives it.
            pair.guesses = pair.guesses if pair.reason else ()
    _unnamed_within_layers(state, a, b)


def _unnamed_within_layers(state: PairingState, a: Spelling, b: Spelling) -> None:
    """A Keras file may know a layer's name but only number its variables, as in `hidden/0`."""

    def key(spelling: Spelling, *, numbered: bool) -> Key:
        def layer_and_shape(variable: Variable) -> Hashable | None:
            parts = spelling.get(variable, ())
            if len(parts) < 2 or parts[-1].isdigit() != numbered:
                return None
            return parts[-2], variable.shape

        return layer_and_shape

    for numbered in (True, False):
        reason = "unnamed, and its layer's one variable of that shape"
        state.take_unique(key(a, numbered=numbered), key(b, numbered=not numbered), reason)


def _keyed(spelling: Spelling) -> Key:
    return lambda variable: (variable.role, spelling[variable]) if variable in spelling else None
