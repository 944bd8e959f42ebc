"""Weights that do not move. Only what a healthy run never does is a warning."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import (
    Finding,
    Phrase,
    Severity,
    finding,
    link,
    subject,
)
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.names import parse


def unchanged(arrays: HistoryArrays) -> Iterator[Finding]:
    if len(arrays.columns) < 2 or not arrays.variables:
        return
    changed = arrays.cells["previous"]["count"][1:]
    present = arrays.cells["present"]
    same_variables = (present[1:] == present[:-1]).all(axis=1)
    repeated = ((changed == 0) | ~present[1:]).all(axis=1) & same_variables
    statistics = arrays.is_statistic
    yield from _repeated_saves(arrays, repeated)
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
    kind: str, severity: Severity, arrays: HistoryArrays, chosen: Array, topic: str, rest: str
) -> Finding:
    """A finding about the whole series, which leads to its first save against its last."""
    first, last = arrays.columns[0].checkpoint, arrays.columns[-1].checkpoint
    names = arrays.names(chosen)
    evidence = link(topic, last, names[0], against=first)
    return finding(
        kind, severity, [evidence, f" between {first.title} and {last.title}{rest}"], last, names
    )


def _repeated_saves(arrays: HistoryArrays, repeated: Array) -> Iterator[Finding]:
    positions = np.flatnonzero(repeated & arrays.judged[1:])
    if not len(positions):
        return
    saves = [(arrays.columns[i].checkpoint, arrays.columns[i + 1].checkpoint) for i in positions]
    # Saving once more as training ends is harmless.
    odd = [(a, b) for a, b in saves if a.step != b.step or a.step is None]
    before, after = (odd or saves)[0]
    more = f"; the same goes for {words.count(len(saves) - 1, 'other save')}" if saves[1:] else ""
    phrases: list[str | Phrase] = [
        subject(after, against=before),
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
            topic = f"{arrays.describe(chosen)} never changed"
            yield _span("never_changed", severity, arrays, chosen, topic, rest)

    layers = [parse(info.name).scope for info in arrays.variables]
    still = {layers[row] for row in np.flatnonzero(never)}
    still -= {layers[row] for row in np.flatnonzero(~never & ~moved_statistics & arrays.is_float)}
    drifting = moved_statistics & np.array([layer in still for layer in layers])
    if drifting.any():
        where = words.listed(list(dict.fromkeys(layers[row] for row in np.flatnonzero(drifting))))
        topic = f"In {where}, only normalisation statistics moved"
        yield _span(
            "only_statistics",
            "info",
            arrays,
            drifting,
            topic,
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


def all_zero(arrays: HistoryArrays) -> Iterator[Finding]:
    if not arrays.columns or arrays.columns[-1].checkpoint.step == 0:
        return
    cells, last = arrays.cells, arrays.columns[-1].checkpoint
    zero = (cells["zeros"][-1] == 1) & arrays.is_learned & ~arrays.frozen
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
