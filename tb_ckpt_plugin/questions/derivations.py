"""What does the tab derive, or offer to, for these checkpoints together?"""

import itertools
import threading
from collections.abc import Mapping, Sequence

import cachetools
from msgspec.structs import replace

from tb_ckpt_plugin.derived import bases, copies, reparametrized, source
from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Problem
from tb_ckpt_plugin.questions.derive import Kind, find_base, kind_of
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.derivations import derived

#: A run, and the name of a checkpoint in it.
Name = tuple[str, str]


class DerivationsRequest(Record, frozen=True):
    """`checkpoints` is one checkpoint, or the lineup of a comparison. `base` holds the user's
    choice for the adapters, if any, and `scopes` a scope for each checkpoint."""

    checkpoints: tuple[tuple[str, str], ...]
    base: tuple[tuple[str, str], ...] = ()
    scopes: tuple[str, ...] = ()
    for_history: bool = False


class Derived(Record, frozen=True):
    """`derive` names it in a request, and `notes` say what was done. `kind` is what is stored."""

    kind: Kind | None
    derive: str | None
    notes: list[str]


class CopyInfo(Record, frozen=True):
    """The scope `name` repeats the scope `of`, where "" is the model outside all copies."""

    name: str
    of: str


class Derivations(Record, frozen=True):
    """`is_default` if comparing what is stored would mislead. With a `problem`, only what is
    stored can be shown. `copies` are those of the first checkpoint."""

    sides: list[Derived]
    is_default: bool
    copies: list[CopyInfo]
    problem: Problem | None = None


def derivations(catalog: Catalog, request: DerivationsRequest) -> Derivations:
    if request.scopes and len(request.scopes) != len(request.checkpoints):
        raise BadRequest("there must be a scope for each checkpoint")
    stored = [_readable(catalog, name) for name in request.checkpoints]
    kinds = [kind_of(checkpoint) if checkpoint else None for checkpoint in stored]
    models = {
        checkpoint: name
        for name, checkpoint, kind in zip(request.checkpoints, stored, kinds, strict=True)
        if checkpoint and kind != "adapter"
    }
    repeats = _copies_in(stored[0]) if stored[0] else []
    sides = []
    try:
        for position, (checkpoint, kind) in enumerate(zip(stored, kinds, strict=True)):
            recipe = Recipe(dequantize=kind == "quantized", fold=kind == "reparametrized")
            reasons: list[str] = []
            if checkpoint and kind == "adapter":
                recipe, reasons = _merging(catalog, checkpoint, models, request)
            if request.scopes:
                recipe = replace(recipe, scope=request.scopes[position])
            notes = source.notes(derived(catalog, checkpoint, recipe)) if checkpoint else []
            sides.append(Derived(kind, recipe.text, [*notes, *reasons]))
    except CheckpointError as error:
        return Derivations([Derived(k, None, []) for k in kinds], False, repeats, Problem.of(error))
    is_asked = bool(request.scopes) or (request.for_history and kinds == ["adapter"])
    return Derivations(sides, is_asked or _are_stored_differently(stored, kinds), repeats)


def _are_stored_differently(
    stored: Sequence[Checkpoint | None], kinds: Sequence[Kind | None]
) -> bool:
    readable = [(c, kind) for c, kind in zip(stored, kinds, strict=True) if c]
    return any(
        kind != next_kind or reparametrized.differ_in_form(one, other)
        for (one, kind), (other, next_kind) in itertools.pairwise(readable)
    )


@cachetools.cached(cachetools.LRUCache(256), lambda c: c.version, threading.Lock())
def _copies_in(checkpoint: Checkpoint) -> list[CopyInfo]:
    """Every view asks, and the search goes through all the names."""
    return [CopyInfo(copy.name, copy.of) for copy in copies.copies(checkpoint.variables)]


def _readable(catalog: Catalog, name: Name) -> Checkpoint | None:
    """The view itself reports a checkpoint that cannot be read."""
    try:
        return catalog.checkpoint(*name)
    except CheckpointError:
        return None


def _merging(
    catalog: Catalog,
    adapter: Checkpoint,
    models: Mapping[Checkpoint, Name],
    request: DerivationsRequest,
) -> tuple[Recipe, list[str]]:
    """How to merge, and how the base was chosen if that is a guess."""
    # Between adapters, the base is the same on both sides and would only dilute the change.
    is_change = request.for_history or (len(request.checkpoints) > 1 and not models)
    recipe = Recipe(merge="change" if is_change else "base")
    if is_change and not bases.is_needed_for_change(adapter):
        return recipe, []
    if request.base:
        return replace(recipe, base=request.base[0]), []
    listed = {c: (run.name, c.name) for run in catalog.outline() for c in run.checkpoints}
    base, remark = find_base(adapter, list(models), listed)
    remarks = [remark] if remark else []
    if base is None:
        return Recipe(merge="change"), remarks
    # A base in the Hub's cache has no name here, and is looked up again with each request.
    return replace(recipe, base=listed.get(base) or models.get(base)), remarks
