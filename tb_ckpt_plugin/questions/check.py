"""Is a run healthy, and where can it be resumed from?"""

from collections.abc import Mapping, Sequence
from functools import partial

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health import integrity
from tb_ckpt_plugin.analysis.health.finding import Finding
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.history.table import HistoryTable, read_series
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Filter, Problem, Publish, unwatched
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run


class DamagedVariable(Record, frozen=True):
    variable: str
    message: str


class CheckedCheckpoint(Record, frozen=True):
    """`checksummed` says how many of the `variables` have a stored checksum."""

    run: str
    checkpoint: str
    whole: bool
    checksummed: int
    variables: int
    damaged: list[DamagedVariable]
    problem: Problem | None = None


class CheckedRun(Record, frozen=True):
    """`resume_from` is a path, and `resume_checkpoint` the name of that checkpoint in the run."""

    name: str
    resume_from: str | None
    resume_checkpoint: str | None


class Check(Record, frozen=True):
    verdict: str
    findings: list[Finding]
    runs: list[CheckedRun]
    checkpoints: list[CheckedCheckpoint]


def check(runs: Sequence[Run], scanner: Scanner, publish: Publish[Check] = unwatched) -> Check:
    """Verifies every checksum anew, since a disk can rot under an unchanged file."""
    reports: list[RunReport] = []
    for run, part in scanner.each(runs):
        report = examine(
            run, Filter(), part, lambda own: publish(lambda: _answer([*reports, own()])), fresh=True
        )
        reports.append(report)
    answer = _answer(reports)
    if not any(c.whole for c in answer.checkpoints) and not has_errors(answer):
        cause = answer.checkpoints[0].problem
        raise CheckpointError(f"nothing could be checked: {cause and cause.message}")
    return answer


def has_errors(answer: Check) -> bool:
    return any(finding.severity == "error" for finding in answer.findings)


def examine(
    run: Run,
    selection: Filter,
    scanner: Scanner,
    publish: Publish[RunReport],
    *,
    first: Sequence[Checkpoint] = (),
    references: Mapping[Checkpoint, Checkpoint] | None = None,
    fresh: bool = False,
) -> RunReport:
    """Read every series of a run, starting with `first`, and verify its checkpoints."""
    choosing.settle(run.checkpoints, run.problem_of)
    every = sorted(choosing.by_series(run.checkpoints).values(), key=lambda s: s != first)
    tables = [HistoryTable(series) for series in every]
    states: list[integrity.Verified] = []

    def publish_so_far() -> None:
        publish(partial(RunReport.of, run.name, run.checkpoints, tables.copy(), states.copy()))

    publish_so_far()
    for position, (series, part) in enumerate(scanner.within(0, 0.8).each(every)):
        for table in read_series(series, selection, part, references or {}):
            tables[position] = table
            publish_so_far()
    for checkpoint, part in scanner.within(0.8, 1).each(run.checkpoints):
        states.append(integrity.verify_once(checkpoint, part, fresh=fresh))
        publish_so_far()
    return RunReport.of(run.name, run.checkpoints, tables, states)


def _answer(reports: Sequence[RunReport]) -> Check:
    checkpoints = [
        CheckedCheckpoint(
            *(report.name, state.checkpoint.name, state.whole, state.checksummed, state.variables),
            [DamagedVariable(name, str(error)) for name, error in state.damaged.items()],
            Problem.of(state.problem),
        )
        for report in reports
        for state in report.states
    ]
    findings = [finding for report in reports for finding in report.findings]
    runs = [
        CheckedRun(report.name, getattr(resume, "path", None), getattr(resume, "name", None))
        for report in reports
        for resume in [report.resume_from]
    ]
    whole = [checkpoint for checkpoint in checkpoints if checkpoint.whole]
    unchecked = sum(bool(c.variables and not c.checksummed) for c in whole)
    caveat = f" ({unchecked:,} with no checksums to verify)" if unchecked else ""
    errors = words.count(sum(finding.severity == "error" for finding in findings), "error")
    verdict = f"{len(whole):,} of {words.count(len(checkpoints), 'checkpoint')} whole{caveat}"
    return Check(f"{verdict}; {errors}.", findings, runs, checkpoints)
