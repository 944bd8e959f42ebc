"""Steps and order within a run."""

import itertools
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
    arranged = [_series(members, stored) for members in by_series.values()]
    stepped = [c for series in arranged for c in series if c.step is not None]
    keys = {}
    for series in arranged:
        # Keys only grow along a series, so merging the series keeps the order of each.
        step, modified = -1, 0.0
        if all(checkpoint.step is None for checkpoint in series):
            # `final` comes after whatever was saved before it.
            step = max(
                (c.step or 0 for c in stepped if c.modified < series[0].modified), default=-1
            )
        for position, checkpoint in enumerate(series):
            step = max(step, -1 if checkpoint.step is None else checkpoint.step)
            modified = max(modified, checkpoint.modified)
            rank = series[0].source.rank if series[0].step is None else 0
            keys[checkpoint] = step, rank, modified, position, names.natural(checkpoint.name)
    return sorted(keys, key=keys.__getitem__)


def _series(members: list[Found], stored: Callable[[Source], Stored]) -> list[Checkpoint]:
    members = sorted(members, key=lambda f: (f.label.number or 0, names.natural(f.name)))
    told = [stored(found.source) for found in members]
    steps = [each.step for each in told]
    numbers = [None if found.label.is_time else found.label.number for found in members]
    numbers = [each.epoch if n is None else n for n, each in zip(numbers, told, strict=True)]
    # A counter that nobody advances says nothing, though two saves may well be of one step.
    known = [step for step in steps if step is not None]
    if len(set(known)) == 1 and len(known) > (2 if known[0] else 1):
        steps = [None] * len(members)
    if None not in numbers and _has_restarted(steps, members):
        steps = numbers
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


def _has_restarted(steps: list[int | None], members: list[Found]) -> bool:
    """Whether the stored steps fall back though time went on, as after compiling a model again."""
    dates = (found.source.modified_ns for found in members)
    known = [(step, date) for step, date in zip(steps, dates, strict=True) if step is not None]
    return any(b < a and later >= earlier for (a, earlier), (b, later) in itertools.pairwise(known))
