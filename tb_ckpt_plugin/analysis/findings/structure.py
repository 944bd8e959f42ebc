"""Weights that appear, vanish or change shape."""

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin.analysis.findings.finding import Finding, Link
from tb_ckpt_plugin.analysis.findings.timeline import Timeline
from tb_ckpt_plugin.core import boxes, text


def find(timeline: Timeline) -> Iterator[Finding]:
    present = timeline.cells["present"]
    events = {
        "appeared": present[1:] & ~present[:-1],
        "vanished": present[:-1] & ~present[1:],
        "shape_changed": timeline.cells["reshaped"][1:],
    }
    for kind, happened in events.items():
        steps = np.flatnonzero(happened.any(axis=1))
        if not len(steps):
            continue
        first = happened[steps[0]]
        before, column = timeline.columns[steps[0]].checkpoint, timeline.columns[steps[0] + 1]
        names = timeline.names(first)
        verb = kind
        if kind == "shape_changed":
            old, new = map(boxes.describe, column.shapes[names[0]])
            verb = f"changed shape from {old} to {new}" if len(names) == 1 else "changed shape"
        again = (
            f", and others at {text.count(len(steps) - 1, 'later save')}" if len(steps) > 1 else ""
        )
        phrases: list[str | Link] = [
            Link(timeline.describe(first), column.checkpoint, names[0], against=before),
            f" {verb} at {column.checkpoint.title}{again}.",
        ]
        every = dict.fromkeys(names + timeline.names(happened.any(axis=0)))
        yield Finding(kind, "warning", phrases, column.checkpoint, list(every))
