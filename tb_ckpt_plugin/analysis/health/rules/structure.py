"""Weights that appear, vanish, or change name or shape."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import Finding, Phrase, Severity, finding, link
from tb_ckpt_plugin.model import boxes


def changes(arrays: HistoryArrays) -> Iterator[Finding]:
    arrays = arrays.training(past_non_finite=True)
    present = arrays.cells["present"]
    new, old = np.zeros_like(present), np.zeros_like(present)
    for step, column in enumerate(arrays.columns):
        if renames := column.former_names:
            former = set(renames.values())
            new[step] = [info.name in renames for info in arrays.variables]
            old[step] = [info.name in former for info in arrays.variables]
    events = {
        "appeared": present[1:] & ~present[:-1] & ~new[1:],
        "vanished": present[:-1] & ~present[1:] & ~old[1:],
        "renamed": new[1:],
        "shape_changed": arrays.cells["previous"]["reshaped"][1:],
    }
    for kind, happened in events.items():
        steps = np.flatnonzero(happened.any(axis=1) & arrays.judged[1:])
        if not len(steps):
            continue
        first = happened[steps[0]]
        before, column = arrays.columns[steps[0]].checkpoint, arrays.columns[steps[0] + 1]
        names = arrays.names(first)
        verb = "changed name" if kind == "renamed" else kind
        if kind == "shape_changed":
            then, now = map(boxes.describe, column.shapes[names[0]])
            verb = f"changed shape from {then} to {now}" if len(names) == 1 else "changed shape"
        again = (
            f", and others at {words.count(len(steps) - 1, 'later save')}" if len(steps) > 1 else ""
        )
        phrases: list[str | Phrase] = [
            link(arrays.describe(first), column.checkpoint, names[0], against=before),
            f" {verb} {column.checkpoint.moment}{again}.",
        ]
        every = dict.fromkeys(names + arrays.names(happened.any(axis=0)))
        # An observer takes its shape from the first batch, and a log grows at every save.
        is_log = (happened.sum(axis=0) > 1) & ~arrays.is_parameter
        are_buffers = (arrays.is_tracked | is_log)[happened.any(axis=0)].all()
        is_usual = kind == "renamed" or (kind == "shape_changed" and are_buffers)
        severity: Severity = "info" if is_usual else "warning"
        yield finding(kind, severity, phrases, column.checkpoint, list(every))
