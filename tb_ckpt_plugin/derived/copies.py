"""Recognises the copies of one model within a file, such as its moving average."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.variable import Variable

#: Equal shapes alone would make copies of a model's own layers, so the name must say so too.
_WORDS = "ema swa average averaged avg shadow teacher target momentum current_model"
_COPY_WORDS = re.compile(rf"(?<![a-z])({'|'.join(_WORDS.split())})(?![a-z])", re.I)
#: TensorFlow and Keras keep a weight's moving average as an optimizer slot with one of these names.
_AVERAGE_SLOTS = ("ExponentialMovingAverage", "average", "moving_average")
#: A translation model's source and target sides have the same shapes.
_NOT_ORIGINAL = re.compile(r"(?<![a-z])(source|src)(?![a-z])", re.I)
#: A copy's scope is within a name's first two parts.
_OUTER = re.compile(r"(?:[^/.]+[/.]){0,2}")
#: What may lie between a copy's scope and the model's own names.
_WRAPPERS = re.compile(r"(?:(?:module|model|ema_model|_orig_mod|state_dict|shadow|params)[/.])?")
#: The share of a copy's elements that must have a counterpart.
_MATCHED = 0.9
_MOST_CANDIDATES = 8


class Copy(NamedTuple):
    """The scope or slot `name` repeats the scope `of`, where "" is the model outside all copies."""

    name: str
    of: str
    #: Each variable of the copy that has a counterpart, with that counterpart.
    originals: dict[Variable, Variable]

    @property
    def is_in_slots(self) -> bool:
        return any(member.slot for member in self.originals)

    @property
    def is_ema(self) -> bool:
        return self.is_in_slots or "ema" in re.split(r"[^a-z]", self.name.lower())

    def within_original(self, variable: Variable) -> str:
        """A name in the scope `of`, without that prefix."""
        return variable.name[len(self.of) + 1 :] if self.of else variable.name

    @property
    def keeps_names(self) -> bool:
        """False for slots, and for names that were flattened."""
        return not self.is_in_slots and all(
            member.name.endswith(self.within_original(original))
            for member, original in self.originals.items()
        )


def copies(variables: Sequence[Variable]) -> list[Copy]:
    return [*_in_scopes(variables), *_in_slots(variables)]


def _in_slots(variables: Sequence[Variable]) -> Iterator[Copy]:
    slots = [variable for variable in variables if variable.slot in _AVERAGE_SLOTS]
    weights = {v.name: v for v in variables if v.role == "weight"} if slots else {}
    by_kind: dict[str, dict[Variable, Variable]] = defaultdict(dict)
    for slot in slots:
        if (weight := weights.get(slot.slot_of or "")) and weight.shape == slot.shape:
            by_kind[str(slot.slot)][slot] = weight
    return (Copy(kind, "", originals) for kind, originals in by_kind.items())


def _in_scopes(variables: Sequence[Variable]) -> Iterator[Copy]:
    # Most models have none of the words, which one search of all the names shows far sooner.
    text = " ".join([variable.name for variable in variables if variable.role == "weight"]).lower()
    if not any(word in text for word in _WORDS.split()):
        return iter(())
    by_outer = defaultdict(list)
    for variable in variables:
        if variable.role == "weight" and (outer := _OUTER.match(variable.name)):
            by_outer[outer[0]].append(variable)
    marked: dict[str, list[Variable]] = defaultdict(list)
    for scope, members in by_outer.items():
        if word := _COPY_WORDS.search(scope):
            end = names.SEPARATOR.search(scope, word.end())
            marked[scope[: end.end() if end else None]] += members
    inside = {variable for members in marked.values() for variable in members}
    others = [v for v in variables if v.role == "weight" and v not in inside] if marked else []
    return (
        copy for prefix, members in marked.items() if (copy := _as_copy(prefix, members, others))
    )


def _flat(name: str) -> str:
    """Stable Diffusion's LitEma names each average as its weight without the dots."""
    return name.replace(".", "")


def _as_copy(prefix: str, members: list[Variable], others: list[Variable]) -> Copy | None:
    # One layer that is called `target` or `momentum` is no model.
    if len({v.parsed_name.scope for v in members}) < 2 and "ema" not in prefix.lower():
        return None
    largest = max(members, key=lambda variable: variable.size)
    wrapper = _WRAPPERS.match(largest.name, len(prefix))
    for own in dict.fromkeys([prefix, largest.name[: wrapper.end()] if wrapper else prefix]):
        starts = _prefixes_before(largest.name[len(own) :], others)
        # Of `actor.` and `critic.`, `critic_target.` is the copy of the one that it names.
        for start in sorted(starts, key=lambda s: (s[:-1] not in prefix, len(s)))[
            :_MOST_CANDIDATES
        ]:
            exact = {v.name[len(start) :]: v for v in others if v.name.startswith(start)}
            by_name = {_flat(name): variable for name, variable in exact.items()} | exact
            found = ((v, by_name.get(v.name[len(own) :])) for v in members)
            originals = {v: other for v, other in found if other and other.shape == v.shape}
            if sum(v.size for v in originals) >= _MATCHED * sum(v.size for v in members):
                return Copy(own[:-1], start[:-1], originals)
    return None


def _prefixes_before(ending: str, variables: Sequence[Variable]) -> Iterator[str]:
    """The scopes, each with its separator, that hold a variable named `ending`."""
    flat = _flat(ending)
    for name in (v.name for v in variables if _flat(v.name).endswith(flat)):
        for cut in (0, *(separator.end() for separator in names.SEPARATOR.finditer(name))):
            if ending in (name[cut:], _flat(name[cut:])) and not _NOT_ORIGINAL.search(name[:cut]):
                yield name[:cut]
