"""Joins event files into logs: one for each training, however often it was resumed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.scalars.event_files import EventFile, Points

#: Lightning logs -1 under this tag in every file, for the HParams tab.
_PLACEHOLDER = "hp_metric"
_PHASE = re.compile(r"(?<![a-z])(train|val|eval|test)(ing|id|idation|uation)?(?![a-z])", re.I)


class Rewind(NamedTuple):
    """A resume went back to step `first`, and abandoned what was logged up to step `last`."""

    first: float
    last: float
    time: float


@dataclass(eq=False)
class Curve:
    """One tag of one log. Its steps rise, unless it `starts_over`."""

    log: Log
    tag: str
    points: Points
    #: Its counter went back to its start while training went on, so the points are in time order.
    starts_over: bool = False
    rewinds: list[Rewind] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.points.steps)

    def overlaps(self, other: Curve) -> bool:
        """In time."""
        own, theirs = self.points.times, other.points.times
        return bool(own[0] <= theirs[-1] and theirs[0] <= own[-1])

    @property
    def is_by_keras_epoch(self) -> bool:
        return self.tag.startswith("epoch_") and self.log.is_by_keras


@dataclass(eq=False)
class Log:
    #: The folders of its files, named as TensorBoard names runs, oldest first.
    sources: list[str]
    curves: dict[str, Curve] = field(default_factory=dict)
    began: float = np.inf
    ended: float = -np.inf

    @property
    def source(self) -> str:
        return self.sources[-1]

    @property
    def phase(self) -> str:
        return phase_of(self.source)

    @property
    def is_by_keras(self) -> bool:
        return self.source.rpartition("/")[2] in ("train", "validation")


def join(files: Iterable[tuple[str, EventFile]]) -> list[Log]:
    """The logs that these (source, file) pairs make, oldest first."""
    pieces = [
        (min(points.times[0] for points in scalars.values()), source, scalars)
        for source, events in files
        if (scalars := {t: p for t, p in events.scalars.items() if t != _PLACEHOLDER})
    ]
    logs: list[Log] = []
    for began, source, scalars in sorted(pieces, key=lambda piece: piece[:2]):
        earlier = [log for log in logs if log.phase == phase_of(source) and log.ended <= began]
        # A resume most likely continues its own folder's log, and otherwise the latest.
        earlier.sort(key=lambda log: (source in log.sources, log.ended), reverse=True)
        log = next((log for log in earlier if _continues(log, scalars)), None)
        if log is None:
            logs.append(log := Log([], began=began))
        log.sources = [*(other for other in log.sources if other != source), source]
        _append(log, scalars)
    return logs


def phase_of(source: str) -> str:
    """Writers for training and for validation often use the same tags, in two folders."""
    word = _PHASE.search(source.rpartition("/")[2])
    return word[1].lower() if word else ""


def _continues(log: Log, scalars: dict[str, Points]) -> bool:
    """A file whose counters all begin where the log's did is another training."""
    shared = [log.curves[tag] for tag in scalars if tag in log.curves]
    # In Keras, only the epoch says whether a second fit() goes on from the first.
    telling = [curve for curve in shared if curve.is_by_keras_epoch] or shared
    return any(scalars[curve.tag].steps[0] > curve.points.steps[0] for curve in telling)


def _append(log: Log, scalars: dict[str, Points]) -> None:
    fresh = {tag: _one_curve(log, tag, points) for tag, points in scalars.items()}
    shared = [tag for tag in fresh if tag in log.curves]
    before = (
        log.curves[tag].points.take(log.curves[tag].points.steps < fresh[tag].points.steps[0])
        for tag in shared
    )
    # Training went on from this time or later. A tag that goes further back had its counter reset.
    resumed_from = max((points.times.max(initial=-np.inf) for points in before), default=-np.inf)
    abandoned_at = np.inf
    for tag in shared:
        old, new = log.curves[tag], fresh[tag]
        (steps, _, times), first = old.points, new.points.steps[0]
        if first > steps[-1] or old.starts_over:
            continue
        if len(new) == 1 and first > steps[0]:
            # One value at an earlier step is an evaluation after training, often of other weights.
            del fresh[tag]
        elif first <= steps[0] < steps[-1] and (log.is_by_keras or times[1] < resumed_from):
            old.starts_over = True
        elif first < steps[-1]:
            abandoned_at = min(abandoned_at, times[steps > first][0])

    began = min(points.times[0] for points in scalars.values())
    for tag, old in list(log.curves.items()):
        # Tags that the resumed training has not logged yet lose their abandoned points too.
        kept = old.points.times < abandoned_at
        if tag in fresh and not old.starts_over:
            kept &= old.points.steps < fresh[tag].points.steps[0]
        if not kept.all():
            lost = old.points.steps[~kept]
            old.rewinds.append(Rewind(lost[0], lost[-1], began))
            old.points = old.points.take(kept)
        if not (len(old) or tag in fresh):
            del log.curves[tag]
    for tag, new in fresh.items():
        if (curve := log.curves.setdefault(tag, new)) is not new:
            curve.points = curve.points.followed_by(new.points)
            curve.starts_over |= new.starts_over
            curve.rewinds += new.rewinds
    log.ended = max(points.times[-1] for points in scalars.values())


def _one_curve(log: Log, tag: str, points: Points) -> Curve:
    """Within one file, a step may be repeated, and a trainer may roll back to an earlier one."""
    steps = points.steps
    if (np.diff(steps) > 0).all():
        return Curve(log, tag, points)
    # Of a repeated step, the first value is the one from the moment that the step was reached.
    distinct = points.take(np.diff(steps, prepend=-np.inf) != 0)
    steps = distinct.steps
    if (steps[1:] <= steps[0]).any() or (len(steps) == 1 and steps[0] == 0):
        return Curve(log, tag, points, starts_over=True)
    backs = np.flatnonzero(np.diff(steps) < 0)
    rewinds = [Rewind(steps[at + 1], steps[at], distinct.times[at + 1]) for at in backs]
    least_later = np.minimum.accumulate(np.append(steps[1:], np.inf)[::-1])[::-1]
    return Curve(log, tag, distinct.take(steps < least_later), rewinds=rewinds)
