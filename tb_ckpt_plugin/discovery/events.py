"""Which event files belong to a run of checkpoints. They seldom share a folder."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tb_ckpt_plugin.core import names

#: Best first. Keras logs `epoch_loss` by epoch, which is not the step that checkpoints store.
_LOSSES = ("loss", "train/loss", "train_loss", "batch_loss", "evaluation_loss_vs_iterations")


def scalars_for(
    run: str, runs: Sequence[str], logged: Mapping[str, Iterable[str]]
) -> list[tuple[str, str]]:
    """The (event run, tag) pairs of `logged` that go with `run`, the training loss first."""
    own = _parts(run)
    rivals = [_parts(other) for other in runs if other != run]
    closeness = {}
    for source in logged:
        parts = _parts(source)
        score = _closeness(own, parts)
        is_related = score > (0, 0) or not own or not rivals
        if is_related and all(score >= _closeness(rival, parts) for rival in rivals):
            closeness[source] = score

    def rank(choice: tuple[str, str]) -> tuple[object, ...]:
        source, tag = choice
        below = "/".join(_parts(source)[closeness[source][0] :])
        return (
            [-count for count in closeness[source]],
            _LOSSES.index(tag) if tag in _LOSSES else len(_LOSSES) + ("loss" not in tag.lower()),
            re.search("eval|val|test", f"{below}/{tag}") is not None,
            names.natural(f"{source} {tag}"),
        )

    return sorted(((source, tag) for source in closeness for tag in logged[source]), key=rank)


def _parts(run: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", run) if part != "."]


def _closeness(run: list[str], source: list[str]) -> tuple[int, int]:
    """Folders in common from the top, then names in common below, as in logs/a and ckpts/a."""
    shared = 0
    while shared < min(len(run), len(source)) and run[shared] == source[shared]:
        shared += 1
    return shared, len(set(run[shared:]) & set(source[shared:]))
