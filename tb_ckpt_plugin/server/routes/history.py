"""A whole series."""

from collections.abc import Sequence
from typing import Any

from werkzeug import Response

from tb_ckpt_plugin.analysis.history import maps, traces
from tb_ckpt_plugin.analysis.history.survey import Baseline, HistoryTable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import ROLES
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import Query
from tb_ckpt_plugin.workspace.history import SeriesReport
from tb_ckpt_plugin.workspace.jobs import Job, Outcome

_BYTES_PER_POINT = 6000


def _versions(series: Sequence[Checkpoint]) -> tuple[str, ...]:
    return tuple(checkpoint.version for checkpoint in series)


def _examine(query: Query, series: Sequence[Checkpoint]) -> Outcome:
    def work(job: Job[SeriesReport], scanner: Scanner) -> SeriesReport:
        job.result = examination = SeriesReport(series)
        job.nbytes = examination.run(scanner).nbytes
        return examination

    return query.poll(("examination", _versions(series)), work)


def history(query: Query) -> Response:
    run = query.text("run")
    series = query.catalog.run(run, query.text("series", ""))
    metric, role = query.choice("metric", maps.METRICS), query.choice("role", ROLES)
    baseline: Baseline = "first" if metric == "first" else "previous"
    key: object = baseline
    if metric == "run":
        run = query.text("run_b")
        baseline = other = query.catalog.run(run, query.text("series_b", ""))
        key = _versions(other)

    def work(job: Job[HistoryTable], scanner: Scanner) -> HistoryTable:
        job.result = survey = HistoryTable(series, role, baseline)
        job.nbytes = survey.finish(scanner).nbytes
        return survey

    if role == "weight" and baseline == "previous":
        # The findings need this very survey, so one job serves both.
        examination = _examine(query, series).result
        weights = examination.weights if examination else HistoryTable(series, role, baseline)
        done = len(weights.columns) == len(series)
        outcome = Outcome(done, len(weights.columns) / (len(series) or 1), weights)
    else:
        outcome = query.poll(("survey", _versions(series), role, key), work)
    return responses.slow(
        query.request, outcome, lambda s: maps.history_map(s, metric, run, is_rough=True)
    )


def findings(query: Query) -> Response:
    def encode(examination: SeriesReport) -> dict[str, Any]:
        return {
            "findings": [
                {**f.as_json(), "phrases": f.phrases_json()} for f in examination.findings
            ],
            "non_finite": examination.non_finite,
        }

    series = query.catalog.run(query.text("run"), query.text("series", ""))
    return responses.slow(query.request, _examine(query, series), encode)


def trace(query: Query) -> Response:
    home, histograms = query.checkpoint(), query.flag("histograms", default=False)
    name, run = home[query.text("variable")].name, query.text("of_run")
    series = query.catalog.run(run, query.text("of_series", ""))
    is_own = home.path in (checkpoint.path for checkpoint in series)

    def work(job: Job[list[Any]], scanner: Scanner) -> list[Any]:
        job.result = points = []
        job.nbytes = _BYTES_PER_POINT * len(series)
        wanted = name if is_own else traces.partner_name(home, name, series)
        for point in traces.trace(series, wanted, scanner, histograms=histograms):
            points.append(point)
        return points

    key = ("trace", _versions(series), is_own or home.version, name, histograms)
    return responses.slow(
        query.request, query.poll(key, work), lambda points: {"points": points[:]}
    )
