"""Pairs whose names differ only in the ways that frameworks and wrappers make them differ."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.pairing.pool import Key, PairingState
from tb_ckpt_plugin.analysis.compare.pairing.prefixes import pair_across_prefixes
from tb_ckpt_plugin.analysis.compare.pairing.spellings import (
    Spelling,
    differences,
    renumbered,
    usual,
)
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Variable


def undo_shift(pool: PairingState, *, read: bool) -> None:
    """One more layer made earlier in a process turns `dense`, `dense_1` into `dense_1`, `dense_2`.
    Equal names then mislead, so layers go by their order wherever that fits better."""
    if pool.a.keys() == pool.b.keys():
        return
    a, b = (
        renumbered({v: parse(v.name).parts for v in side.values() if v.role == "weight"})
        for side in (pool.a, pool.b)
    )
    in_b = {parts: variable for variable, parts in b.items()}
    shifted = [
        (v, in_b[parts]) for v, parts in a.items() if parts in in_b and in_b[parts].name != v.name
    ]
    contested = [(one, other) for one, other in shifted if one.name in pool.b]
    if not contested or any(one.shape != other.shape for one, other in shifted):
        return
    is_clear = any(one.shape != pool.b[one.name].shape for one, _ in contested)
    if read and not is_clear:
        votes = [
            samples.is_closer(one, other, than=pool.b[one.name])
            for one, other in contested
            if len(one.shape) > 1
        ]
        is_clear = bool(votes) and all(votes)
    if is_clear:
        for one, other in shifted:
            reason = "; ".join(
                differences(one, other, parse(one.name).parts, parse(other.name).parts)
            )
            pool.take(one, other, reason, inferred=True)


def infer(pool: PairingState, renamed: Mapping[str, str]) -> None:
    """Overlook one more kind of difference at a time, so that the closest match wins."""
    if not (pool.a and pool.b):
        return
    a = {v: parse(renamed.get(v.name, v.name)).parts for v in pool.all_a if not v.slot_of}
    b = {v: parse(v.name).parts for v in pool.all_b if not v.slot_of}
    plain = a | b
    paired = set(pool.pairs)
    usual_a, usual_b = ({v: usual(parts) for v, parts in side.items()} for side in (a, b))
    spellings = [
        (a, b),
        (usual_a, usual_b),
        (renumbered(usual_a, usual_b), renumbered(usual_b, usual_a)),
    ]
    for side_a, side_b in spellings:
        pool.take_unique(_keyed(side_a), _keyed(side_b), "")
    # Renumbered names go first: behind different prefixes, an equal number is a coincidence.
    for side_a, side_b in reversed(spellings[1:]):
        pair_across_prefixes(pool, side_a, side_b)
    for name, pair in pool.pairs.items():
        if name not in paired and pair.a and pair.b:
            pair.reason = "; ".join(differences(pair.a, pair.b, plain[pair.a], plain[pair.b]))
    _unnamed_within_layers(pool, a, b)


def _unnamed_within_layers(pool: PairingState, a: Spelling, b: Spelling) -> None:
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
        pool.take_unique(key(a, numbered=numbered), key(b, numbered=not numbered), reason)


def _keyed(spelling: Spelling) -> Key:
    return lambda variable: (variable.role, spelling[variable]) if variable in spelling else None
