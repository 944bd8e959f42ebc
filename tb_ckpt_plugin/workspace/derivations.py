"""Derived checkpoints for a server's clients, whose bases are listed or in the Hub's cache."""

from tb_ckpt_plugin.derived import bases, quantized
from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.workspace.catalog import Catalog, Run


def derived(catalog: Catalog, checkpoint: Checkpoint, recipe: Recipe) -> Checkpoint:
    """With its variables listed, and kept open for the next request."""
    return catalog.kept(_apply(catalog, checkpoint, recipe))


def derived_run(catalog: Catalog, run: Run, recipe: Recipe) -> Run:
    return run._replace(checkpoints=[_apply(catalog, c, recipe) for c in run.checkpoints])


def _apply(catalog: Catalog, checkpoint: Checkpoint, recipe: Recipe) -> Checkpoint:
    def base_of(adapter: Checkpoint) -> Checkpoint | None:
        if recipe.merge == "change" and not bases.is_needed_for_change(adapter):
            return None
        base = catalog.checkpoint(*recipe.base) if recipe.base else bases.in_hub_cache(adapter)
        return base and catalog.kept(quantized.dequantized(base))

    return recipe.apply(checkpoint, base_of)
