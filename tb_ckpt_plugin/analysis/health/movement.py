"""Weights that move too little or too much. Only what a healthy run never does is a warning."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import (
    Finding,
    Phrase,
    Severity,
    as_subject,
    finding,
    link,
)
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.names import parse

_JUMP = 5.0
#: Weights that start at zero grow by large factors in any run; below this size that is no jump.
_SMALL_RMS = 0.01
_LARGE_RMS = 1.0


def find(arrays: HistoryArrays) -> Iterator[Finding]:
    if len(arrays.columns) < 2 or not arrays.variables:
        yield from _all_zero(arrays)
        return
    changed = arrays.cells["previous"]["count"][1:]
    present = arrays.cells["present"]
    same_variables = (present[1:] == present[:-1]).all(axis=1)
    repeated = ((changed == 0) | ~present[1:]).all(axis=1) & same_variables
    statistics = arrays.is_statistic
    yield from _repeated_saves(arrays, repeated)
    yield from _norm_jumps(arrays)
    yield from _all_zero(arrays)
    if repeated.all():
        return
    moved = np.asarray((changed > 0).any(axis=0))
    if moved.any() and not (moved & ~statistics).any():
        yield _span(
            "only_statistics",
            "warning",
            arrays,
            moved,
            "Only normalisation statistics moved",
            ": nothing was trained.",
        )
        return
    never = (changed == 0).all(axis=0) & arrays.is_float
    yield from _never_changed(arrays, never, moved & statistics)
    yield from _stopped(arrays, changed, repeated)


def _span(
    kind: str, severity: Severity, arrays: HistoryArrays, chosen: Array, subject: str, rest: str
) -> Finding:
    """A finding about the whole series, which leads to its first save against its last."""
    first, last = arrays.columns[0].checkpoint, arrays.columns[-1].checkpoint
    names = arrays.names(chosen)
    evidence = link(subject, last, names[0], against=first)
    return finding(
        kind, severity, [evidence, f" between {first.title} and {last.title}{rest}"], last, names
    )


def _repeated_saves(arrays: HistoryArrays, repeated: Array) -> Iterator[Finding]:
    positions = np.flatnonzero(repeated)
    if not len(positions):
        return
    saves = [(arrays.columns[i].checkpoint, arrays.columns[i + 1].checkpoint) for i in positions]
    # Saving once more as training ends is harmless.
    odd = [(a, b) for a, b in saves if a.step != b.step or a.step is None]
    before, after = (odd or saves)[0]
    more = f"; the same goes for {words.count(len(saves) - 1, 'other save')}" if saves[1:] else ""
    phrases: list[str | Phrase] = [
        link(as_subject(after), after, against=before),
        f" has weights identical to the save before it, {before.name}{more}.",
    ]
    yield finding("identical_save", "warning" if odd else "info", phrases, after)


def _never_changed(
    arrays: HistoryArrays, never: Array, moved_statistics: Array
) -> Iterator[Finding]:
    groups: list[tuple[Array, Severity, str]] = [
        (never & arrays.trainable, "warning", ", though marked trainable."),
        (never & arrays.frozen, "info", ": frozen, as marked."),
        (never & ~arrays.trainable & ~arrays.frozen, "info", ", as when frozen."),
    ]
    for chosen, severity, rest in groups:
        if chosen.any():
            subject = f"{arrays.describe(chosen)} never changed"
            yield _span("never_changed", severity, arrays, chosen, subject, rest)

    layers = [parse(info.name).scope for info in arrays.variables]
    still = {layers[row] for row in np.flatnonzero(never)}
    still -= {layers[row] for row in np.flatnonzero(~never & ~moved_statistics & arrays.is_float)}
    drifting = moved_statistics & np.array([layer in still for layer in layers])
    if drifting.any():
        where = words.listed(list(dict.fromkeys(layers[row] for row in np.flatnonzero(drifting))))
        subject = f"In {where}, only normalisation statistics moved"
        yield _span(
            "only_statistics",
            "info",
            arrays,
            drifting,
            subject,
            ": frozen, but in training mode.",
        )


def _stopped(arrays: HistoryArrays, changed: Array, repeated: Array) -> Iterator[Finding]:
    intervals = np.flatnonzero(~repeated)
    still = changed[intervals] == 0
    stopped = still[-1] & (changed > 0).any(axis=0) & arrays.is_float
    if not stopped.any():
        return
    quiet = np.argmin(still[::-1], axis=0)
    longest = int(quiet[stopped].max())
    first = stopped & (quiet == longest)
    since = arrays.columns[intervals[-longest - 1] + 1].checkpoint
    last, names = arrays.columns[-1].checkpoint, arrays.names(first)
    later = arrays.names(stopped & ~first)
    is_odd = longest > 1 and (first & arrays.trainable).any()
    phrases: list[str | Phrase] = [
        link(f"{arrays.describe(first)} stopped changing", last, names[0], against=since),
        f" after {since.title}" + (f", and {len(later):,} more later." if later else "."),
    ]
    yield finding(
        "stopped_changing", "warning" if is_odd else "info", phrases, since, names + later
    )


def _all_zero(arrays: HistoryArrays) -> Iterator[Finding]:
    if not arrays.columns or arrays.columns[-1].checkpoint.step == 0:
        return
    cells, last = arrays.cells, arrays.columns[-1].checkpoint
    zero = (cells["zeros"][-1] == 1) & arrays.is_float & ~arrays.frozen & ~arrays.is_statistic
    if zero.any():
        names = arrays.names(zero)
        always = len(cells) > 1 and ((cells["zeros"] == 1) | ~cells["present"])[:, zero].all()
        still = "still " if always else ""
        verb = "is" if len(names) == 1 else "are"
        phrases: list[str | Phrase] = [
            link(arrays.describe(zero), last, names[0]),
            f" {verb} {still}all zero {last.moment}.",
        ]
        is_odd = len(cells) > 1 and (zero & arrays.trainable).any()
        yield finding("all_zero", "warning" if is_odd else "info", phrases, last, names)


def _norm_jumps(arrays: HistoryArrays) -> Iterator[Finding]:
    cells = arrays.cells
    with np.errstate(all="ignore"):
        rms = cells["norm"] / np.sqrt(cells["size"])
        before, after = rms[:-1], rms[1:]
        factor = after / before
        is_matrix = np.array([len(info.shape) > 1 for info in arrays.variables])
        is_settled = is_matrix & (before >= _SMALL_RMS)
        grew = (factor >= _JUMP) & (before > 0) & (is_settled | (after >= _LARGE_RMS))
        fell = (factor <= 1 / _JUMP) & (is_settled | (before >= _LARGE_RMS / 2))
        # From a start at zero, growth in step with the training so far is what to expect.
        steps = np.array([column.checkpoint.step or 0 for column in arrays.columns], float)
        expected = np.where(steps[:-1] > 0, 2 * steps[1:] / steps[:-1], 0)[:, None]
        grew &= (factor > expected) | (is_settled & (after >= _LARGE_RMS))
        jumped = (
            (grew | fell)
            & ~arrays.is_statistic
            & arrays.is_float
            & ~cells["previous"]["reshaped"][1:]
        )
        jumped &= cells["size"][1:] > 1
        if not jumped.any():
            return
        step = int(jumped.any(axis=1).argmax())
        row = int(np.where(jumped[step], np.abs(np.log(factor[step])), -1).argmax())
    earlier, later = arrays.columns[step].checkpoint, arrays.columns[step + 1].checkpoint
    name = arrays.variables[row].name
    others = [other for other in arrays.names(jumped.any(axis=0)) if other != name]
    phrases: list[str | Phrase] = [
        "The norm of ",
        link(name, later, name, against=earlier),
        f" {'jumped' if grew[step, row] else 'fell'} from {cells['norm'][step, row]:.3g}"
        f" to {cells['norm'][step + 1, row]:.3g} {later.moment}",
        f"; {words.count(len(others), 'other weight')} jumped then or later." if others else ".",
    ]
    yield finding("norm_jump", "warning", phrases, later, [name, *others])
