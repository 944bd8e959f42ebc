"""What makes a checkpoint unfit to resume from: NaN, Inf and damage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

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
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.errors import BeingWritten, Changed, CheckpointError, Damaged, Gone, Incomplete
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.checkpoint import Checkpoint

#: More checkpoints than this with one kind of trouble make a single finding.
_MOST_ALIKE = 5
_NOT_WHOLE: dict[str, tuple[Severity, str]] = {
    "damaged": ("error", "is damaged"),
    "being_written": ("info", "is being written"),
    "unreadable": ("warning", "was not read"),
}


def with_non_finite(every: Sequence[HistoryArrays]) -> set[Checkpoint]:
    return {a.columns[i].checkpoint for a in every for i in np.flatnonzero(a.non_finite().any(1))}


def first_non_finite(
    every: Sequence[HistoryArrays],
    order: Sequence[Checkpoint],
    resume: Checkpoint | None,
    *,
    is_finished: bool,
) -> Iterator[Finding]:
    poisoned = with_non_finite(every)
    checkpoint = next((c for c in order if c in poisoned), None)
    if checkpoint is None:
        return
    hits = [
        (name, column.first_non_finite[name], cells[row])
        for arrays in every
        for column, cells, marks in zip(
            arrays.columns, arrays.cells, arrays.non_finite(), strict=True
        )
        if column.checkpoint is checkpoint
        for row, name in zip(np.flatnonzero(marks), arrays.names(marks), strict=True)
    ]
    name, index, cell = hits[0]
    if not (is_finished or cell["nans"] or checkpoint is not order[0]):
        return  # It may yet prove to be a constant mask.
    what = "NaN or Inf" if cell["nans"] and cell["infs"] else "NaN" if cell["nans"] else "Inf"
    place = name + (boxes.describe(index) if index else "")
    phrases: list[str | Phrase] = [
        f"First {what} {checkpoint.moment}, in ",
        link(place, checkpoint, name, index),
    ]
    if len(hits) > 1:
        phrases.append(f" and {words.count(len(hits) - 1, 'other variable')}")
    if resume:
        phrases += [". The last clean checkpoint is ", link(resume.name, resume), "."]
    else:
        phrases.append(
            ". There is no clean checkpoint before it." if order[1:] and is_finished else "."
        )
    yield finding("non_finite", "error", phrases, checkpoint, [hit[0] for hit in hits], index)


def not_whole(states: Sequence[Verified], poisoned: set[Checkpoint]) -> Iterator[Finding]:
    whole = [state.checkpoint for state in states if state.whole]
    by_kind: dict[str, list[tuple[Verified, CheckpointError]]] = defaultdict(list)
    for state in (state for state in states if not state.whole):
        cause = state.problem or next(iter(state.damaged.values()))
        if isinstance(cause, Damaged):
            by_kind["damaged"].append((state, cause))
        elif not isinstance(cause, Gone | Changed):
            by_kind["being_written" if isinstance(cause, BeingWritten) else "unreadable"].append(
                (state, cause)
            )
    for kind, alike in by_kind.items():
        severity, usual_verb = _NOT_WHOLE[kind]
        for state, cause in alike[:1] if len(alike) > _MOST_ALIKE else alike:
            verb = "is incomplete" if isinstance(cause, Incomplete) else usual_verb
            names = list(state.damaged)
            within = f" in {words.listed(names)}" if names and not state.problem else ""
            phrases: list[str | Phrase] = [
                link(as_subject(state.checkpoint), state.checkpoint, names[0] if names else None),
                f" {verb}." if kind == "being_written" else f" {verb}{within}: {cause}.",
            ]
            if len(alike) > _MOST_ALIKE:
                others = [other.checkpoint.name for other, _ in alike[1:]]
                phrases.append(f" The same goes for {words.listed(others)}.")
            if whole and kind == "damaged":
                newest = link(whole[-1].name, whole[-1])
                caveat = ", but it holds NaN or Inf." if whole[-1] in poisoned else "."
                phrases += [" The newest whole checkpoint is ", newest, caveat]
            yield finding(kind, severity, phrases, state.checkpoint, names)
