"""How did each variable move through a run?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.finding import Finding
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.history import roll_ups
from tb_ckpt_plugin.analysis.history.roll_ups import Grouping
from tb_ckpt_plugin.analysis.history.table import Column, HistoryTable
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.discovery.saves import Track, saves_of, tracks_of
from tb_ckpt_plugin.errors import BadRequest, NotFound
from tb_ckpt_plugin.model import tables
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.questions import long_runs
from tb_ckpt_plugin.questions.check import CheckedRun, CheckRequest, Coverage, Outcome, conclude
from tb_ckpt_plugin.questions.common import Filter, Problem, Publish, Steps, unwatched
from tb_ckpt_plugin.questions.examining import ReadPlan
from tb_ckpt_plugin.questions.runs import CheckpointRef, checkpoint_in
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run

Metric = Literal["previous", "first", "norm", "zeros", "run", "base"]
Mark = Literal["nan", "inf", "absent", "shape", "unreadable"]


class HistoryRequest(Filter, frozen=True):
    """The filter and the steps say what is read, and `role` which part of that the map shows.

    The metrics "previous", "first" and "run" are relative changes, and "zeros" is a share. A series
    is by default that of the run's newest checkpoint; `series_b` is the other run's. Runs
    that share no step are an error, unless `lenient`.

    The metric "base" is the relative change from one fixed checkpoint, which the other run has
    under the name `checkpoint_b`. With `by`, the map's rows are groups of variables.
    """

    metric: Metric = "previous"
    by: Grouping = "variable"
    checkpoint_b: str | None = None
    role: Role = "weight"
    series: str | None = None
    series_b: str | None = None
    first_step: int | None = None
    last_step: int | None = None
    every: int = 1
    lenient: bool = False

    @property
    def selection(self) -> Filter:
        return Filter(self.roles, self.include, self.exclude, self.within)

    @property
    def to_read(self) -> HistoryRequest:
        """Without what only chooses a view. Requests that agree in this share one `read`."""
        metric = "previous" if self.metric in ("norm", "zeros") else self.metric
        role = self.role if metric == "first" else "weight"
        return replace(self, metric=metric, role=role, by="variable")


@tables.tabular("checkpoint", "step", "whole", "whole_mark")
class HistoryColumn(Record, frozen=True):
    """`against` is what a change is measured from. `values` is null until the checkpoint is read.
    It and `marks` go by position in the map's `variables`. `whole` and `whole_mark` are those of
    all the variables together."""

    checkpoint: str
    step: int | None
    against: CheckpointRef | None
    values: list[Num | None] | None
    marks: dict[int, Mark]
    problem: Problem | None = None
    whole: Num | None = None
    whole_mark: Mark | None = None
    #: In a quick look, whether each value comes from a sample.
    sampled: list[bool] | None = None


class History(Record, frozen=True):
    """The map is of one series, with the `best` or `last` saves of the same model. The other
    fields are of the whole run, as far as it was read, and are those of a check.
    For the metric "run", `parting` says where the two runs start to differ."""

    metric: Metric
    series: str
    variables: list[str]
    columns: list[HistoryColumn]
    verdict: str
    outcome: Outcome
    coverage: Coverage
    findings: list[Finding]
    resume: CheckedRun
    non_finite: list[str]
    damaged: list[str]
    parting: str | None = None
    #: What a command's flags did to the stored values, in sentences.
    derivation: tuple[str, ...] = ()

    def __repr__(self) -> str:
        size = f"{len(self.variables):,} variables x {len(self.columns):,} checkpoints"
        return f"<History {self.metric}, {size}: {self.verdict}>"

    def _repr_html_(self) -> str:
        header = ["", *(c.checkpoint if c.step is None else c.step for c in self.columns)]
        rows = (
            [name, *(c.marks.get(row) or (c.values and c.values[row]) for c in self.columns)]
            for row, name in enumerate(self.variables)
        )
        values = tables.html_table(self.metric, header, rows, len(self.variables))
        return tables.html_of(self.verdict, self.findings) + values


def history(run: Run, request: HistoryRequest, scanner: Scanner, other: Run | None) -> History:
    return describe(read(run, request, scanner, other), request, run, other)


def track_of(run: Run, series: str | None) -> Track:
    if series is None:
        series = choosing.newest(run.checkpoints, run.problem_of).series
    for track in tracks_of(saves_of(run.checkpoints)):
        if any(checkpoint.series == series for checkpoint in track.checkpoints):
            return track
    known = words.listed(list(map(repr, choosing.by_series(run.checkpoints))), 10)
    raise NotFound(f"{run.name} has no series {series!r}, only {known}")


def read(
    run: Run,
    request: HistoryRequest,
    scanner: Scanner,
    other: Run | None,
    publish: Publish[RunReport] = unwatched,
    opened: long_runs.Opener = lambda checkpoint: checkpoint,
) -> RunReport:
    """The report's first table is of the series that was asked for."""
    plan = plan_of(run, request, other)
    return long_runs.examine_with_previews(run, plan, scanner, publish, opened)


def plan_of(run: Run, request: HistoryRequest, other: Run | None) -> ReadPlan:
    track = track_of(run, request.series)
    steps = Steps(request.first_step, request.last_step, request.every)
    own, chosen = steps.choose(track.checkpoints), steps.choose(run.checkpoints)
    if not own:
        raise BadRequest(f"{run.name} has no checkpoint within those steps")
    references = {}
    if request.metric == "run":
        if other is None:
            raise BadRequest("the metric 'run' needs another run")
        twins = _twins(own, other, request)
        if not twins and not request.lenient:
            raise BadRequest(f"{run.name} and {other.name} have no step in common")
        references = {c: twin for c, twin in twins.items() if not other.problem_of(twin)}
    elif request.metric == "base":
        references = dict.fromkeys(own, _base(other, request))
    elif request.metric == "first":
        sound = (c for c in own if c not in track.extras and not run.problem_of(c))
        first = next((checkpoint for checkpoint in sound if _holds(checkpoint, request.role)), None)
        references = dict.fromkeys(own[own.index(first) + 1 :], first) if first else {}
    selection = request.selection
    is_narrowed = selection != Filter() or len(chosen) < len(run.checkpoints)
    return ReadPlan(selection, track._replace(checkpoints=own), is_narrowed, references)


def _base(other: Run | None, request: HistoryRequest) -> Checkpoint:
    if other is None or request.checkpoint_b is None:
        raise BadRequest("the metric 'base' needs a checkpoint to measure from")
    base = checkpoint_in(other, request.checkpoint_b)
    if problem := other.problem_of(base):
        raise problem
    return base


def _twins(
    series: Sequence[Checkpoint], other: Run, request: HistoryRequest
) -> dict[Checkpoint, Checkpoint]:
    """For each checkpoint, the other run's of the same step, where there is one."""
    by_title = {c.title: c for c in track_of(other, request.series_b).checkpoints}
    return {c: by_title[c.title] for c in series if c.title in by_title}


def _holds(checkpoint: Checkpoint, role: Role) -> bool:
    return any(v.role == role and not v.bookkeeping for v in checkpoint.unread())


def describe(
    report: RunReport,
    request: HistoryRequest,
    run: Run,
    other: Run | None,
    *,
    digits: int | None = None,
    judged: RunReport | None = None,
) -> History:
    """Rounding to five `digits` makes a large map a third of the size. The findings are those of
    `judged`, if that is another report than the map's."""
    evidence, table, against = report.evidence, report.evidence.tables[0], other or run
    rows = [row for row, info in enumerate(table.variables) if info.role == request.role]
    arrays = HistoryArrays(table, request.role, evidence.states, ())
    # Inf that is there on purpose, as in a mask, gets no mark.
    is_meant = ~arrays.non_finite.any(axis=0) & arrays.cells["infs"].any(axis=0)
    positions = {table.variables[row].name: position for position, row in enumerate(rows)}
    by_variable = table.cells[:, rows]
    for column, cells in zip(table.columns, by_variable, strict=True):
        cells["infs"][is_meant] = 0
        damaged = evidence.states[column.checkpoint].damaged
        cells["unreadable"][[positions[name] for name in damaged if name in positions]] = True
    infos = [table.variables[row] for row in rows]
    labels, shown = [info.name for info in infos], by_variable
    if request.by != "variable":
        groups = roll_ups.grouped(infos, request.by)
        labels, shown = list(groups), roll_ups.rolled_up(by_variable, list(groups.values()))
    # The whole model goes through the same steps as a last row.
    shown = np.hstack([shown, roll_ups.rolled_up(by_variable, [roll_ups.learned(infos)])])
    columns = [
        _column(column, cells, request.metric, against.name, digits)
        for column, cells in zip(table.columns, shown, strict=True)
    ]
    waiting = table.checkpoints[len(columns) :]
    columns += [HistoryColumn(c.name, c.step, None, None, {}) for c in waiting]
    in_part = request.selection != Filter()
    health = conclude([judged or report], CheckRequest(), run.unlisted, in_part=in_part)
    answer = History(
        metric=request.metric,
        series=table.name,
        variables=labels,
        columns=columns,
        verdict=health.verdict,
        outcome=health.outcome,
        coverage=health.coverage,
        findings=health.findings,
        resume=health.runs[0],
        non_finite=[each.checkpoint for each in health.checkpoints if each.non_finite],
        damaged=[name for f in health.findings if f.kind == "damaged" for name in f.checkpoints],
        parting=_parting(table, rows, request, against) if request.metric == "run" else None,
    )
    return _as_quick_look(answer, report) if isinstance(report, long_runs.QuickReport) else answer


def _as_quick_look(answer: History, report: long_runs.QuickReport) -> History:
    """Marks what was sampled, and takes back all that only a full read could say."""
    known = {info.name for info in report.evidence.tables[0].variables}
    columns = answer.columns.copy()
    for position, names in enumerate(report.sampled):
        if names:
            # A row that is no variable is a group, which may hold any of them.
            flags = [name in names or name not in known for name in answer.variables]
            columns[position] = replace(columns[position], sampled=flags)
    verdict = "Nothing has been read yet."
    if report.sampled:
        verdict = "Quick look: these are samples, which can miss NaN, damage and small changes."
    return replace(answer, columns=columns, verdict=verdict, outcome="unknown", parting=None)


def _parting(
    table: HistoryTable, rows: list[int], request: HistoryRequest, other: Run
) -> str | None:
    if not _twins(table.checkpoints, other, request):
        return f"This run and the run {other.name!r} share no step, so there is nothing to compare."
    if len(table.columns) < len(table.checkpoints):
        return None
    which = "paired" if request.selection == Filter() else "chosen and paired"
    subject, same = f"At the steps compared, the {which} variables", None
    for column, all_cells in zip(table.columns, table.cells, strict=True):
        cells, title = all_cells[rows], column.checkpoint.title
        # Unlike the relative change, the count includes values that turned NaN on one side.
        changed = cells["reference"]["count"]
        if (changed > 0).any() or cells["reference"]["reshaped"].any():
            if same:
                return f"{subject} are identical up to {same}, and part at {title}."
            return f"The runs differ already at {title}, the first that could be compared."
        if (changed == 0).any() and not cells["unreadable"].any():
            same = title
    if same:
        return f"{subject} are identical up to {same}, the last that could be compared."
    return "The runs could not be compared: no variables pair up at a step that both can read."


def _column(
    column: Column, cells: Array, metric: Metric, run: str, digits: int | None
) -> HistoryColumn:
    has_reference = metric in ("first", "run", "base")
    change = cells["reference" if has_reference else "previous"]
    against = column.reference if has_reference else column.previous
    marked: list[tuple[Mark, Array]] = [
        ("shape", change["reshaped"]),
        ("nan", change["from_non_finite"] & (metric not in ("norm", "zeros"))),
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
    *values_of_rows, whole = np.where(np.isnan(values), np.array(None), values).tolist()
    # Of several marks for one cell, the last wins.
    marks = {int(row): mark for mark, chosen in marked for row in np.flatnonzero(chosen)}
    whole_mark = marks.pop(len(values_of_rows), None)
    return HistoryColumn(
        column.checkpoint.name,
        column.checkpoint.step,
        CheckpointRef(run, against.name) if against else None,
        values_of_rows,
        marks,
        Problem.of(column.problem),
        whole,
        whole_mark,
    )
