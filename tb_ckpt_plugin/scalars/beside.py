"""A scalar beside the saves of one run: which curve, each save's value, and the best save."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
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
        """Whether the save is left from a stretch of training that was done again."""
        if self._has_dates and save.checkpoint.modified < self.curve.log.began - 1 and target > 0:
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
        return PlacedScalar(curve, saves, place(curve, _beside(curve, logs), saves, formula))

    known = dates.of(saves)
    dated = [c for c in rivals if dates.are_kept(known, c.log.began, c.log.ended)]
    if other_runs and not dated:
        reason = f"its event files may just as well be those of {other_runs[0]}"
        return PlacedScalar(rivals[-1], saves, Placement({}, reason))
    tried: list[PlacedScalar] = []
    for curve in reversed(dated or rivals):
        tried.append(placed(curve))
        fitting = [each for each in tried if _reaches_saves(each)]
        # A later training in the same folder has replaced the saves of an earlier one.
        if len({each.curve.log.source for each in fitting}) > 1:
            sources = " and in ".join(each.curve.log.source for each in (fitting[-1], fitting[0]))
            reason = f"separate trainings logged it, in {sources}; choose one"
            return PlacedScalar(fitting[0].curve, saves, Placement({}, reason))
    return next(filter(_reaches_saves, tried), tried[0])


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
