"""Part of a checkpoint as a model of its own, and the copies of one model within a file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived.source import Derivation, Outcome
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable

#: Equal shapes alone would make copies of a model's own layers, so the name must say so too.
_COPY_WORDS = re.compile(
    r"(?<![a-z])(ema|swa|averaged?|avg|shadow|teacher|target|momentum|current_model)(?![a-z])", re.I
)
#: A translation model's source and target sides have the same shapes.
_NOT_ORIGINAL = re.compile(r"(?<![a-z])(source|src)(?![a-z])", re.I)
#: A copy's scope is within a name's first two parts.
_OUTER = re.compile(r"(?:[^/.]+[/.]){0,2}")
#: What may lie between a copy's scope and the model's own names.
_WRAPPERS = re.compile(r"(?:(?:module|model|ema_model|_orig_mod|state_dict|shadow|params)[/.])?")
#: The share of a copy's elements that must have a counterpart.
_MATCHED = 0.9


class Copy(NamedTuple):
    """The scope `name` repeats the scope `of`, where "" is the model outside all copies."""

    name: str
    of: str
    #: The weights in it that have a counterpart.
    members: list[Variable]


def copies(variables: Sequence[Variable]) -> list[Copy]:
    by_outer = defaultdict(list)
    for variable in variables:
        if variable.role == "weight" and (outer := _OUTER.match(variable.name)):
            by_outer[outer[0]].append(variable)
    marked: dict[str, list[Variable]] = defaultdict(list)
    plain: dict[str, Variable] = {}
    for scope, members in by_outer.items():
        if word := _COPY_WORDS.search(scope):
            end = names.SEPARATOR.search(scope, word.end())
            marked[scope[: end.end() if end else None]] += members
    if marked:
        inside = {variable for members in marked.values() for variable in members}
        plain = {v.name: v for v in variables if v.role == "weight" and v not in inside}
    return [copy for item in marked.items() if (copy := _as_copy(*item, plain))]


def _as_copy(prefix: str, members: list[Variable], plain: dict[str, Variable]) -> Copy | None:
    # One layer that is called `target` or `momentum` is no model.
    if (
        len({variable.parsed_name.scope for variable in members}) < 2
        and "ema" not in prefix.lower()
    ):
        return None
    largest = max(members, key=lambda variable: variable.size)
    wrapper = _WRAPPERS.match(largest.name, len(prefix))
    for own in dict.fromkeys([prefix, largest.name[: wrapper.end()] if wrapper else prefix]):
        ending = largest.name[len(own) :]
        starts = [name.removesuffix(ending) for name in plain if name.endswith(ending)]
        # Of `actor.` and `critic.`, `critic_target.` is the copy of the one that it names.
        for start in sorted(starts, key=lambda s: (s[:-1] not in prefix, len(s)))[:8]:
            if start[-1:] not in "./" or _NOT_ORIGINAL.search(start):
                continue
            twins = ((v, plain.get(start + v.name[len(own) :])) for v in members)
            matched = [v for v, twin in twins if twin and twin.shape == v.shape]
            if sum(v.size for v in matched) >= _MATCHED * sum(v.size for v in members):
                return Copy(own[:-1], start[:-1], matched)
    return None


@dataclass(frozen=True)
class Scope(Derivation):
    """The variables under a name, without that prefix. The name "" leaves out the copies."""

    name: str

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        scope = self.name.rstrip("./")
        if not scope:
            return _without_copies(checkpoint.variables)
        prefixes, cut = (f"{scope}.", f"{scope}/"), len(scope) + 1
        # A name may have lost a wrapper that its key still has, such as `state_dict/`.
        renamed = {v.name: v.name[cut:] for v in checkpoint if v.name.startswith(prefixes)} or {
            v.name: v.key[cut:] for v in checkpoint if v.key.startswith(prefixes)
        }
        if not renamed:
            known = {outer for v in checkpoint for outer in v.parsed_name.enclosing[:2]}
            hint = names.suggestion(scope, known)
            raise NotFound(f"{checkpoint.name} has no scope {scope!r}{hint}")
        # Two separators can leave one name twice, and the stored keys stay unique.
        is_unique = len(set(renamed.values())) == len(renamed)
        variables = [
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
        return Outcome(variables, [f"Only the scope {scope}."])


def _without_copies(variables: Sequence[Variable]) -> Outcome:
    found = [copy.name for copy in copies(variables)]
    prefixes = tuple(name + separator for name in found for separator in "./")
    if not found:
        return Outcome(variables)
    # The model's own counters are those that a copy has too. The rest is the trainer's state.
    copied = {v.name[len(p) :] for p in prefixes for v in variables if v.name.startswith(p)}
    kept = [
        v
        for v in variables
        if not v.name.startswith(prefixes) and (v.role == "weight" or v.name in copied)
    ]
    return Outcome(kept, [f"The model alone, without {words.listed(found)}."])
