"""Groups tags by the counter that they were logged under, going by their wall times."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tb_ckpt_plugin.scalars.event_files import Floats
from tb_ckpt_plugin.scalars.logs import Curve

_MOST_RATIOS = 64


def interval(curve: Curve) -> float:
    """The usual number of steps between two points."""
    steps = curve.points.steps[:1000]
    return float(np.median(np.diff(steps))) if len(steps) > 1 else 1.0


class Clock:
    """The tags that share a counter, of batches or epochs, say.

    Counters start at 0 or at 1, even within one clock. So clocks are compared by how many of their
    units were *done* at a point, which is 1 after the first batch either way.
    """

    def __init__(self, densest: Curve) -> None:
        self.densest = densest
        self.curves = [densest]
        self._origins: dict[Curve, int] = {}

    def takes(self, curve: Curve) -> bool:
        """Whether each point's step is near that of the points logged just before and after."""
        own, other = self.densest.points, curve.points
        after = np.searchsorted(own.times, other.times)
        bounds = np.concatenate([[-1], own.steps, [own.steps[-1] + interval(self.densest)]])
        is_near = (bounds[after] - 1 <= other.steps) & (other.steps <= bounds[after + 1] + 1)
        return bool(is_near.mean() >= 0.9)

    def origin(self, curve: Curve) -> int:
        """The step, 0 or 1, under which `curve` would log the first unit."""
        if curve not in self._origins:
            self._origins[curve] = self._find_origin(curve)
        return self._origins[curve]

    def _find_origin(self, curve: Curve) -> int:
        steps, every = curve.points.steps, interval(curve)
        if every == 1:
            # Where a tag begins at 1 and ends with this one, point 0 is from before training.
            ends = [(other.points.steps[0], other.points.steps[-1]) for other in self.curves]
            return int(steps[0] > 0 or (1, steps[-1]) in ends)
        if interval(self.densest) == 1:
            before = np.searchsorted(self.densest.points.times, curve.points.times) - 1
            return int(np.median(steps - self.done[np.maximum(before, 0)]) >= 0)
        return int(steps[0] > 0 and (steps[0] + 1) % every != 0)

    def done_at(self, curve: Curve) -> Floats:
        return curve.points.steps + (1 - self.origin(curve))

    @cached_property
    def done(self) -> Floats:
        return self.done_at(self.densest)

    @cached_property
    def end(self) -> float:
        return max(float(self.done_at(curve)[-1]) for curve in self.curves)

    def units_in(self, slower: Clock) -> range:
        """How many of these units one of `slower` may have, going by when each was logged."""
        following = np.append(self.done, self.done[-1] + interval(self.densest))
        for curve in slower.curves[:8]:
            done = slower.done_at(curve)
            after = np.searchsorted(self.densest.points.times, curve.points.times, "right")
            is_usable = (done > 0) & (after > 0)
            done, after = done[is_usable], after[is_usable]
            if len(done) < 2:
                continue
            least = int(np.ceil((following[after - 1] / done).max()))
            # Failing that, the slower tag may be logged before the faster one within a step.
            for slack in (1, 0):
                most = int(((following[after] - slack) / done).min())
                if 2 <= least <= most < least + _MOST_RATIOS:
                    return range(least, most + 1)
        return range(0)


def clocks_of(curves: Sequence[Curve]) -> list[Clock]:
    clocks: list[Clock] = []
    for curve in sorted(curves, key=len, reverse=True):
        if clock := next((clock for clock in clocks if clock.takes(curve)), None):
            clock.curves.append(curve)
        else:
            clocks.append(Clock(curve))
    return clocks
