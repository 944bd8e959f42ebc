"""Weights that move far more than the run's own habit, and units that have died."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, finding, link
from tb_ckpt_plugin.model.dtypes import Array

_JUMP = 5.0
#: Weights that start at zero grow by large factors in any run. Below this size that is no jump.
_SMALL_RMS = 0.01
_LARGE_RMS = 1.0
#: How many times its habit the update of half of the matrices, or of any one, has to be.
_SPIKE_OF_MOST, _SPIKE_OF_ONE = 10.0, 30.0
_LEAST_SPIKE = 0.05
#: Steady growth is this factor at every save, for this many saves, and this factor in all.
_GROWTH, _GROWING_SAVES, _TOTAL_GROWTH = 1.1, 3, 8.0
#: A healthy ReLU layer may lose half of its units.
_DEAD_SHARE = 0.75


def norm_jump(arrays: HistoryArrays) -> Iterator[Finding]:
    cells, rms, steps = arrays.cells, arrays.rms, np.nan_to_num(arrays.steps)
    before, after = rms[:-1], rms[1:]
    factor = after / before
    is_settled = arrays.is_matrix & (before >= _SMALL_RMS)
    grew = (factor >= _JUMP) & (before > 0) & (is_settled | (after >= _LARGE_RMS))
    fell = (factor <= 1 / _JUMP) & (is_settled | (before >= _LARGE_RMS / 2))
    # From a start at zero, growth in step with the training so far is what to expect.
    expected = np.where(steps[:-1] > 0, 2 * steps[1:] / steps[:-1], 0)[:, None]
    grew &= (factor > expected) | (is_settled & (after >= _LARGE_RMS))
    jumped = np.zeros(cells.shape, bool)
    jumped[1:] = (grew | fell) & ~arrays.is_statistic & arrays.is_float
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
    chosen = arrays.is_matrix & arrays.is_float & ~arrays.is_statistic
    change = np.where(chosen, arrays.cells["previous"]["relative"], np.nan)
    change[~np.isfinite(change)] = np.nan
    steps = arrays.steps
    spans = np.diff(steps, prepend=np.nan)
    if not (spans[1:] > 0).all():
        steps = np.arange(1.0, len(steps) + 1)
        spans = np.ones(len(steps))
    for at in np.flatnonzero(arrays.judged[3:] & (change[3:] >= _LEAST_SPIKE).any(axis=1)) + 3:
        # An update grows at most in step with its interval, and at least as a random walk does.
        longer = spans[at] / spans[1:at]
        allowance = np.fmax(longer, np.sqrt(longer))
        # During a warm-up, the learning rate grows in step with the training so far.
        middles = steps[at - 1 : at + 1] - spans[at - 1 : at + 1] / 2
        allowance[-1] *= max(1, middles[1] / middles[0])
        habit = np.fmax.reduce(change[1:at] * allowance[:, None])
        has_habit = (change[1:at] > 0).sum(axis=0) > 1  # A layer that was just thawed has none.
        if not has_habit.any():
            continue
        excess = np.where(has_habit & (change[at] >= _LEAST_SPIKE), change[at], 0) / habit
        excess = np.fmin(excess, change[at] / np.median(habit[has_habit]) * 2)
        spiked = has_habit & (excess >= _SPIKE_OF_MOST)
        if 2 * spiked.sum() >= has_habit.sum() or (excess[has_habit] >= _SPIKE_OF_ONE).any():
            yield _spike(arrays, int(at), change, spiked)
            return


def _spike(arrays: HistoryArrays, at: int, change: Array, spiked: Array) -> Finding:
    row = int(np.where(spiked, change[at], -1).argmax())
    name, later = arrays.variables[row].name, arrays.at(at)
    others = [other for other in arrays.names(spiked) if other != name]
    alike = f", and {words.count(len(others), 'other matrix', 'other matrices')} likewise"
    parts = (
        link(name, later, name, against=arrays.at(at - 1)),
        f" moved by {words.percent(change[at, row])} {later.moment}, after at most"
        f" {words.percent(np.nanmax(change[1:at, row]))} a save until then"
        f"{alike if others else ''}."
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
    grew &= arrays.is_matrix & arrays.is_float & ~arrays.is_statistic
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


def dead_units(run: RunEvidence) -> Iterator[Finding]:
    """The optimizer's moments tell best. Without them, the biases themselves have to."""
    for arrays in (every.training() for every in run.optimizers or run.weights):
        if len(arrays.columns) < 2 or not arrays.judged[-1]:
            continue
        # A unit is dead only if every moment that it has says so.
        layers: dict[str, list[int]] = {}
        for row, info in enumerate(arrays.variables):
            if len(info.shape) == 1:
                layers.setdefault(info.owner, []).append(row)
        shares = {name: arrays.cells["idle"][:, rows].min(axis=1) for name, rows in layers.items()}
        lengths = {
            name: int(np.logical_and.accumulate(share[::-1] >= _DEAD_SHARE).sum())
            for name, share in shares.items()
        }
        dead = [name for name, length in lengths.items() if length >= min(2, len(arrays.cells) - 1)]
        if dead:
            name = max(dead, key=lambda name: (lengths[name], shares[name][-1]))
            info, since = arrays.variables[layers[name][0]], len(arrays.cells) - 1 - lengths[name]
            others = f", and most of those of {words.count(len(dead) - 1, 'other layer')},"
            parts = (
                f"{round(shares[name][-1] * info.shape[0]):,} of the {info.shape[0]:,} units of ",
                link(name, arrays.at(-1), info.name, against=arrays.at(-2)),
                f"{others if dead[1:] else ''} have had next to no gradient"
                f" since {arrays.at(since).title}."
                " That usually means that a learning rate that was too high killed them.",
            )
            onset = arrays.at(max(since, int(arrays.judged.argmax())))
            yield finding("dead_units", "warning", parts, onset, [name, *(set(dead) - {name})])
