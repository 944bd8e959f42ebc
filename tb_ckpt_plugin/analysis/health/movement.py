"""Weights that move too little or too much. Only what a healthy run never does is a warning."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.finding import Finding, Link, Severity, as_subject
from tb_ckpt_plugin.analysis.health.timeline import HistoryArrays
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.names import scope_and_leaf

_JUMP = 5.0
#: Weights that start at zero grow by large factors in any run; below this size that is no jump.
_SMALL_RMS = 0.01
_LARGE_RMS = 1.0


def find(timeline: HistoryArrays) -> Iterator[Finding]:
    if len(timeline.columns) < 2 or not timeline.subjects:
        yield from _all_zero(timeline)
        return
    changed = timeline.cells["changed"][1:]
    present = timeline.cells["present"]
    same_variables = (present[1:] == present[:-1]).all(axis=1)
    repeated = ((changed == 0) | ~present[1:]).all(axis=1) & same_variables
    statistics = timeline.is_statistic
    yield from _repeated_saves(timeline, repeated)
    yield from _norm_jumps(timeline)
    yield from _all_zero(timeline)
    if repeated.all():
        return
    moved = np.asarray((changed > 0).any(axis=0))
    if moved.any() and not (moved & ~statistics).any():
        yield _span(
            "only_statistics",
            "warning",
            timeline,
            moved,
            "Only normalisation statistics moved",
            ": nothing was trained.",
        )
        return
    never = (changed == 0).all(axis=0) & timeline.is_float
    yield from _never_changed(timeline, never, moved & statistics)
    yield from _stopped(timeline, changed, repeated)


def _span(
    kind: str, severity: Severity, timeline: HistoryArrays, chosen: Array, subject: str, rest: str
) -> Finding:
    """A finding about the whole series, which leads to its first save against its last."""
    first, last = timeline.columns[0].checkpoint, timeline.columns[-1].checkpoint
    names = timeline.names(chosen)
    link = Link(subject, last, names[0], against=first)
    return Finding(
        kind, severity, [link, f" between {first.title} and {last.title}{rest}"], last, names
    )


def _repeated_saves(timeline: HistoryArrays, repeated: Array) -> Iterator[Finding]:
    positions = np.flatnonzero(repeated)
    if not len(positions):
        return
    saves = [
        (timeline.columns[i].checkpoint, timeline.columns[i + 1].checkpoint) for i in positions
    ]
    # Saving once more as training ends is harmless.
    odd = [(a, b) for a, b in saves if a.step != b.step or a.step is None]
    before, after = (odd or saves)[0]
    more = f"; the same goes for {words.count(len(saves) - 1, 'other save')}" if saves[1:] else ""
    phrases: list[str | Link] = [
        Link(as_subject(after), after, against=before),
        f" has weights identical to the save before it, {before.name}{more}.",
    ]
    yield Finding("identical_save", "warning" if odd else "info", phrases, after)


def _never_changed(
    timeline: HistoryArrays, never: Array, moved_statistics: Array
) -> Iterator[Finding]:
    groups: list[tuple[Array, Severity, str]] = [
        (never & timeline.trainable, "warning", ", though marked trainable."),
        (never & timeline.frozen, "info", ": frozen, as marked."),
        (never & ~timeline.trainable & ~timeline.frozen, "info", ", as when frozen."),
    ]
    for chosen, severity, rest in groups:
        if chosen.any():
            subject = f"{timeline.describe(chosen)} never changed"
            yield _span("never_changed", severity, timeline, chosen, subject, rest)

    layers = [scope_and_leaf(subject.name)[0] for subject in timeline.subjects]
    still = {layers[row] for row in np.flatnonzero(never)}
    still -= {layers[row] for row in np.flatnonzero(~never & ~moved_statistics & timeline.is_float)}
    drifting = moved_statistics & np.array([layer in still for layer in layers])
    if drifting.any():
        where = words.listed(list(dict.fromkeys(layers[row] for row in np.flatnonzero(drifting))))
        subject = f"In {where}, only normalisation statistics moved"
        yield _span(
            "only_statistics",
            "info",
            timeline,
            drifting,
            subject,
            ": frozen, but in training mode.",
        )


def _stopped(timeline: HistoryArrays, changed: Array, repeated: Array) -> Iterator[Finding]:
    intervals = np.flatnonzero(~repeated)
    still = changed[intervals] == 0
    stopped = still[-1] & (changed > 0).any(axis=0) & timeline.is_float
    if not stopped.any():
        return
    quiet = np.argmin(still[::-1], axis=0)
    longest = int(quiet[stopped].max())
    first = stopped & (quiet == longest)
    since = timeline.columns[intervals[-longest - 1] + 1].checkpoint
    last, names = timeline.columns[-1].checkpoint, timeline.names(first)
    later = timeline.names(stopped & ~first)
    is_odd = longest > 1 and (first & timeline.trainable).any()
    phrases: list[str | Link] = [
        Link(f"{timeline.describe(first)} stopped changing", last, names[0], against=since),
        f" after {since.title}" + (f", and {len(later):,} more later." if later else "."),
    ]
    yield Finding(
        "stopped_changing", "warning" if is_odd else "info", phrases, since, names + later
    )


def _all_zero(timeline: HistoryArrays) -> Iterator[Finding]:
    if not timeline.columns or timeline.columns[-1].checkpoint.step == 0:
        return
    cells, last = timeline.cells, timeline.columns[-1].checkpoint
    zero = (cells["zeros"][-1] == 1) & timeline.is_float & ~timeline.frozen & ~timeline.is_statistic
    if zero.any():
        names = timeline.names(zero)
        always = len(cells) > 1 and ((cells["zeros"] == 1) | ~cells["present"])[:, zero].all()
        still = "still " if always else ""
        verb = "is" if len(names) == 1 else "are"
        phrases: list[str | Link] = [
            Link(timeline.describe(zero), last, names[0]),
            f" {verb} {still}all zero {last.moment}.",
        ]
        is_odd = len(cells) > 1 and (zero & timeline.trainable).any()
        yield Finding("all_zero", "warning" if is_odd else "info", phrases, last, names)


def _norm_jumps(timeline: HistoryArrays) -> Iterator[Finding]:
    cells = timeline.cells
    with np.errstate(all="ignore"):
        rms = cells["norm"] / np.sqrt(cells["size"])
        before, after = rms[:-1], rms[1:]
        factor = after / before
        is_matrix = np.array([len(subject.shape) > 1 for subject in timeline.subjects])
        is_settled = is_matrix & (before >= _SMALL_RMS)
        grew = (factor >= _JUMP) & (before > 0) & (is_settled | (after >= _LARGE_RMS))
        fell = (factor <= 1 / _JUMP) & (is_settled | (before >= _LARGE_RMS / 2))
        # From a start at zero, growth in step with the training so far is what to expect.
        steps = np.array([column.checkpoint.step or 0 for column in timeline.columns], float)
        expected = np.where(steps[:-1] > 0, 2 * steps[1:] / steps[:-1], 0)[:, None]
        grew &= (factor > expected) | (is_settled & (after >= _LARGE_RMS))
        jumped = (grew | fell) & ~timeline.is_statistic & timeline.is_float & ~cells["reshaped"][1:]
        jumped &= cells["size"][1:] > 1
        if not jumped.any():
            return
        step = int(jumped.any(axis=1).argmax())
        row = int(np.where(jumped[step], np.abs(np.log(factor[step])), -1).argmax())
    earlier, later = timeline.columns[step].checkpoint, timeline.columns[step + 1].checkpoint
    name = timeline.subjects[row].name
    others = [other for other in timeline.names(jumped.any(axis=0)) if other != name]
    phrases: list[str | Link] = [
        "The norm of ",
        Link(name, later, name, against=earlier),
        f" {'jumped' if grew[step, row] else 'fell'} from {cells['norm'][step, row]:.3g}"
        f" to {cells['norm'][step + 1, row]:.3g} {later.moment}",
        f"; {words.count(len(others), 'other weight')} jumped then or later." if others else ".",
    ]
    yield Finding("norm_jump", "warning", phrases, later, [name, *others])
