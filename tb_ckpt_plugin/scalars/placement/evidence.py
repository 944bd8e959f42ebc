"""The signs that speak for a hypothesis about how saves and a scalar count."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scalars.event_files import Floats
from tb_ckpt_plugin.scalars.logs import Curve
from tb_ckpt_plugin.scalars.placement import dates
from tb_ckpt_plugin.scalars.placement.clocks import Clock, interval
from tb_ckpt_plugin.scalars.placement.formula import Formula
from tb_ckpt_plugin.scalars.saves import SaveCounters

#: Pauses count if they are this unlikely by chance, since many hypotheses are tried on them.
_CHANCE = 2e-3
_LONGER = 1.3


@dataclass
class Counter:
    """One way of counting the saves of a series, and the clock to be matched with it."""

    #: In a formula.
    name: str
    #: "step", "epoch", or "number" where nothing says what it counts.
    unit: str
    saves: Sequence[SaveCounters]
    #: For each save, rising.
    counts: Floats
    clock: Clock
    #: The log's other clocks.
    others: Sequence[Clock]

    @cached_property
    def gap(self) -> float:
        """The longest stretch without a save."""
        return float(np.diff(self.counts).max() if len(self.counts) > 1 else self.counts[0] + 1)

    @cached_property
    def is_regular(self) -> bool:
        return len(self.counts) >= 3 and len(set(np.diff(self.counts))) == 1

    @cached_property
    def faster(self) -> list[tuple[Clock, range]]:
        """The clocks that tick several times in each of this one's units, and how often."""
        return [(other, each) for other in self.others if (each := other.units_in(self.clock))]

    @cached_property
    def slower(self) -> list[tuple[Clock, range]]:
        return [(other, each) for other in self.others if (each := self.clock.units_in(other))]

    @cached_property
    def pauses(self) -> Floats:
        """For each point but the last, the wait after it against the waits on either side."""
        waits = np.maximum(np.diff(self.clock.densest.points.times), 1e-9)
        around = np.concatenate([[np.inf], waits, waits[-2:-1] if len(waits) > 1 else [np.inf]])
        return np.asarray(2 * waits / (around[:-2] + around[2:]))

    @cached_property
    def rarity(self) -> Floats:
        """For each pause, the share of all pauses that are at least as long."""
        return 1 - np.searchsorted(np.sort(self.pauses), self.pauses) / max(len(self.pauses), 1)

    @cached_property
    def dated(self) -> tuple[Floats, Floats] | None:
        times, known = self.clock.densest.points.times, dates.of(self.saves)
        is_usable = dates.are_kept(known, times[0], times[-1])
        return dates.points_at(times, known) if is_usable else None

    @cached_property
    def figures(self) -> list[list[str]]:
        return [re.findall(r"\d+\.\d+", save.name) for save in self.saves]


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """At a save, `(count + start) * times / over` of the clock's units were done."""

    counter: Counter
    #: 1 if the saves count from 0.
    start: int
    times: int = 1
    over: int = 1

    @cached_property
    def done(self) -> Floats:
        return (self.counter.counts + self.start) * self.times / self.over

    @property
    def is_scaled(self) -> bool:
        return self.times != self.over

    def formula(self, curve: Curve) -> Formula:
        offset = self.start * self.times + self.counter.clock.origin(curve) - 1
        return Formula(self.counter.name, self.times, self.over, offset)

    def positions(self, curve: Curve) -> Floats:
        """Of the last point at or before each save, or -1."""
        done = self.counter.clock.done_at(curve)
        return np.asarray(np.searchsorted(done, self.done, "right") - 1, float)


class Sign(NamedTuple):
    weight: int
    #: Empty for a sign that only breaks ties, and is no reason by itself.
    words: str = ""


def _stops_soon(clock: Clock, done: Floats, gap: float) -> bool:
    """Whether the log ends before another save was due."""
    return bool(clock.end <= done[-1] + gap)


def _hit(clock: Clock, curve: Curve, done: Floats) -> Floats | None:
    """The values of `curve` at the saves within it, if it has a point at each of them."""
    logged = clock.done_at(curve)
    due = done[(done > 0) & (done <= logged[-1])]
    at = np.searchsorted(logged, due)
    is_hit = 2 * len(due) > len(done) and (logged[at] == due).all()
    return curve.points.values[at] if is_hit else None


def _record_setter(clock: Clock, done: Floats) -> tuple[Curve | None, bool]:
    """A tag whose new bests, and no other points, are the saves, as with `save_best_only`, and
    whether that is beyond chance: the last few of regular saves may happen to be new bests."""
    found = None
    for curve in clock.curves if len(done) > 1 else ():
        if way := tags.direction(curve.tag):
            logged, values = clock.done_at(curve), curve.points.values * (1, -1)[way == "higher"]
            is_best = values < np.fmin.accumulate(np.append(np.inf, values))[:-1]
            since = logged >= done[0]
            passed_over = (~is_best[since]).sum()
            if passed_over and np.array_equal(logged[is_best & since], done):
                if np.ptp(np.diff(done)) > 0 or (since.all() and passed_over > 1):
                    return curve, True
                found = curve
    return found, False


def _by_epoch(curve: Curve) -> bool:
    return tags.is_validation(curve) or "epoch" in curve.tag.lower()


def _same_unit(guess: Hypothesis, curve: Curve) -> Sign | None:
    counter = guess.counter
    if guess.is_scaled:
        return None
    if counter.unit == "step" or _stops_soon(counter.clock, guess.done, counter.gap + 1):
        return Sign(3, "the log's steps span the saves'")
    outruns = any((save.stored_step or 0) > counter.clock.end + 1 for save in counter.saves)
    is_slow = outruns or counter.faster or all(map(_by_epoch, counter.clock.curves))
    if counter.unit == "epoch" and is_slow and interval(counter.clock.densest) == 1:
        return Sign(3, "it was logged once an epoch")
    return None


def _same_number(guess: Hypothesis, curve: Curve) -> Sign | None:
    # People often log epochs from 0 and name them from 1, but seldom do so with steps.
    is_usual = guess.counter.unit == "step" or not guess.start or guess.counter.gap >= 10
    return Sign(1) if is_usual and guess.formula(curve) == Formula(guess.counter.name) else None


def _start(guess: Hypothesis, curve: Curve) -> Sign | None:
    """Whether the saves count from 0 or from 1."""
    counter, counts = guess.counter, guess.counter.counts
    pairs = [(s.stored_step, s.counter("epoch"), s.number) for s in counter.saves if s.stored_step]
    steps, epochs, numbers = np.array(pairs, float).reshape(-1, 3).T
    for other in (epochs, numbers) if len(set(steps)) > 1 else ():
        for start in (0, 1):
            # A stored step in proportion to another counter is a count of finished updates.
            each = (other + start) / steps
            if np.ptp(each) < 1e-12 and not np.array_equal(steps, other):
                if counter.unit == "step":
                    return Sign(2) if guess.start == 0 else None
                if np.isin(other, counts).all():
                    return Sign(2) if guess.start == start else None
    if len(counts) > 1 and counter.gap > 1 and ((counts + 1) % counter.gap == 0).all():
        return Sign(2 if counter.gap > 2 else 1) if guess.start == 1 else None
    is_first = counts[0] + guess.start == 1 and counter.unit != "step"
    return Sign(1) if is_first and (counts[0] == 0 or 2 in counts) else None


def _ends(guess: Hypothesis, curve: Curve) -> Sign | None:
    counter, clock = guess.counter, guess.counter.clock
    past, every = guess.done[-1] - clock.end, interval(clock.densest)
    # Saves that skip epochs may as well count from 1, and have stopped an epoch early.
    is_sure = counter.gap == 1 or not guess.start or counter.counts[0] == 0
    if guess.is_scaled:
        is_sharp = guess.times >= 5 * every or (past == 0 and guess.times % every == 0)
        fits = 0 <= past < every and (every == 1 or is_sharp) and counter.is_regular
        if fits and not _is_orderly(guess):
            return Sign(2) if is_sure or (counter.counts[0] + 1) % counter.gap == 0 else None
    elif counter.unit == "step" or counter.gap >= 10:
        fits = 0 <= past < every and (past == 0 or not guess.start)
    else:
        fits = past == 0 and is_sure
    # Saves whose steps are a fraction of the log's may just as well have stopped early.
    weight = 4 if guess.is_scaled and counter.unit == "step" else 3
    return Sign(weight, "the log ends with the last save") if fits else None


def _overshoots(guess: Hypothesis, curve: Curve) -> Sign | None:
    """A log may lag behind its saves, but seldom by a whole epoch of its steps."""
    return Sign(-2) if 1 < guess.times <= guess.done[-1] - guess.counter.clock.end else None


def _is_orderly(guess: Hypothesis) -> bool:
    """Some scale fits any log's end, so the saves must be evenly spaced from the log's start."""
    counter = guess.counter
    first, last = (counter.counts[[0, -1]] + guess.start) / counter.gap
    # Where early saves were deleted, a small count divides the log by chance too often.
    is_complete = counter.counts[0] == 0 or first == 1 or (first % 1 == 0 and last >= 8)
    return bool(is_complete and (guess.done % 1 == 0).all())


def _pauses(guess: Hypothesis, curve: Curve) -> Sign | None:
    """Saving takes time, which shows between the wall times of two points."""
    counter, logged = guess.counter, guess.counter.clock.done

    def points(done: Floats) -> NDArray[np.intp]:
        at = np.searchsorted(logged, done, "right") - 1
        return np.unique(at[(at >= 0) & (at < len(counter.pauses))])

    saved = points(guess.done)
    if counter.is_regular and guess.done[-1] >= logged[-1]:
        # No pause shows after the log's end. That of a save since deleted may stand in for it.
        saved = points(np.append(guess.done, 2 * guess.done[0] - guess.done[1]))
    rarity = np.sort(counter.rarity[saved])
    # One pause may have suggested the scale, and so is no evidence for it.
    chance = rarity[guess.is_scaled :].prod()
    if len(saved) < 2 or chance > _CHANCE or np.quantile(rarity, 0.8) > 0.15:
        return None
    # Printing or loading data pauses regularly too: after the last save, or between two as well.
    stride = int(np.gcd.reduce(np.diff(guess.done).astype(int)))
    pause = np.median(counter.pauses[saved])
    for beat in [
        stride // part for part in (1, 2, 3, 5, 7) if stride % part == 0 and stride > part
    ]:
        others = np.setdiff1d(points(np.arange(guess.done[0], logged[-1], beat)), saved)
        if len(others) and pause < _LONGER * np.median(counter.pauses[others]):
            return None
    return Sign(5, "logging pauses at each save") if pause > _LONGER else None


def _pauses_here(guess: Hypothesis, curve: Curve) -> Sign | None:
    """Between neighbouring points, fainter evidence decides than between scales."""
    counter = guess.counter
    at = guess.positions(counter.clock.densest).astype(int)
    at = at[(at > 0) & (at < len(counter.pauses))]
    if len(at) and np.diff(at, prepend=0).min() > 2 and np.median(counter.pauses[at]) > 1.5:
        return Sign(2) if (counter.pauses[at] > 1).mean() >= 0.75 else None
    return None


def _lands(guess: Hypothesis, curve: Curve) -> Sign | None:
    counter, clock = guess.counter, guess.counter.clock
    for sparse in clock.curves:
        every = interval(sparse)
        if every == 1 or _hit(clock, sparse, guess.done) is None:
            continue
        if not guess.is_scaled:
            return Sign(2, f"{sparse.tag} was logged at each save")
        is_due = _stops_soon(clock, guess.done, counter.gap * guess.times)
        if every == guess.times and counter.unit != "step" and _by_epoch(sparse) and is_due:
            return Sign(3, f"{sparse.tag} was logged at each save")
    return None


def _records(guess: Hypothesis, curve: Curve) -> Sign | None:
    best, is_telling = _record_setter(guess.counter.clock, guess.done)
    weight = 5 if is_telling else 2
    return Sign(weight, f"each save is a new best of {best.tag}") if best else None


def _other_clock(guess: Hypothesis, curve: Curve) -> Sign | None:
    """Another tag counts as the saves do, and wall times say how its units relate to these."""
    counter = guess.counter
    counts = counter.counts + guess.start
    for clock, each in counter.slower if guess.times > 1 else counter.faster:
        if max(guess.times, guess.over) not in each or counts[-1] > clock.end + counter.gap:
            continue
        words = f"so say the times of {clock.densest.tag}"
        if guess.over > 1:
            return Sign(6 if counts[-1] > counter.clock.end + 1 else 4, words)
        best, is_telling = _record_setter(clock, counts)
        if best:
            return Sign(9 if is_telling else 8, words)
        if counter.unit == "epoch" or _stops_soon(clock, counts, counter.gap):
            return Sign(6, words)
    return None


def _named_values(guess: Hypothesis, curve: Curve) -> Sign | None:
    figures, clock = guess.counter.figures, guess.counter.clock
    for other in clock.curves if len({*map(tuple, figures)}) > 1 and all(figures) else ():
        values = _hit(clock, other, guess.done)
        if values is not None and all(
            any(f"{value:.{len(text.partition('.')[2])}f}" == text for text in texts)
            for value, texts in zip(values, figures, strict=False)
        ):
            return Sign(6, f"the names hold the values of {other.tag}")
    return None


def _dates(guess: Hypothesis, curve: Curve) -> Sign | None:
    if guess.counter.dated is None:
        return None
    (first, last), at = guess.counter.dated, guess.positions(guess.counter.clock.densest)
    if not ((first <= at) & (at <= last)).all():
        return None
    # An epoch may be logged after its save, but a batch is not.
    is_by_batch = guess.times > 1 or guess.counter.unit == "step" or guess.counter.gap >= 10
    times, known = guess.counter.clock.densest.points.times, dates.of(guess.counter.saves)
    is_after = (times[np.maximum(at, 0).astype(int)] <= known + dates.precision(known))[at >= 0]
    return Sign(7 if is_by_batch and is_after.all() else 5, "the files' dates agree")


SIGNS: tuple[Callable[[Hypothesis, Curve], Sign | None], ...] = (
    *(_named_values, _records, _other_clock, _pauses, _dates, _ends, _lands),
    *(_same_unit, _pauses_here, _start, _same_number, _overshoots),
)
