"""Places all the saves of a run: its longest series by rule, and the rest through that."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from tb_ckpt_plugin.scalars.logs import Curve
from tb_ckpt_plugin.scalars.placement import dates, frameworks, inference
from tb_ckpt_plugin.scalars.placement.formula import Formula, Placement
from tb_ckpt_plugin.scalars.placement.twins import twins
from tb_ckpt_plugin.scalars.saves import SaveCounters

#: Given a curve, all the curves of its training and the saves of one series. The first answer
#: holds.
Rule = Callable[[Curve, Sequence[Curve], Sequence[SaveCounters]], Placement | None]


def _starts_over(
    curve: Curve, beside: Sequence[Curve], saves: Sequence[SaveCounters]
) -> Placement | None:
    return Placement({}, "its steps start over as training goes on") if curve.starts_over else None


_RULES: tuple[Rule, ...] = (
    frameworks.keras,
    _starts_over,
    frameworks.trainer,
    frameworks.lightning,
    inference.infer,
)


def place(
    curve: Curve,
    beside: Sequence[Curve],
    saves: Sequence[SaveCounters],
    formula: Formula | None = None,
) -> Placement:
    by_series: dict[str, list[SaveCounters]] = defaultdict(list)
    for save in saves:
        by_series[save.checkpoint.series].append(save)
    targets: dict[str, float] = {}
    verdicts: list[Placement] = []
    for series in sorted(by_series.values(), key=len, reverse=True):
        targets |= _through_counters(saves, targets)
        if all(save.name in targets for save in series):
            continue
        if formula and not curve.starts_over:
            verdict: Placement | None = Placement(formula.targets(series), f"as {formula}, by hand")
        else:
            verdict = next(filter(None, (rule(curve, beside, series) for rule in _RULES)), None)
        # Where a whole series is in doubt, a lone save has no better evidence.
        is_overruled = len(series) == 1 and verdicts and not verdicts[0].targets
        if verdict and not is_overruled:
            verdicts.append(verdict)
            targets = verdict.targets | targets
    targets |= _through_counters(saves, targets)
    first = verdicts[0] if verdicts else Placement({}, "the saves have no step or epoch")
    notes = [first.reason] if first.targets or not targets else [verdicts[-1].reason]

    placed = [save for save in saves if save.name in targets]
    for save in saves:
        if save.name in targets or save.checkpoint.step is not None or not save.is_whole:
            continue
        alike = twins(save, placed)
        if len({targets[twin.name] for twin in alike}) == 1:
            targets[save.name] = targets[alike[0].name]
            notes.append(f"{save.name} matches {alike[0].name} in a sample of every weight")
        elif (target := _by_date(curve, save, placed, targets)) is not None:
            targets[save.name] = target
            notes = [*notes[: len(notes) * bool(placed)], f"{save.name} by its date"]
    return Placement(targets, "; ".join(notes[:4]), first.rivals)


def _through_counters(saves: Sequence[SaveCounters], targets: dict[str, float]) -> dict[str, float]:
    """Places saves such as `last.pt`, or a cut one, by a counter that placed saves also have."""
    found: dict[str, float] = {}
    counters: list[Callable[[SaveCounters], int | None]] = [lambda save: save.stored_step]
    counters.append(lambda save: save.stored_epoch if save.stored_step is None else None)
    for counter in counters:
        pairs = {(counter(s), targets[s.name]) for s in saves if s.name in targets}
        known = sorted((count, target) for count, target in pairs if count is not None)
        by_count = dict(known)
        if len(by_count) < len(known):
            continue
        for save in saves:
            if save.name in targets or (count := counter(save)) is None:
                continue
            if (target := by_count.get(count, _on_line(known, count))) is not None:
                found.setdefault(save.name, target)
    return found


def _on_line(known: list[tuple[int, float]], count: int) -> float | None:
    if len(known) < 2:
        return None
    (first, start), (last, end) = known[0], known[-1]

    def line(at: int) -> float:
        return start + (end - start) * (at - first) / (last - first)

    return line(count) if all(abs(line(at) - target) < 1e-6 for at, target in known) else None


def _by_date(
    curve: Curve, save: SaveCounters, placed: Sequence[SaveCounters], targets: dict[str, float]
) -> float | None:
    """Where the date singles out a point, and the dates of the placed saves prove right."""
    steps, _, times = curve.points
    known = dates.of([save, *placed])
    if curve.starts_over or not dates.are_kept(known, times[0], times[-1]):
        return None
    first, last = dates.points_at(times, known)
    at = np.searchsorted(steps, [targets[other.name] for other in placed], "right") - 1
    if not ((first[1:] <= at) & (at <= last[1:])).all() or not 0 <= first[0] == last[0]:
        return None
    # What is written after training may be the best weights, restored, and not the last.
    if known[0] > times[-1] and not re.search("last|latest", save.name, re.IGNORECASE):
        return None
    return float(steps[int(first[0])])
