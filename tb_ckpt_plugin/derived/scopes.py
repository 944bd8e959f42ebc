"""Part of a checkpoint as a model of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived.copies import Copy, copies
from tb_ckpt_plugin.derived.source import Derivation, Outcome
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable


@dataclass(frozen=True)
class Scope(Derivation):
    """The variables under a name, without that prefix. The name "" leaves out the copies."""

    name: str

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        scope = self.name.rstrip("./")
        if not scope:
            return _without_copies(checkpoint.variables)
        copy = copy_named(checkpoint, scope)
        if copy and not copy.keeps_names:
            return _in_place_of_originals(checkpoint, copy)
        scope = copy.name if copy else scope
        if variables := _under(checkpoint, scope):
            return Outcome(variables, [f"Only the scope {scope}."])
        known = {outer for v in checkpoint for outer in v.parsed_name.enclosing[:2]}
        hint = names.suggestion(scope, known | {c.name for c in copies(checkpoint.variables)})
        raise NotFound(f"{checkpoint.name} has no scope {scope!r}{hint}")


def copy_named(checkpoint: Checkpoint, scope: str) -> Copy | None:
    """Unless a scope has that name, "ema" means the one moving average, whatever it is called."""
    found = copies(checkpoint.variables)
    named = [copy for copy in found if copy.name == scope]
    if not named and scope == "ema" and not _under(checkpoint, scope):
        named = [copy for copy in found if copy.is_ema]
    return named[0] if len(named) == 1 else None


def _under(checkpoint: Checkpoint, scope: str) -> list[Variable]:
    prefixes, cut = (f"{scope}.", f"{scope}/"), len(scope) + 1
    # A name may have lost a wrapper that its key still has, such as `state_dict/`.
    renamed = {v.name: v.name[cut:] for v in checkpoint if v.name.startswith(prefixes)} or {
        v.name: v.key[cut:] for v in checkpoint if v.key.startswith(prefixes)
    }
    # `ema.w` and `ema/w` would get the same key, so then all keep their stored keys.
    is_unique = len(set(renamed.values())) == len(renamed)
    return [
        replace(
            v,
            key=renamed[v.name] if is_unique else v.key,
            name=renamed[v.name],
            tied_to=renamed.get(v.tied_to or ""),
            slot_of=renamed.get(v.slot_of or ""),
        )
        for v in checkpoint
        if v.name in renamed
    ]


def _in_place_of_originals(checkpoint: Checkpoint, copy: Copy) -> Outcome:
    """The model as its framework evaluates it: with each weight's average, where it has one."""
    averages = {copy.within_original(weight): own for own, weight in copy.originals.items()}
    model = (
        _under(checkpoint, copy.of) if copy.of else _without_copies(checkpoint.variables).variables
    )
    weights = [variable for variable in model if variable.role == "weight"]
    variables = [
        replace(v, tensor=own.tensor, made_of=(own.name,)) if (own := averages.get(v.name)) else v
        for v in weights
    ]
    note = f"The values in {copy.name}, for {words.count(len(averages), 'weight')}"
    if rest := len(weights) - len(averages):
        note += f"; the model's own for the other {rest:,}"
    guess = next(filter(None, (own.slot_guess for own in averages.values())), None)
    doubt = [f"Which weight each belongs to is a guess, from {guess}."] if guess else []
    return Outcome(variables, [f"{note}.", *doubt])


def _without_copies(variables: Sequence[Variable]) -> Outcome:
    found = copies(variables)
    if not found:
        return Outcome(variables)
    scopes = [copy.name for copy in found if not copy.is_in_slots]
    prefixes = tuple(scope + separator for scope in scopes for separator in "./")
    # The model's own counters are those that a copy has too. The rest is the trainer's state.
    copied = {v.name[len(p) :] for p in prefixes for v in variables if v.name.startswith(p)}
    kept = [
        v
        for v in variables
        if not v.name.startswith(prefixes) and (v.role == "weight" or v.name in copied)
    ]
    return Outcome(kept, [f"The model alone, without {words.listed([c.name for c in found])}."])
