"""Steps and order within a run."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles

#: A copy dates files in any order, so only a greater difference shows which was saved first.
_COPYING_NS = 5 * 10**9


class StoredStep(NamedTuple):
    """The step and epoch that are stored inside a checkpoint."""

    step: int | None = None
    epoch: int | None = None
    is_unreadable: bool = False


def stored_in(checkpoint: Checkpoint) -> StoredStep:
    try:
        return checkpoint.ask(lambda contents: StoredStep(contents.step, contents.epoch))
    except CheckpointError:
        return StoredStep(is_unreadable=True)


def read_stored(source: CheckpointFiles) -> StoredStep:
    return stored_in(Checkpoint(source, source.path))


def arrange(
    run: Iterable[LocatedCheckpoint], stored: Callable[[CheckpointFiles], StoredStep]
) -> list[Checkpoint]:
    """The checkpoints of one run, oldest first."""
    by_series: dict[str, list[LocatedCheckpoint]] = defaultdict(list)
    for found in run:
        by_series[found.label.series].append(found)
    arranged = [Series(members.copy, stored).checkpoints() for members in by_series.values()]
    stepped = sorted((c.modified, c.step) for s in arranged for c in s if c.step is not None)
    reached = [*itertools.accumulate((step for _, step in stepped), max, initial=-1)]
    keys = {}
    for series in arranged:
        # Keys only grow along a series, so merging the series keeps the order of each.
        step, modified = -1, 0.0
        if all(checkpoint.step is None for checkpoint in series):
            # `final` comes after whatever was saved before it.
            step = reached[bisect.bisect_left(stepped, (series[0].modified,))]
        # Among the parts of one step the model sorts last, so opening the folder gives the model.
        part = re.search("optim(?!al|um)", series[0].name) is None, -series[0].name.count("/")
        for position, checkpoint in enumerate(series):
            step = max(step, -1 if checkpoint.step is None else checkpoint.step)
            modified = max(modified, checkpoint.modified)
            rank = series[0].source.rank if series[0].step is None else 0
            keys[checkpoint] = step, part, rank, modified, position, names.natural(checkpoint.name)
    return sorted(keys, key=keys.__getitem__)


class Series:
    """Decides whether a save's step is the one that it stores, or the number in its name.

    That takes the other saves of the series. They are listed and read lazily, so that opening one
    of a thousand stays quick.
    """

    def __init__(
        self,
        members: Callable[[], Iterable[LocatedCheckpoint]],
        stored: Callable[[CheckpointFiles], StoredStep],
    ) -> None:
        self._list_members, self._read = members, stored
        self._cache: dict[str, StoredStep] = {}

    def checkpoints(self) -> list[Checkpoint]:
        """All of them, oldest first."""
        # A save without a step sorts right after the one whose name precedes its own.
        keys, last = {}, -1
        for found in self._members:
            step, epoch = self.step(found), self.epoch(found)
            checkpoint = Checkpoint(
                found.source, found.name, series=found.label.series, step=step, epoch=epoch
            )
            keys[checkpoint] = last = last if step is None else step
        return sorted(keys, key=keys.__getitem__)

    def step(self, found: LocatedCheckpoint) -> int | None:
        step, number = self._stored(found).step, self._number(found)
        if step == number or (number is not None and not self._stores_steps):
            return number
        # If the names count something else, a save that stores no step has none.
        if step is None and self._names_are_steps:
            return number
        return step if self._counter_advances else number

    def epoch(self, found: LocatedCheckpoint) -> int | None:
        return self._stored(found).epoch if found.label.epoch is None else found.label.epoch

    def _stored(self, found: LocatedCheckpoint) -> StoredStep:
        if found.source.path not in self._cache:
            self._cache[found.source.path] = self._read(found.source)
        return self._cache[found.source.path]

    def _number(self, found: LocatedCheckpoint) -> int | None:
        number = None if found.label.is_time else found.label.number
        return self._stored(found).epoch if number is None else number

    @cached_property
    def _members(self) -> list[LocatedCheckpoint]:
        members = self._list_members()
        return sorted(members, key=lambda f: (f.label.number or 0, names.natural(f.name)))

    def _steps(self, members: list[LocatedCheckpoint]) -> list[tuple[LocatedCheckpoint, int]]:
        return [(f, step) for f in members if (step := self._stored(f).step) is not None]

    @cached_property
    def _stores_steps(self) -> bool:
        """Judged from the second save, as the first may be from before training."""
        stored = map(self._stored, self._members[1:] + self._members[:1])
        readable = (each for each in stored if not each.is_unreadable)
        return next(readable, StoredStep()).step is not None

    @cached_property
    def _outer_saves(self) -> list[tuple[LocatedCheckpoint, int]]:
        return self._steps(self._members[:2] + self._members[2:][-2:])

    @cached_property
    def _names_are_steps(self) -> bool:
        return all(step == self._number(found) for found, step in self._outer_saves)

    @cached_property
    def _counter_advances(self) -> bool:
        if _are_linear([(found.label.number or 0, step) for found, step in self._outer_saves]):
            return self._outer_saves[0][1] < self._outer_saves[-1][1]
        known = self._steps(self._members)
        # A counter that never changes is unused, although two saves may share a step.
        if len({step for _, step in known}) == 1 and len(known) > (2 if known[0][1] else 1):
            return False
        return None in map(self._number, self._members) or not _has_restarted(known)


def _are_linear(saves: list[tuple[int, int]]) -> bool:
    """Whether these (number, step) pairs lie on one line, which rules out a restart."""
    if len({number for number, _ in saves}) < 3:
        return False
    (first, start), (last, end) = saves[0], saves[-1]
    return end >= start and all(
        (step - start) * (last - first) == (end - start) * (number - first)
        for number, step in saves
    )


def _has_restarted(known: list[tuple[LocatedCheckpoint, int]]) -> bool:
    """Whether the stored steps fall back though time went on, as after compiling a model again."""
    return any(
        b < a and later.source.modified_ns > earlier.source.modified_ns - _COPYING_NS
        for (earlier, a), (later, b) in itertools.pairwise(known)
    )
