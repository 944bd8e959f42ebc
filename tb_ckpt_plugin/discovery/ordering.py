"""Steps and order within a run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tb_ckpt_plugin.core import names
from tb_ckpt_plugin.core.checkpoint import Checkpoint
from tb_ckpt_plugin.core.errors import CheckpointError
from tb_ckpt_plugin.core.source import Source
from tb_ckpt_plugin.discovery.placement import Found


class Stored(NamedTuple):
    """What a checkpoint says of itself."""

    step: int | None = None
    epoch: int | None = None


def stored_in(checkpoint: Checkpoint) -> Stored:
    try:
        return checkpoint.ask(lambda contents: Stored(contents.step, contents.epoch))
    except CheckpointError:
        return Stored()


def read_stored(source: Source) -> Stored:
    return stored_in(Checkpoint(source, source.path))


def arrange(run: Iterable[Found], stored: Callable[[Source], Stored]) -> list[Checkpoint]:
    """The checkpoints of one run, oldest first."""
    by_series: dict[str, list[Found]] = defaultdict(list)
    for found in run:
        by_series[found.label.series].append(found)
    placed = []
    for members in by_series.values():
        # Keys only grow along a series, so merging the series keeps the order of each.
        step, modified = -1, 0.0
        for position, checkpoint in enumerate(_series(members, stored)):
            step = max(step, -1 if checkpoint.step is None else checkpoint.step)
            modified = max(modified, checkpoint.modified)
            placed.append(
                (
                    (step, checkpoint.source.rank if len(members) == 1 else 0, modified, position),
                    checkpoint,
                )
            )
    placed.sort(key=lambda item: (item[0], names.natural(item[1].name)))
    return [checkpoint for _, checkpoint in placed]


def _series(members: list[Found], stored: Callable[[Source], Stored]) -> list[Checkpoint]:
    members = sorted(members, key=lambda f: (f.label.number or 0, names.natural(f.name)))
    told = [stored(found.source) for found in members]
    steps = [each.step for each in told]
    numbers = [None if found.label.is_time else found.label.number for found in members]
    if len(members) > 1 and not any(steps):
        steps = [None] * len(members)  # A counter that nobody advances says nothing.
    # Where names count something else, a save that cannot be read has no known step.
    if all(step in (None, number) for step, number in zip(steps, numbers, strict=True)):
        steps = numbers
    checkpoints = [
        Checkpoint(
            found.source,
            found.name,
            series=found.label.series,
            step=step,
            epoch=each.epoch if found.label.epoch is None else found.label.epoch,
        )
        for found, each, step in zip(members, told, steps, strict=True)
    ]
    # One without a step stays behind the save whose name comes before its own.
    keys, last = {}, -1
    for checkpoint in checkpoints:
        keys[checkpoint] = last = last if checkpoint.step is None else checkpoint.step
    return sorted(checkpoints, key=keys.__getitem__)
