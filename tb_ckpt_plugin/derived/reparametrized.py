"""Weights that PyTorch stores as two tensors: pruned ones, and those with weight normalisation."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived.source import Derivation, Outcome, computed, derive, substituted
from tb_ckpt_plugin.derived.tensors.elementwise import Masked
from tb_ckpt_plugin.derived.tensors.normalized import Normalized
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable


def _masked(weight: Tensor, mask: Tensor) -> Tensor | None:
    return Masked(weight, mask) if weight.shape == mask.shape else None


def _normalized(direction: Tensor, lengths: Tensor) -> Tensor | None:
    """The lengths keep the direction's rank, with one axis at most that is longer than 1."""
    long = [axis for axis, n in enumerate(lengths.shape) if n != 1]
    if not direction.shape or len(lengths.shape) not in (0, len(direction.shape)):
        return None
    if len(long) > 1 or any(lengths.shape[axis] != direction.shape[axis] for axis in long):
        return None
    return Normalized(direction, lengths, long[0] if long else None)


class _Form(NamedTuple):
    #: The endings of the two names, after the weight's own.
    main: str
    companion: str
    #: The weight, or None if the shapes show that the names mean something else.
    make: Callable[[Tensor, Tensor], Tensor | None]


_FORMS = (
    _Form("_orig", "_mask", _masked),
    _Form(".original", ".0.mask", _masked),
    _Form("_v", "_g", _normalized),
    _Form(".original1", ".original0", _normalized),
)
_ENDINGS = tuple(form.main for form in _FORMS)
_LATER_PARAMETRIZATION = re.compile(r"(.*parametrizations\.\w+)\.[1-9]")
_NOTES = {
    _masked: "Applied the pruning mask to {}.",
    _normalized: "Applied weight normalisation to {}.",
}


class Group(NamedTuple):
    weight: Variable
    main: Variable
    companion: Variable
    form: _Form

    @property
    def is_pruned(self) -> bool:
        return self.form.make is _masked


def groups(variables: Sequence[Variable]) -> Iterator[Group]:
    mains = [v for v in variables if v.name.endswith(_ENDINGS) and v.role == "weight"]
    by_name = {variable.name: variable for variable in variables} if mains else {}
    # A second parametrisation of one weight, such as a spectral norm, is not applied here.
    chained = {match[1] for name in by_name if (match := _LATER_PARAMETRIZATION.match(name))}
    for main in mains:
        form = next(form for form in _FORMS if main.name.endswith(form.main))
        stem = main.name.removesuffix(form.main)
        name = "".join(stem.rsplit("parametrizations.", 1))
        companion = by_name.get(stem + form.companion)
        if (
            not companion
            or name in by_name
            or stem in chained
            or dtypes.kind(main.dtype) != "float"
        ):
            continue
        # `proj_v` and `proj_g` can be two unrelated parameters.
        if form.main == "_v" and "weight" not in main.parsed_name.leaf:
            continue
        if tensor := form.make(main.tensor, companion.tensor):
            yield Group(computed(name, tensor, (main, companion)), main, companion, form)


def folded(variables: Sequence[Variable], kept: Sequence[str] = ()) -> Outcome:
    """With each group as one weight, unless that weight is named in `kept`."""
    skipped = set(kept)
    found = [group for group in groups(variables) if group.weight.name not in skipped]
    counts = Counter(_NOTES[group.form.make] for group in found)
    return Outcome(
        substituted(variables, ((g.weight, (g.main, g.companion)) for g in found)),
        [note.format(words.count(count, "weight")) for note, count in counts.items()],
    )


@dataclass(frozen=True)
class Fold(Derivation):
    kept: tuple[str, ...] = ()

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        return folded(checkpoint.variables, self.kept)


def differ_in_form(a: Checkpoint, b: Checkpoint) -> bool:
    """Whether one stores a weight as two tensors that the other does not have."""
    own, other = ({group.main.name for group in groups(side.variables)} for side in (a, b))
    return own != other


def in_one_form(
    a: Checkpoint, b: Checkpoint, named: Sequence[str]
) -> tuple[Checkpoint, Checkpoint]:
    """The two sides of a comparison, folded if they differ in form.

    A pruned layer's `weight_orig` equals the dense weight, and would pass as identical to it. A
    group stays as stored if the user's own rules, `named`, mention either of its tensors.
    """
    if not differ_in_form(a, b):
        return a, b

    def is_named(group: Group) -> bool:
        leaves = (group.main.parsed_name.leaf, group.companion.parsed_name.leaf)
        return any(leaf in text for text in named for leaf in leaves) or any(
            ending in text for text in named for ending in ("_orig", "_mask") if group.is_pruned
        )

    def fold(side: Checkpoint) -> Checkpoint:
        found = list(groups(side.variables))
        kept = tuple(group.weight.name for group in found if is_named(group))
        return derive(side, Fold(kept)) if len(kept) < len(found) else side

    return fold(a), fold(b)
