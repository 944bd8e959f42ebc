"""Which event files belong to a run of checkpoints. They seldom share a folder."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tb_ckpt_plugin.discovery.labels import read_label
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint

#: Best first. Keras logs `epoch_loss` by epoch, which is not the step that checkpoints store.
_LOSSES = ("loss", "train/loss", "train_loss", "batch_loss", "evaluation_loss_vs_iterations")

#: A folder of logs that is not named after some other experiment.
_LOG_FOLDER = re.compile(
    r"(train|eval|val|test|fit|event|summar|scalar|tensorboard|tb|run)[a-z]*|eval_.*|\w*logs?(dir)?"
    r"|version_\d+|[\d_:.T-]{8,}"
)


def scalars_for(
    run: str, runs: Sequence[str], logged: Mapping[str, Iterable[str]]
) -> list[tuple[str, str]]:
    """The (event run, tag) pairs of `logged` that go with `run`, the likeliest loss first."""
    own = _parts(run)
    rivals = [_parts(other) for other in runs if other != run]
    closeness = {}
    for source in logged:
        parts = _parts(source)
        score = _closeness(own, parts)
        below = parts[score[0] :]
        is_related = score[0] == len(own) or score[1] or all(map(_LOG_FOLDER.fullmatch, below))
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


def steps_per_epoch(checkpoints: Sequence[Checkpoint], epochs: int) -> int | None:
    """If the checkpoints are numbered by a run's `epochs`, how many steps each of those has."""
    numbered = [(read_label(c.name).number, c.step) for c in checkpoints]
    known = [(number, step) for number, step in numbered if number and step]
    if not known or abs(max(known)[0] - epochs) > 1:
        return None
    ratio = known[0][1] // known[0][0]
    return ratio if all(step == number * ratio for number, step in known) else None


def _parts(run: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", run) if part != "."]


def _closeness(run: list[str], source: list[str]) -> tuple[int, int]:
    """Folders in common from the top, then names in common below, as in logs/a and ckpts/a."""
    shared = 0
    while shared < min(len(run), len(source)) and run[shared] == source[shared]:
        shared += 1
    return shared, len(set(run[shared:]) & set(source[shared:]))
