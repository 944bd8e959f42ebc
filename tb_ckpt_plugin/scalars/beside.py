"""A scalar beside the saves of one run: which curve, each save's value, and the best save."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scalars.event_files import Floats
from tb_ckpt_plugin.scalars.logs import Curve, Log
from tb_ckpt_plugin.scalars.placement import dates
from tb_ckpt_plugin.scalars.placement.clocks import interval
from tb_ckpt_plugin.scalars.placement.formula import Formula, Placement
from tb_ckpt_plugin.scalars.placement.place import place
from tb_ckpt_plugin.scalars.saves import SaveCounters, Value


@dataclass
class PlacedScalar:
    curve: Curve
    saves: Sequence[SaveCounters]
    placement: Placement
    #: When the next training began that logged the same tag, and may have replaced the saves.
    until: float = np.inf

    @cached_property
    def _axis(self) -> Floats:
        """What targets are measured in: the steps, or the positions if the steps start over."""
        steps = self.curve.points.steps
        return np.arange(len(steps), dtype=float) if self.curve.starts_over else steps

    @cached_property
    def values(self) -> dict[str, Value]:
        """By save's name: the point logged at the save, or else the last one before it."""
        targets, (steps, values, _) = self.placement.targets, self.curve.points
        # A log may lag behind its newest save, but says nothing about the saves after that.
        beyond = [target for target in targets.values() if target > self._axis[-1]]
        reach = max(min(beyond, default=0), self._axis[-1] + interval(self.curve))
        found = {}
        for save in self.saves:
            target = targets.get(save.name, -np.inf)
            at = int(np.searchsorted(self._axis, target, "right")) - 1
            if at >= 0 and target <= reach and not self._is_abandoned(save, target):
                found[save.name] = Value(float(values[at]), int(steps[at]), target - self._axis[at])
        return found

    @cached_property
    def _has_dates(self) -> bool:
        log = self.curve.log
        return dates.are_kept(dates.of(self.saves), log.began, log.ended)

    def _is_abandoned(self, save: SaveCounters, target: float) -> bool:
        """Whether the save is another training's, or left from a stretch that was done again."""
        is_earlier = save.checkpoint.modified < self.curve.log.began - 1 and target > 0
        if self._has_dates and (is_earlier or save.checkpoint.modified > self.until):
            return True
        stem, dot, suffix = save.name.rpartition(".")
        for first, last, time in self.curve.rewinds:
            if not first <= target < last + interval(self.curve):
                continue
            if self._has_dates:
                if save.checkpoint.modified < time - dates.precision(dates.of([save])):
                    return True
            # Lightning keeps both saves of a step, and calls the later one `-v1`.
            elif target >= self._axis[-1] + interval(self.curve) or any(
                other.name == f"{stem}-v1{dot}{suffix}" for other in self.saves
            ):
                return True
        return False

    @cached_property
    def best(self) -> SaveCounters | None:
        """The whole save with the best finite value. Of equals, the one that it was logged at."""
        sign = {"lower": 1, "higher": -1}.get(tags.direction(self.curve.tag) or "")
        rated = [
            (save, value)
            for save in self.saves
            if save.is_whole and (value := self.values.get(save.name)) and np.isfinite(value.value)
        ]
        if sign is None or not rated:
            return None

        def rank(pair: tuple[SaveCounters, Value]) -> tuple[object, ...]:
            save, value = pair
            is_state = re.search("optim(?!al|um)|sched", save.name) is not None
            return is_state, sign * value.value, value.lag, save.number is None

        return min(rated, key=rank)[0]

    def on_axis(self, series: str | None = None) -> tuple[Floats, Floats]:
        """The whole curve against the steps that a series is listed by; by default the longest."""
        by_series: dict[str, dict[float, int]] = {}
        for save in self.saves:
            target, step = self.placement.targets.get(save.name), save.checkpoint.step
            if target is not None and step is not None:
                by_series.setdefault(save.checkpoint.series, {})[target] = step
        longest = max(by_series.values(), key=len, default={})
        pairs = sorted((longest if series is None else by_series.get(series, {})).items())
        if not pairs or any(b[1] < a[1] for a, b in itertools.pairwise(pairs)):
            return np.empty(0), np.empty(0)
        if len(pairs) == 1:
            ((target, step),) = pairs
            is_shifted = abs(target - step) <= 1 or step == 0
            origin = min(self._axis[0] - 1, target - 1, 0)
            pairs.insert(0, (target - 1, step - 1) if is_shifted else (origin, 0))
        targets, steps = np.array(pairs, float).T
        # Between saves the axis is linear, and it goes on so before the first and after the last.
        span = np.clip(np.searchsorted(targets, self._axis) - 1, 0, len(targets) - 2)
        run = (self._axis - targets[span]) * np.diff(steps)[span] / np.diff(targets)[span]
        return steps[span] + run, self.curve.points.values


def put_beside(
    rivals: Sequence[Curve],
    logs: Sequence[Log],
    saves: Sequence[SaveCounters],
    formula: Formula | None = None,
    other_runs: Sequence[str] = (),
) -> PlacedScalar:
    """Places one of `rivals`, which are one tag in several trainings, oldest first.

    `other_runs` may have written the logs just as well as this one.
    """

    def placed(curve: Curve) -> PlacedScalar:
        own, log = _saves_of(curve, logs, saves), curve.log
        alike = (other for other in logs if other.phase == log.phase and curve.tag in other.curves)
        until = min((other.began for other in alike if other.began > log.ended), default=np.inf)
        return PlacedScalar(curve, own, place(curve, _beside(curve, logs), own, formula), until)

    known = dates.of(saves)
    dated = [c for c in rivals if dates.are_kept(known, c.log.began, c.log.ended)]
    if other_runs and not dated:
        reason = f"its event files may just as well be those of {other_runs[0]}"
        return PlacedScalar(rivals[-1], saves, Placement({}, reason))
    tried: list[PlacedScalar] = []
    for curve in reversed(dated or rivals):
        earlier = placed(curve)
        tried = [*(_counted_like(earlier, later) for later in tried), earlier]
        latest = next(filter(_reaches_saves, tried), earlier)
        if _reaches_saves(earlier) and _compete(earlier, latest):
            sources = f"{earlier.curve.log.source} and in {latest.curve.log.source}"
            reason = f"separate trainings logged it, in {sources}; choose one"
            return PlacedScalar(latest.curve, saves, Placement({}, reason))
    return next(filter(_reaches_saves, tried), tried[0])


def _counted_like(earlier: PlacedScalar, later: PlacedScalar) -> PlacedScalar:
    """A second training that has replaced only the first few saves is too short to be placed
    among all of them. It counts as the first training did."""
    curve = later.curve
    end = curve.points.steps[-1]
    is_shorter = len(curve) > 1 and not curve.starts_over and end < earlier.curve.points.steps[-1]
    if not (is_shorter and _reaches_saves(earlier)) or _reaches_saves(later):
        return later
    targets = {name: at for name, at in earlier.placement.targets.items() if at <= end}
    return replace(later, placement=Placement(targets, "as in the longer training before it"))


def _compete(earlier: PlacedScalar, later: PlacedScalar) -> bool:
    """Whether either may have made the saves. In one folder the later one has replaced them, and
    so it has if the dates divide one series between the two."""
    if earlier.curve.log.source == later.curve.log.source:
        return False
    old, new = (
        {save.checkpoint.series for save in each.saves if save.name in each.values}
        for each in (earlier, later)
    )
    return not (old <= new and earlier.values.keys().isdisjoint(later.values))


def _saves_of(
    curve: Curve, logs: Sequence[Log], saves: Sequence[SaveCounters]
) -> Sequence[SaveCounters]:
    """Without those of another stage, as `finetune_3.pt` is for the tag `pretrain/loss`."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[a-z]+(?:_?\d+)?", text.lower()))

    by_word = defaultdict(set)
    for series in {save.checkpoint.series for save in saves}:
        for word in words(series):
            by_word[word].add(series)

    def named_by(other: Curve) -> set[str]:
        found = (by_word[word] for word in words(f"{other.log.source} {other.tag}"))
        return {name for series in found if len(series) == 1 for name in series}

    own = named_by(curve)
    apart = (c for log in logs for c in log.curves.values() if own and not c.overlaps(curve))
    foreign = {series for other in apart if len(other) > 1 for series in named_by(other)} - own
    return [save for save in saves if save.checkpoint.series not in foreign]


def _reaches_saves(placed: PlacedScalar) -> bool:
    """A false start, or an evaluation on its own, has no point near any save."""
    curve = placed.curve
    return any(value.lag < interval(curve) for value in placed.values.values())


def _beside(curve: Curve, logs: Sequence[Log]) -> list[Curve]:
    """The curves of the same training: its log's, and those of writers that ran alongside."""
    own = curve.log

    def overlap(log: Log) -> float:
        return min(log.ended, own.ended) - max(log.began, own.began)

    alongside = {log.source: log for log in sorted(logs, key=overlap) if overlap(log) > -1}
    alongside = {
        s: log for s, log in alongside.items() if overlap(log) > 0 or log.phase != own.phase
    }
    return [
        other for log in (alongside | {own.source: own}).values() for other in log.curves.values()
    ]


def thinned(steps: Floats, values: Floats, most: int) -> tuple[Floats, Floats]:
    """At most `most` points, with each stretch's ends, extremes and first NaN or Inf."""
    if len(steps) <= most:
        return steps, values
    if not most:
        return steps[:0], values[:0]
    kept: set[int] = set()
    for positions in np.array_split(np.arange(len(steps)), most // 5):
        part = values[positions]
        is_finite = np.isfinite(part)
        low, high = np.where(is_finite, part, np.inf), np.where(is_finite, part, -np.inf)
        kept.update(positions[np.array([0, -1, low.argmin(), high.argmax(), is_finite.argmin()])])
    order = sorted(kept)
    return steps[order], values[order]
