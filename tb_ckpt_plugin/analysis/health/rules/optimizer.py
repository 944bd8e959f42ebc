"""What the optimizer's state shows."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, finding, link

_SECOND_MOMENT = re.compile(
    r"exp_avg_sq|square_avg|velocity|v|nu|rms|Adam_1|RMSProp"
    r"|exp_inf|sum|accumulator|sum_of_squares"  # Adamax and Adagrad
    r"|(exp_avg_sq|v)_(row|col)|(row|col)_var|variance"  # Adafactor
)
_FIRST_MOMENT = re.compile(r"exp_avg|momentum(_buffer)?|m|mu|trace|Adam|Momentum")
_MASTER = re.compile(r".*(master|fp32|compensation|kahan).*|param", re.IGNORECASE)
_COUNTER = re.compile(r"step|count|iter|iterations?")
#: Keras' own counter starts again whenever a model is compiled, as it must be to thaw a layer.
_KERAS_COUNTER = re.compile(r"iter|iterations?")
_MOMENT_SPIKE = 1000.0
#: Mixed precision skips a few updates at the start, so a count tells little before this one.
_SETTLED_COUNT = 16


def moment_spike(arrays: HistoryArrays) -> Iterator[Finding]:
    """Judged over the whole model, since one layer's gradients may start from nothing."""
    rms = np.nan_to_num(np.where(arrays.named(_SECOND_MOMENT), arrays.rms, 0))
    largest, steps = rms.max(axis=1), arrays.steps
    usual = np.maximum.accumulate(largest)[:-1]
    # The average starts at zero, and at first grows in step with the training so far.
    allowance = np.fmax(1, np.where(steps[:-1] > 0, steps[1:] / steps[:-1], 1))
    spiked = np.append(False, (usual > 0) & (largest[1:] >= _MOMENT_SPIKE * allowance * usual))
    if (at := arrays.first(spiked)) is not None:
        row = int(rms[at].argmax())
        name, later = arrays.variables[row].name, arrays.at(at)
        parts = (
            "The optimizer's second moment ",
            link(name, later, name, against=arrays.at(at - 1)),
            f" jumped from {rms[at - 1, row]:.2g} to {rms[at, row]:.2g} {later.moment}."
            " That usually means one huge gradient, which stalls learning for a long time.",
        )
        others = [n for n in arrays.names(rms[at] >= _MOMENT_SPIKE * usual[at - 1]) if n != name]
        yield finding("moment_spike", "warning", parts, later, [name, *others])


def reset(arrays: HistoryArrays) -> Iterator[Finding]:
    cells = arrays.cells
    counts = np.where(arrays.named(_COUNTER) & (cells["size"] == 1), cells["high"], np.nan)
    fell = np.zeros(cells.shape, bool)
    before, after, steps = counts[:-1], counts[1:], arrays.steps[:, None]
    # A count that started again may have caught up with the one that it lost, or with more.
    kept_step = (before == steps[:-1]) & (after <= np.diff(steps, axis=0))
    has_trained = (cells["previous"]["count"][1:] > 0).any(axis=1, keepdims=True)
    stood = (after == before) & has_trained & (counts[-1] > after)
    fell[1:] = (after < before) | ((kept_step | stood) & (before >= _SETTLED_COUNT))
    # If every count fell, the optimizer started again; a few may be those of a replaced layer.
    fell[1:] &= (fell[1:].sum(axis=1) == np.isfinite(before + after).sum(axis=1))[:, None]
    is_new = np.append(False, (cells["present"][1:] != cells["present"][:-1]).any(axis=1))
    is_meant = is_new[:, None] | arrays.named(_KERAS_COUNTER)
    at = arrays.first(fell & ~is_meant)
    if (shown := arrays.first(fell) if at is None else at) is None:
        return
    row = int(fell[shown].argmax())
    name, later = arrays.variables[row].name, arrays.at(shown)
    then, now = counts[shown - 1 : shown + 1, row]
    moved = f"fell from {then:,.0f} to" if now < then else f"was {then:,.0f}, and then only"
    meaning = (
        "That is usual when a model is compiled again, or a new phase trains other weights."
        if at is None
        else "That usually means that the run was resumed without the optimizer's state."
    )
    parts = (
        "The optimizer started again: ",
        link("its count", later, name, against=arrays.at(shown - 1)),
        f" {moved} {now:,.0f} {later.moment}. {meaning}",
    )
    yield finding("optimizer_reset", "info" if at is None else "warning", parts, later, [name])


def rounded_away(run: RunEvidence) -> Iterator[Finding]:
    """16-bit weights that stand still, though the optimizer goes on receiving their gradients."""
    owners, shapes = set(), Counter[tuple[int, ...]]()
    for state in (every.training() for every in run.optimizers):
        if state.named(_MASTER).any():
            return  # The updates add up in a copy of higher precision.
        is_active = (state.cells["previous"]["count"][1:] > 0).any(axis=0)
        for row in np.flatnonzero(is_active & state.named(_FIRST_MOMENT)):
            owners.add(state.variables[row].owner)
            shapes[state.variables[row].shape] += 1
    for arrays in (every.training() for every in run.weights):
        if len(arrays.columns) < 2 or not arrays.judged[-1]:
            continue
        changed = arrays.cells["previous"]["count"][1:]
        moved = (changed > 0).any(axis=0) & ~arrays.is_statistic
        names = {info.name for info in arrays.variables}
        # Where a file does not tell whose a moment is, one of that shape must be left over.
        spare = shapes - Counter(
            info.shape
            for info, has_moved in zip(arrays.variables, moved, strict=True)
            if has_moved or info.name in owners
        )
        has_moment = [
            info.name in owners or (info.shape in spare and not owners <= names)
            for info in arrays.variables
        ]
        stuck = (changed == 0).all(axis=0) & arrays.is_narrow & ~arrays.frozen & has_moment
        stuck &= (arrays.cells["zeros"][-1] < 1) & arrays.is_learned
        if stuck.any():
            first, last, names_stuck = arrays.at(0), arrays.at(-1), arrays.names(stuck)
            dtype = arrays.variables[stuck.argmax()].dtype
            parts = (
                link(
                    f"{arrays.describe(stuck)} never changed", last, names_stuck[0], against=first
                ),
                f" between {first.title} and {last.title}, though the optimizer has moments for"
                f" {'it' if len(names_stuck) == 1 else 'them'}: the updates round away in {dtype}."
                " Keeping these weights in float32 mends that.",
            )
            yield finding("rounded_away", "warning", parts, last, names_stuck)
