"""Finds one checkpoint's variable in another run."""

from collections.abc import Sequence
from contextlib import suppress

from tb_ckpt_plugin.analysis.compare.pairing import Pair, Rules, pair_up
from tb_ckpt_plugin.analysis.compare.views import Transpose, View
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint


def counterpart(
    home: Checkpoint, name: str, series: Sequence[Checkpoint]
) -> tuple[str, View] | None:
    """The name and the part of the variable in `series` that is `name` of `home`, if any is."""
    for checkpoint in reversed(series):
        with suppress(CheckpointError):
            pairs = pair_up(home, checkpoint.unread(), Rules(), None)
            pair = next((pair for pair in pairs if pair.name_a == name), None)
            if pair and pair.b and pair.fits and (pair.b.name == name or _are_related(pairs)):
                # Statistics depend on which values are taken, and not on their order.
                taken = (o for o in pair.view_b.operations if not isinstance(o, Transpose))
                return pair.b.name, View(tuple(taken))
            if not checkpoint.unread().problem():
                break
    return None


def _are_related(pairs: Sequence[Pair]) -> bool:
    """Any two models may both have some `dense/kernel`, so most of the smaller one must pair."""
    weights = [p for p in pairs if any(side and side.role == "weight" for side in (p.a, p.b))]
    fewest = min(sum(p.a is not None for p in weights), sum(p.b is not None for p in weights))
    return 2 * sum(pair.fits for pair in weights) > fewest
