"""Weights that move far more than the run's own habit."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import Finding, finding, link
from tb_ckpt_plugin.model.dtypes import Array

_JUMP = 5.0
#: Weights that start at zero grow by large factors in any run. Below this size that is no jump.
_SMALL_RMS = 0.01
_LARGE_RMS = 1.0
#: Up to this factor, a matrix may grow from its random start before the first save after it.
_FROM_START = 25.0
#: How many times its habit the update of half of the matrices, or of any one, has to be.
_SPIKE_OF_MOST, _SPIKE_OF_ONE = 10.0, 30.0
#: A smaller update is never a spike, and a large one needs only half of those factors.
_LEAST_SPIKE, _LARGE_SPIKE = 0.05, 0.5
#: The habit is the largest update of this many intervals.
_HABIT_INTERVALS = 3
#: Steady growth is this factor at every save, for this many saves, and this factor in all.
_GROWTH, _GROWING_SAVES, _TOTAL_GROWTH = 1.1, 3, 8.0


def norm_jump(arrays: HistoryArrays) -> Iterator[Finding]:
    cells, rms, steps = arrays.cells, arrays.rms, arrays.steps
    before, after = rms[:-1], rms[1:]
    factor = after / before
    is_settled = arrays.is_matrix & (before >= _SMALL_RMS)
    grew = (factor >= _JUMP) & (before > 0) & (is_settled | (after >= _LARGE_RMS))
    fell = (factor <= 1 / _JUMP) & (is_settled | (before >= _LARGE_RMS / 2))
    # From a start at zero, growth in step with the training so far is what to expect.
    expected = np.where(steps[:-1] > 0, 2 * steps[1:] / steps[:-1], 0)[:, None]
    if steps[0] == 0:
        expected[:1] = _FROM_START
    grew &= (factor > expected) | (is_settled & (after >= _LARGE_RMS))
    jumped = np.zeros(cells.shape, bool)
    jumped[1:] = (grew | fell) & arrays.is_learned
    jumped &= (cells["size"] > 1) & ~cells["previous"]["reshaped"]
    if (at := arrays.first(jumped)) is None:
        return
    row = int(np.where(jumped[at], np.abs(np.log(factor[at - 1])), -1).argmax())
    name, later = arrays.variables[row].name, arrays.at(at)
    others = [other for other in arrays.names(np.logical_or.reduce(jumped[at:])) if other != name]
    parts = (
        "The norm of ",
        link(name, later, name, against=arrays.at(at - 1)),
        f" {'jumped' if grew[at - 1, row] else 'fell'} from {cells['norm'][at - 1, row]:.3g}"
        f" to {cells['norm'][at, row]:.3g} {later.moment}",
        f"; {words.count(len(others), 'other weight')} jumped then or later." if others else ".",
        " That usually means that the training diverged." if others and grew[at - 1, row] else "",
    )
    yield finding("norm_jump", "warning", parts, later, [name, *others])


def update_spike(arrays: HistoryArrays) -> Iterator[Finding]:
    chosen = arrays.is_matrix & arrays.is_learned
    change = np.where(chosen, arrays.cells["previous"]["relative"], np.nan)
    change[~np.isfinite(change)] = np.nan
    steps = arrays.steps
    spans = np.diff(steps, prepend=np.nan)
    if not (spans[1:] > 0).all():
        steps = np.arange(1.0, len(steps) + 1)
        spans = np.ones(len(steps))
    # The interval from step 0 is no habit by itself, since a warm-up may start from next to 0.
    first = 3 if arrays.steps[0] == 0 else 2
    moved = arrays.judged & (change >= _LEAST_SPIKE).any(axis=1)
    for at in np.flatnonzero(moved[first:]) + first:
        # An update grows at most in step with its interval, and at least as a random walk does.
        longer = spans[at] / spans[1:at]
        allowance = np.fmax(longer, np.sqrt(longer))
        # During a warm-up, the learning rate grows in step with the training so far.
        middles = steps[at - 1 : at + 1] - spans[at - 1 : at + 1] / 2
        allowance[-1] *= max(1, middles[1] / middles[0])
        earlier = change[1:at] * allowance[:, None]
        recent = earlier[-_HABIT_INTERVALS:]
        # A layer that was just thawed has no habit.
        has_habit = (recent > 0).sum(axis=0) >= min(2, len(recent))
        if not has_habit.any():
            continue
        habit = np.fmax.reduce(recent)
        excess = change[at] / np.fmax(habit, np.median(habit[has_habit]) / 2)
        excess[change[at] >= _LARGE_SPIKE] *= 2
        # A schedule that restarts goes back to the run's earlier pace, but not far beyond it.
        is_record = change[at] >= np.fmax(_LEAST_SPIKE, 2 * np.fmax.reduce(earlier))
        spiked = has_habit & is_record & (excess >= _SPIKE_OF_MOST)
        share = spiked.sum() / has_habit.sum()
        # One interval cannot tell a thawed layer from the others, so then all have to spike.
        if share == 1 or (at > 2 and (share >= 0.5 or (excess[spiked] >= _SPIKE_OF_ONE).any())):
            yield _spike(arrays, int(at), change, spiked)
            return


def _spike(arrays: HistoryArrays, at: int, change: Array, spiked: Array) -> Finding:
    row = int(np.where(spiked, change[at], -1).argmax())
    name, later = arrays.variables[row].name, arrays.at(at)
    others = [other for other in arrays.names(spiked) if other != name]
    usual = np.nanmax(change[1:at, row][-_HABIT_INTERVALS:])
    alike = f", and {words.count(len(others), 'other matrix', 'other matrices')} likewise"
    parts = (
        link(name, later, name, against=arrays.at(at - 1)),
        f" moved by {words.percent(change[at, row])} {later.moment}, after at most"
        f" {words.percent(usual)} a save just before{alike if others else ''}."
        " That usually means a learning rate that is too high, or a bad batch.",
    )
    return finding("update_spike", "warning", parts, later, [name, *others])


def norm_growth(arrays: HistoryArrays) -> Iterator[Finding]:
    rms, steps = arrays.rms, arrays.steps
    if len(rms) <= _GROWING_SAVES or not arrays.judged[-1]:
        return
    growing = rms[1:] >= _GROWTH * rms[:-1]
    length = np.logical_and.accumulate(growing[::-1]).sum(axis=0)
    start, rows = len(rms) - 1 - np.maximum(length, 1), np.arange(rms.shape[1])
    spans = np.diff(steps) if (np.diff(steps) > 0).all() else np.ones(len(growing))
    pace = np.diff(rms, axis=0) / spans[:, None]
    # Healthy growth slows down, or at least keeps its pace.
    speeds_up = pace[-1] >= 3 * pace[start, rows]
    total = rms[-1] / rms[start, rows]
    is_large = (rms[-1] >= _LARGE_RMS) | ((rms[start, rows] >= _SMALL_RMS) & (total > 25))
    grew = (length >= _GROWING_SAVES) & (total >= _TOTAL_GROWTH) & speeds_up & is_large
    grew &= arrays.is_matrix & arrays.is_learned
    if grew.any():
        row = int(np.where(grew, total, -1).argmax())
        name, first, last = arrays.variables[row].name, int(start[row]), arrays.at(-1)
        others = [other for other in arrays.names(grew) if other != name]
        norms = arrays.cells["norm"][:, row]
        parts = (
            "The norm of ",
            link(name, last, name, against=arrays.at(first)),
            f" grew at every save, ever faster, from {norms[first]:.3g} {arrays.at(first).moment}"
            f" to {norms[-1]:.3g} {last.moment}"
            + (f", as did {words.count(len(others), 'other')}." if others else ".")
            + " That usually means that the training is diverging.",
        )
        doubled = first + int((norms[first:] >= 2 * norms[first]).argmax())
        onset = max(doubled, int(arrays.judged.argmax()))
        yield finding("norm_growth", "warning", parts, arrays.at(onset), [name, *others])
