"""How did each variable move through a run?"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.pairing import Rules, pair_up
from tb_ckpt_plugin.analysis.health.finding import Finding
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.history.table import Column
from tb_ckpt_plugin.analysis.tensor.distributions import Histogram, distribution
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.errors import BadRequest, CheckpointError, NotFound
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.questions.check import examine
from tb_ckpt_plugin.questions.common import Filter, Problem, Publish, unwatched
from tb_ckpt_plugin.questions.runs import CheckpointRef
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run

Metric = Literal["previous", "first", "norm", "zeros", "run"]
Mark = Literal["nan", "inf", "absent", "shape", "unreadable"]


class HistoryRequest(Filter, frozen=True):
    """The filter says what is read, and `role` which part of that the map shows.

    The metrics "previous", "first" and "run" are relative changes, and "zeros" is a share. A series
    is by default that of the run's newest checkpoint; `series_b` is the other run's.
    """

    metric: Metric = "previous"
    role: Role = "weight"
    series: str | None = None
    series_b: str | None = None


class HistoryColumn(Record, frozen=True):
    """`against` is what a change is measured from. `values` is null until the checkpoint is read.
    It and `marks` go by position in the map's `variables`."""

    checkpoint: str
    step: int | None
    against: CheckpointRef | None
    values: list[Num | None] | None
    marks: dict[int, Mark]
    problem: Problem | None = None


class History(Record, frozen=True):
    """Findings are of the whole run, worst first. `non_finite` names saves with NaN or Inf."""

    metric: Metric
    series: str
    variables: list[str]
    columns: list[HistoryColumn]
    findings: list[Finding]
    non_finite: list[str]


class TracePoint(Record, frozen=True):
    checkpoint: str
    step: int | None
    summary: Summary
    histogram: Histogram | None = None


class Trace(Record, frozen=True):
    points: list[TracePoint]

    @property
    def nbytes(self) -> int:
        return 6000 * len(self.points)


def history(run: Run, request: HistoryRequest, scanner: Scanner, other: Run | None) -> History:
    return describe(read(run, request, scanner, other), request, other or run)


def series_of(run: Run, name: str | None) -> list[Checkpoint]:
    groups = choosing.by_series(run.checkpoints)
    if name is None:
        return groups[choosing.newest(run.checkpoints, run.problem_of).series]
    if name not in groups:
        known = words.listed(list(map(repr, groups)), 10)
        raise NotFound(f"{run.name} has no series {name!r}, only {known}")
    return groups[name]


def read(
    run: Run,
    request: HistoryRequest,
    scanner: Scanner,
    other: Run | None,
    publish: Publish[RunReport] = unwatched,
) -> RunReport:
    """The report's first table is of the series that was asked for."""
    series = series_of(run, request.series)
    references = {}
    if request.metric == "run":
        if other is None:
            raise BadRequest("the metric 'run' needs another run")
        by_title = {c.title: c for c in series_of(other, request.series_b)}
        twins = {c: by_title[c.title] for c in series if c.title in by_title}
        if not twins:
            raise BadRequest(f"{run.name} and {other.name} have no step in common")
        references = {c: twin for c, twin in twins.items() if not other.problem_of(twin)}
    elif request.metric == "first":
        start = next((i for i, c in enumerate(series) if _holds(c, request.role)), len(series))
        references = dict.fromkeys(series[start + 1 :], series[start])
    selection = Filter(request.roles, request.include, request.exclude)
    return examine(run, selection, scanner, publish, first=series, references=references)


def _holds(checkpoint: Checkpoint, role: Role) -> bool:
    opened = checkpoint.unread()
    return not opened.problem() and any(v.role == role and not v.bookkeeping for v in opened)


def describe(
    report: RunReport, request: HistoryRequest, against: Run, *, digits: int | None = None
) -> History:
    """Rounding to five `digits` makes a large map a third of the size."""
    table = report.tables[0]
    rows = [row for row, info in enumerate(table.variables) if info.role == request.role]
    columns = [
        _column(column, cells[rows], request.metric, against.name, digits)
        for column, cells in zip(table.columns, table.cells(), strict=True)
    ]
    columns += [HistoryColumn(c.name, c.step, None, None, {}) for c in table.series[len(columns) :]]
    return History(
        request.metric,
        table.series[-1].series,
        [table.variables[row].name for row in rows],
        columns,
        report.findings,
        [checkpoint.name for checkpoint in report.non_finite],
    )


def _column(
    column: Column, cells: Array, metric: Metric, run: str, digits: int | None
) -> HistoryColumn:
    has_reference = metric in ("first", "run")
    change = cells["reference" if has_reference else "previous"]
    against = column.reference if has_reference else column.previous
    marked: list[tuple[Mark, Array]] = [
        ("shape", change["reshaped"]),
        ("inf", cells["infs"]),
        ("nan", cells["nans"]),
        ("unreadable" if column.problem else "absent", ~cells["present"]),
        ("unreadable", cells["unreadable"]),
    ]
    values = cells[metric] if metric in ("norm", "zeros") else change["relative"]
    if digits:
        with np.errstate(all="ignore"):
            scale = 10 ** (digits - 1 - np.floor(np.log10(values)))
            rounded = np.round(values * scale) / scale
        values = np.where(np.isfinite(rounded), rounded, values)
    return HistoryColumn(
        column.checkpoint.name,
        column.checkpoint.step,
        CheckpointRef(run, against.name) if against else None,
        np.where(np.isnan(values), np.array(None), values).tolist(),
        # Of several marks for one cell, the last wins.
        {int(row): mark for mark, chosen in marked for row in np.flatnonzero(chosen)},
        Problem.of(column.problem),
    )


def trace(
    home: Checkpoint,
    name: str,
    series: Sequence[Checkpoint],
    scanner: Scanner,
    publish: Publish[Trace] = unwatched,
    *,
    histograms: bool,
) -> Trace:
    """A variable of `home` through a series: in another run, the variable that it pairs with."""
    if home.path not in (checkpoint.path for checkpoint in series):
        name = _partner_name(home, name, series)
    points: list[TracePoint] = []
    for checkpoint, part in scanner.each(series):
        with suppress(CheckpointError):
            tensor, at = checkpoint.unread()[name].tensor, (checkpoint.name, checkpoint.step)
            if histograms:
                found = distribution(tensor, part)
                points.append(TracePoint(*at, found.summary, found.histogram))
            else:
                points.append(TracePoint(*at, part.one(Summarize(tensor))))
        publish(lambda: Trace(points.copy()))
    return Trace(points)


def _partner_name(home: Checkpoint, name: str, series: Sequence[Checkpoint]) -> str:
    for checkpoint in reversed(series):
        with suppress(CheckpointError):
            pairs = pair_up(home, checkpoint.unread(), Rules(), None)
            return next((p.b.name for p in pairs if p.a and p.b and p.a.name == name), name)
    return name
