"""Places the saves of a training loop that somebody wrote by hand, where no convention holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.scalars.logs import Curve
from tb_ckpt_plugin.scalars.placement.clocks import Clock, clocks_of, interval
from tb_ckpt_plugin.scalars.placement.evidence import SIGNS, Counter, Hypothesis, Sign
from tb_ckpt_plugin.scalars.placement.formula import COUNTERS, Placement
from tb_ckpt_plugin.scalars.saves import SaveCounters

_ENOUGH = 3
#: What it takes to place saves of which most lie beyond the log's end.
_ENOUGH_FOR_A_SHORT_LOG = 6
#: A lead of this much does not settle a conflict between two signs.
_MARGIN = 1
_PAUSES_TRIED = 12
_SCALES_TRIED = 32


class _Judged(NamedTuple):
    guess: Hypothesis
    #: One for each of `SIGNS`.
    signs: list[Sign]

    @property
    def score(self) -> int:
        return sum(sign.weight for sign in self.signs)

    @property
    def reasons(self) -> list[str]:
        return [sign.words for sign in self.signs if sign.words]

    def rivals(self, best: _Judged) -> bool:
        """Whether it has as much evidence, or nearly as much and some that `best` lacks."""
        pairs = zip(self.signs, best.signs, strict=True)
        has_more = any(own.words and own.weight > other.weight for own, other in pairs)
        reaches_log = self.guess.done[-1] >= 1
        return best.score - self.score <= (_MARGIN if has_more and reaches_log else 0)


def infer(curve: Curve, beside: Sequence[Curve], saves: Sequence[SaveCounters]) -> Placement | None:
    """The hypothesis with the most evidence, unless one with about as much gives other values."""
    if all(save.counter(name) is None for save in saves for name in COUNTERS):
        return None
    clocks = clocks_of([other for other in beside if not other.starts_over])
    clock = next(clock for clock in clocks if curve in clock.curves)
    counters = list(_counters(saves, clock, [other for other in clocks if other is not clock]))
    if not counters:
        return None
    judged = [_judge(guess, curve) for counter in counters for guess in _hypotheses(counter)]
    judged.sort(key=lambda each: (-each.score, each.guess.is_scaled))
    tied = [each for each in judged if each.reasons and each.score >= _ENOUGH]
    tied = [each for each in tied if each.rivals(tied[0])]
    if not tied or (tied[0].score < _ENOUGH_FOR_A_SHORT_LOG and _outruns(tied[0].guess)):
        counter = counters[0]
        return Placement(
            {},
            f"nothing shows how its steps, {_span(curve.points.steps)}, relate to the saves'"
            f" {counter.unit}s, {_span(counter.counts)}",
        )
    best = tied[0]
    rivals = [each for each in tied if not _agree(best.guess, each.guess, curve)]
    if rivals:
        formulas = tuple(dict.fromkeys(str(each.guess.formula(curve)) for each in [best, *rivals]))
        return Placement({}, f"its step could be {' or '.join(formulas[:3])}", formulas[:3])
    return Placement(
        best.guess.formula(curve).targets(saves),
        f"{_in_words(best.guess, curve)} ({best.reasons[0]})",
    )


def _counters(
    saves: Sequence[SaveCounters], clock: Clock, others: list[Clock]
) -> Iterator[Counter]:
    """Each different way in which these saves are counted."""
    counts = {name: [save.counter(name) for save in saves] for name in COUNTERS}
    is_step = any(s.names_step or s.stored_step == s.checkpoint.step is not None for s in saves)
    # A save that stores no step, or one that was restarted, is listed under its number.
    is_step &= all(s.stored_step in (None, s.checkpoint.step) for s in saves)
    if not is_step:
        del counts["step"]
    seen = []
    for name, values in counts.items():
        by_count = {n: save for n, save in zip(values, saves, strict=True) if n is not None}
        if by_count and values not in seen:
            seen.append(values)
            order = sorted(by_count)
            members = [by_count[count] for count in order]
            yield Counter(name, name, members, np.array(order, float), clock, others)


def _hypotheses(counter: Counter) -> Iterator[Hypothesis]:
    for start in (0, 1):
        yield Hypothesis(counter, start)
        for times in sorted(_scales(counter, start)):
            yield Hypothesis(counter, start, times=times)
    if counter.unit != "epoch":
        overs = {over for _, each in counter.faster for over in each}
        at_end = int(counter.counts[-1] // max(counter.clock.end, 1))
        if at_end and (counter.counts % at_end == 0).all():
            overs.add(at_end)
        yield from (Hypothesis(counter, 0, over=over) for over in sorted(overs) if over > 1)


def _scales(counter: Counter, start: int) -> set[int]:
    """The steps for each count that some sign suggests. Trying all would invite coincidences."""
    clock, counts = counter.clock, counter.counts[counter.counts + start > 0] + start
    if not len(counts) or (start and counter.unit == "step"):
        return set()
    every = interval(clock.densest)

    def reaching(done: float, count: float) -> range:
        return range(int(-(-done // count)), int((done + every - 1) // count) + 1)[:_SCALES_TRIED]

    found = {*reaching(clock.end, counts[-1]), *(int(interval(curve)) for curve in clock.curves)}
    found.update(times for _, each in counter.slower for times in each)
    for at in np.argsort(counter.rarity)[:_PAUSES_TRIED]:
        # The pause may be that of any save, so only a whole multiple suggests a scale.
        done = clock.done[at]
        found.update(int(done // count) for count in counts[done % counts == 0][-_PAUSES_TRIED:])
    if counter.dated:
        at = int(max(counter.dated[0][-1], 0))
        near = round(clock.done[at] / counts[-1])
        found.update((near - 1, near, near + 1), reaching(clock.done[at], counts[-1]))
    # No scale may put most saves beyond the log's end.
    return {times for times in found if times > 1 and times * np.median(counts) < clock.end + every}


def _judge(guess: Hypothesis, curve: Curve) -> _Judged:
    if guess.done[0] >= guess.counter.clock.end + 2 * interval(guess.counter.clock.densest):
        return _Judged(guess, [])
    return _Judged(guess, [test(guess, curve) or Sign(0) for test in SIGNS])


def _outruns(guess: Hypothesis) -> bool:
    clock = guess.counter.clock
    return bool((guess.done >= clock.end + interval(clock.densest)).mean() > 0.5)


def _agree(one: Hypothesis, other: Hypothesis, curve: Curve) -> bool:
    first, second = (
        dict(zip(guess.counter.saves, guess.positions(curve), strict=True))
        for guess in (one, other)
    )
    return all(first[save] == second[save] for save in first.keys() & second.keys())


def _span(counts: np.ndarray) -> str:
    return f"{counts[0]:.0f}" if len(counts) == 1 else f"{counts[0]:.0f} to {counts[-1]:.0f}"


def _in_words(guess: Hypothesis, curve: Curve) -> str:
    unit = {"number": "the number in the name"}.get(guess.counter.unit, guess.counter.unit)
    if guess.times > 1:
        return f"by {unit}; {guess.times:,} {'logged steps' if unit == 'step' else 'steps'} each"
    if guess.over > 1:
        return f"by {unit}; the log counts one for every {guess.over:,}"
    offset = guess.formula(curve).offset
    return (
        f"by {unit}" + {0: "", -1: "; the log counts from 0", 1: "; the saves count from 0"}[offset]
    )
