"""What makes a checkpoint unfit to resume from: NaN, Inf and damage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.finding import Finding, Link, Severity, as_subject
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.health.timeline import HistoryArrays
from tb_ckpt_plugin.analysis.history.survey import Column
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


def find(
    timelines: Sequence[HistoryArrays], verified: Sequence[Verified], *, is_finished: bool
) -> Iterator[Finding]:
    states = {c.checkpoint: Verified(c.checkpoint, None) for c in timelines[0].all_columns}
    columns = [column for timeline in timelines for column in timeline.all_columns]
    sightings: list[Verified | Column] = [*verified, *columns]
    for seen in sightings:
        state = states[seen.checkpoint]
        state.problem = state.problem or seen.problem
        state.damaged = seen.damaged | state.damaged
    whole = [checkpoint for checkpoint, state in states.items() if state.whole]
    yield from _first_non_finite(timelines, list(states), whole, is_finished)
    if is_finished:
        yield from _not_whole(
            [state for state in states.values() if not state.whole],
            whole,
            spoiled_checkpoints(timelines),
        )


def spoiled_checkpoints(timelines: Sequence[HistoryArrays]) -> set[Checkpoint]:
    return {
        t.columns[i].checkpoint
        for t in timelines
        for i in np.flatnonzero(t.non_finite().any(axis=1))
    }


def _first_non_finite(
    timelines: Sequence[HistoryArrays],
    order: list[Checkpoint],
    whole: list[Checkpoint],
    is_finished: bool,
) -> Iterator[Finding]:
    spoiled = spoiled_checkpoints(timelines)
    checkpoint = next((c for c in order if c in spoiled), None)
    if checkpoint is None:
        return
    hits = [
        (timeline.subjects[row].name, column.spots[timeline.subjects[row].name], column.cells[row])
        for timeline in timelines
        for column, marks in zip(timeline.columns, timeline.non_finite(), strict=True)
        if column.checkpoint is checkpoint
        for row in np.flatnonzero(marks).tolist()
    ]
    name, index, cell = hits[0]
    if not (is_finished or cell["nans"] or checkpoint is not order[0]):
        return  # It may yet prove to be a constant mask.
    what = "NaN or Inf" if cell["nans"] and cell["infs"] else "NaN" if cell["nans"] else "Inf"
    place = name + (boxes.describe(index) if index else "")
    phrases: list[str | Link] = [
        f"First {what} {checkpoint.moment}, in ",
        Link(place, checkpoint, name, index),
    ]
    if len(hits) > 1:
        phrases.append(f" and {words.count(len(hits) - 1, 'other variable')}")
    earlier = set(order[: order.index(checkpoint)])
    if clean := [c for c in whole if c in earlier]:
        phrases += [". The last clean checkpoint is ", Link(clean[-1].name, clean[-1]), "."]
    else:
        phrases.append(". There is no clean checkpoint before it." if len(order) > 1 else ".")
    yield Finding("non_finite", "error", phrases, checkpoint, [hit[0] for hit in hits], index)


def _not_whole(
    states: Sequence[Verified], whole: Sequence[Checkpoint], spoiled: set[Checkpoint]
) -> Iterator[Finding]:
    by_kind: dict[str, list[tuple[Verified, CheckpointError]]] = defaultdict(list)
    for state in states:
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
            phrases: list[str | Link] = [
                Link(as_subject(state.checkpoint), state.checkpoint, names[0] if names else None),
                f" {verb}." if kind == "being_written" else f" {verb}{within}: {cause}.",
            ]
            if len(alike) > _MOST_ALIKE:
                others = [other.checkpoint.name for other, _ in alike[1:]]
                phrases.append(f" The same goes for {words.listed(others)}.")
            if whole and kind == "damaged":
                newest = Link(whole[-1].name, whole[-1])
                caveat = ", but it holds NaN or Inf." if whole[-1] in spoiled else "."
                phrases += [" The newest whole checkpoint is ", newest, caveat]
            yield Finding(kind, severity, phrases, state.checkpoint, names)
