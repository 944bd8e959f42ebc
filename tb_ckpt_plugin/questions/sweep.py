"""How do many runs differ as whole models, and which are alike?"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin import limits, words
from tb_ckpt_plugin.analysis.health.finding import Severity
from tb_ckpt_plugin.analysis.sweep import arrangement, columns, paths
from tb_ckpt_plugin.analysis.sweep.columns import SettingColumn
from tb_ckpt_plugin.analysis.sweep.paths import Paths
from tb_ckpt_plugin.analysis.sweep.space import Space, bytes_to_place, place
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import text
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.questions import long_runs, scalars
from tb_ckpt_plugin.questions.common import Publish, unwatched
from tb_ckpt_plugin.questions.examining import ReadPlan, examine
from tb_ckpt_plugin.questions.history import track_of
from tb_ckpt_plugin.questions.settings import settings_of
from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run


class Member(NamedTuple):
    run: Run
    checkpoint: Checkpoint


class SweepRequest(Record, frozen=True):
    """`source` and `tag` choose the scalar, and `placements` are (run, tag, formula)."""

    source: str | None = None
    tag: str | None = None
    placements: tuple[tuple[str, str, str], ...] = ()


class WorstFinding(Record, frozen=True):
    severity: Severity
    kind: str
    step: int | None
    message: str


class SweepRow(Record, frozen=True):
    """`best` names the run's best save by the scalar, and `change` is |B - A| / |A| from the first
    row. `finding` is the run's worst error or warning, or else a save that was still being written.
    It is known once the run `is_examined`."""

    run: str
    checkpoint: str
    step: int | None
    scalar: Num | None
    best: str | None
    change: Num | None = None
    set_aside: str | None = None
    is_far: bool = False
    is_examined: bool = False
    finding: WorstFinding | None = None


class DistanceMatrix(Record, frozen=True):
    """`rows` are positions in the table, with alike runs together. The distances are over the
    `shared` values that all of them have, of `largest` in the largest model."""

    rows: list[int]
    distances: list[list[Num]]
    shared: int
    largest: int
    is_inferred: bool


class Sweep(Record, frozen=True):
    """The `matrix` and the `paths` are null until they are measured."""

    verdict: str
    rows: list[SweepRow]
    settings: list[SettingColumn]
    scalar: str | None
    matrix: DistanceMatrix | None = None
    paths: Paths | None = None


def sweep(
    members: Sequence[Member],
    request: SweepRequest,
    scanner: Scanner,
    publish: Publish[Sweep] = unwatched,
) -> Sweep:
    limits.require(len(members), limits.RUNS_COMPARED, "the number of runs")
    runs = {member.run.name: member.run for member in members}
    tracks = {run.name: track_of(run, own.series).checkpoints for run, own in members}
    found = _listed(members, request, scanner.within(0, 0.05))

    def concluded() -> Sweep:
        return replace(found, verdict=_verdict(found))

    publish(concluded)
    checkpoints = [member.checkpoint for member in members]
    plans = [(run, ReadPlan()) for run in runs.values()]
    on_paths = [save for track in paths.thinned(list(tracks.values())) for save in track]
    of_matrix, of_paths = (bytes_to_place(some, scanner) for some in (checkpoints, on_paths))
    # The matrix need not wait for a choice that is about all the other saves.
    is_quick = not scanner.budget.exceeds(of_matrix, checkpoints[0].path)
    if not is_quick:
        long_runs.announce(plans, scanner, besides=of_matrix + of_paths)
    found = _with_distances(found, place(checkpoints, scanner.within(0.05, 0.2)))
    publish(concluded)
    if is_quick:
        long_runs.announce(plans, scanner, besides=of_paths)
    drawn = paths.paths(list(tracks), list(tracks.values()), scanner.within(0.2, 0.5))
    found = replace(found, paths=drawn)
    for run, part in scanner.within(0.5, 1).each(list(runs.values())):
        publish(concluded)
        worst = _worst_finding(run, part)
        rows = [
            replace(row, is_examined=True, finding=worst) if row.run == run.name else row
            for row in found.rows
        ]
        found = replace(found, rows=rows)
    return concluded()


def relisted(found: Sweep, members: Sequence[Member], request: SweepRequest) -> Sweep:
    """With the settings and scalars as they are now. Their files are no part of a run's version."""
    now = _listed(members, request, Scanner())
    pairs = zip(found.rows, now.rows, strict=True)
    rows = [replace(row, scalar=new.scalar, best=new.best) for row, new in pairs]
    found = replace(found, rows=rows, settings=now.settings, scalar=now.scalar)
    return replace(found, verdict=_verdict(found))


def _listed(members: Sequence[Member], request: SweepRequest, scanner: Scanner) -> Sweep:
    """All that can be told without reading weights."""
    rated, settings = [], []
    for (run, checkpoint), _ in scanner.each(members):
        own = tuple((tag, formula) for of, tag, formula in request.placements if of == run.name)
        asked = scalars.ScalarsRequest(request.source, request.tag, own, curve=False)
        rated.append(scalars.scalars(run, asked))
        try:
            settings.append(settings_of(checkpoint, run))
        except CheckpointError:
            settings.append({})  # The row is set aside, with this error as its reason.
    # A run without the scalar falls back on another, whose values must not share the column.
    labels = list(map(_label, rated))
    asked_for = [
        label
        for label, one in zip(labels, rated, strict=True)
        if one.chosen and one.chosen.tag == request.tag
    ]
    counts = Counter(filter(None, asked_for or labels))
    label = max(counts, key=counts.__getitem__, default=None)
    rows = []
    for (run, checkpoint), one, own_label in zip(members, rated, labels, strict=True):
        answer = one if own_label == label else scalars.named(run, label)
        value = next((at.value for at in answer.saves if at.checkpoint == checkpoint.name), None)
        rows.append(SweepRow(run.name, checkpoint.name, checkpoint.step, value, answer.best))
    return Sweep("", rows, columns.of_settings(settings), label)


def _label(answer: scalars.Scalars) -> str | None:
    chosen = answer.chosen and (answer.chosen.source, answer.chosen.tag)
    return next((c.label for c in answer.choices if (c.source, c.tag) == chosen), None)


def _with_distances(found: Sweep, space: Space) -> Sweep:
    rows = [replace(row, set_aside=space.set_aside.get(at)) for at, row in enumerate(found.rows)]
    if not space.placed:
        return replace(found, rows=rows, matrix=DistanceMatrix([], [], 0, 0, False))
    between, norms = np.array(space.between), np.array(space.norms)
    far = arrangement.far(between, norms, space.placed)
    has_baseline = space.placed[0] == 0 and norms[0] > 0
    for model, at in enumerate(space.placed):
        change = float(between[0, model] / norms[0]) if has_baseline else None
        rows[at] = replace(rows[at], change=change, is_far=bool(far[model]))
    # Outliers come last, where they part no group.
    order = [
        int(some[at])
        for some in (np.flatnonzero(~far), np.flatnonzero(far))
        for at in arrangement.order(between[np.ix_(some, some)])
    ]
    matrix = DistanceMatrix(
        [space.placed[model] for model in order],
        between[np.ix_(order, order)].tolist(),
        space.shared,
        space.largest,
        space.is_inferred,
    )
    return replace(found, rows=rows, matrix=matrix)


def _worst_finding(run: Run, scanner: Scanner) -> WorstFinding | None:
    for worst in examine(run, ReadPlan(), scanner, unwatched).findings:
        if worst.severity != "info" or worst.kind == "being_written":
            return WorstFinding(worst.severity, worst.kind, worst.step, worst.message)
    return None


def _verdict(found: Sweep) -> str:
    rows, sentences = found.rows, []
    apart = [row.run for row in rows if row.is_far]
    aside = [row.run for row in rows if row.set_aside]
    stored = [column.label for column in found.settings if None not in column.values]
    counted = words.count(len(rows), "run" if len({r.run for r in rows}) == len(rows) else "save")
    sentences.append(
        f"{counted} that differ in {words.listed(stored)}." if stored else f"{counted}."
    )
    if apart:
        verb = "lies" if len(apart) == 1 else "lie"
        sentences.append(f"{words.listed(apart)} {verb} far from the rest.")
    if label := _grouping(found):
        sentences.append(f"{'The rest' if apart else 'Their weights'} group by {label}.")
    way = tags.direction(found.scalar or "")
    rated = {
        row.scalar: row.run for row in rows if row.scalar is not None and math.isfinite(row.scalar)
    }
    if way and len(rated) > 1:
        best, word = (min(rated), "lowest") if way == "lower" else (max(rated), "highest")
        winners = [row.run for row in rows if row.scalar == best]
        verb = "has" if len(winners) == 1 else "have"
        sentences.append(f"{words.listed(winners)} {verb} the {word} {found.scalar}.")
    if aside:
        sentences.append(f"{words.listed(aside)} {'is' if len(aside) == 1 else 'are'} set aside.")
    return " ".join(sentences)


def _grouping(found: Sweep) -> str | None:
    """What the runs that are no outliers group by, if the distances bear that out for every one."""
    if found.matrix is None:
        return None
    near = [model for model, at in enumerate(found.matrix.rows) if not found.rows[at].is_far]
    for column in (*found.settings, *columns.of_names([row.run for row in found.rows])):
        labels = [column.values[found.matrix.rows[model]] for model in near]
        if labels and None not in labels:
            between = np.array(found.matrix.distances)[np.ix_(near, near)]
            if arrangement.groups_by(between, labels):
                return column.label
    return None


def as_csv(found: Sweep) -> str:
    """The table with every setting that varies, and then each run's row of the matrix."""
    placed = found.matrix.rows if found.matrix else []
    distances = dict(zip(placed, found.matrix.distances, strict=True)) if found.matrix else {}
    header = [
        *("run", "checkpoint", "step"),
        *(column.name for column in found.settings),
        *(found.scalar or "scalar", "rel_l2", "set_aside", "severity", "finding"),
        *(f"distance to {found.rows[at].run}/{found.rows[at].checkpoint}" for at in placed),
    ]
    lines: list[Sequence[object]] = [header]
    for at, row in enumerate(found.rows):
        unfound = "none" if row.is_examined else "not examined", None
        lines.append(
            [
                *(row.run, row.checkpoint, row.step),
                *(column.values[at] for column in found.settings),
                *(row.scalar, row.change, row.set_aside),
                *((row.finding.severity, row.finding.message) if row.finding else unfound),
                *distances.get(at, [None] * len(placed)),
            ]
        )
    return text.to_csv(
        [text.inert_cell(cell) if isinstance(cell, str) else cell for cell in line]
        for line in lines
    )
