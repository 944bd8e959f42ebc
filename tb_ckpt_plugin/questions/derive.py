"""Which weights do these stored ones stand for, and what is an adapter's base?"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin.derived import bases, quantized, reparametrized
from tb_ckpt_plugin.derived.adapter_config import is_adapter
from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.derived.scopes import copy_named
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint

Kind = Literal["adapter", "quantized", "reparametrized"]


class Base(NamedTuple):
    checkpoint: Checkpoint | None = None
    #: Says so if it is a guess, or if there is none.
    remark: str | None = None


def kind_of(checkpoint: Checkpoint) -> Kind | None:
    if is_adapter(checkpoint):
        return "adapter"
    if quantized.is_quantized(checkpoint.variables):
        return "quantized"
    return "reparametrized" if any(reparametrized.groups(checkpoint.variables)) else None


def find_base(
    adapter: Checkpoint, others: Sequence[Checkpoint], listed: Iterable[Checkpoint] | None = None
) -> Base:
    """The model that the adapter's config names, or else the first of the `others` on show.

    With `listed`, a path in the config is only compared with those, and never opened.
    """
    named = bases.base_name(adapter)
    if listed is not None and (found := bases.among(adapter, listed)):
        is_exact = named.rstrip("/") == found.source.files[0].path.rpartition("/")[0]
        guess = f"The base is a guess: its folder is named like {named!r} in the adapter's config."
        return Base(found, None if is_exact else guess)
    if found := (bases.on_this_machine if listed is None else bases.in_hub_cache)(adapter):
        return Base(found)
    where = "not on this machine" if listed is None else "neither listed nor cached"
    missing = f"{named!r} is {where}" if named else "the adapter names no base"
    if others:
        guess = f"The base is a guess, as {missing}: the other checkpoint is taken for it."
        return Base(others[0], guess)
    return Base(None, f"There is no base: {missing}.")


def measured_from(base: Checkpoint | None, recipe: Recipe) -> tuple[Recipe, Recipe]:
    """For a history, the recipes of the run and of what it is measured from. An adapter's change
    alone is no model, so it is merged into a `base` that is one."""
    if recipe.merge and base and not is_adapter(base):
        return replace(recipe, merge="base"), Recipe(dequantize=True)
    return recipe, recipe


class Deriver:
    """Applies a command's flags to checkpoints on this machine.

    `merge` is the path of the base, or "" for the one that `find_base` gives.
    """

    def __init__(self, merge: str | None = None, dequantize: bool = False) -> None:
        self._merges, self._dequantize = merge is not None, dequantize
        self._chosen = open_checkpoint(merge) if merge else None
        #: About the bases that were guessed or not found.
        self.warnings: set[str] = set()

    def one(self, path: str) -> Checkpoint:
        stored = open_checkpoint(path)
        return self.apply(self.recipe("base", [stored]), stored)

    def pair(self, paths: Sequence[str], scopes: Sequence[str | None]) -> list[Checkpoint]:
        stored = list(map(open_checkpoint, paths))
        if stored[0].path == stored[1].path and (given := scopes[0] or scopes[1]):
            # A copy is compared with the part of the file that it repeats, not with the whole file.
            copy = copy_named(stored[0], given.rstrip("./"))
            original = copy.of if copy else ""
            scopes = [original if scope is None else scope for scope in scopes]
        recipe = self.recipe("base", stored)
        return [
            self.apply(replace(recipe, scope=scope), side, other)
            for side, other, scope in zip(stored, stored[::-1], scopes, strict=True)
        ]

    def recipe(self, merge: Literal["base", "change"], stored: Sequence[Checkpoint]) -> Recipe:
        if self._merges and not any(map(is_adapter, stored)):
            paths = " or ".join(checkpoint.path for checkpoint in stored)
            raise BadRequest(f"--merge needs LoRA factors and an adapter_config.json, in {paths}")
        # A merged adapter has plain weights, so the other side must have them too.
        return (
            Recipe(merge, dequantize=True) if self._merges else Recipe(dequantize=self._dequantize)
        )

    def apply(
        self,
        recipe: Recipe,
        stored: Checkpoint,
        other: Checkpoint | None = None,
        base: Checkpoint | None = None,
    ) -> Checkpoint:
        """`base` stands in where the flags name none, and the `other` side where none is found."""

        def base_of(adapter: Checkpoint) -> Checkpoint | None:
            if recipe.merge == "change" and not bases.is_needed_for_change(adapter):
                return None
            found = self._chosen or base
            if found is None:
                found, remark = find_base(
                    adapter, [other] if other and not is_adapter(other) else []
                )
                self.warnings |= {f"{remark} --merge BASE names one."} if remark else set()
            return found and quantized.dequantized(found)

        return recipe.apply(stored, base_of)
