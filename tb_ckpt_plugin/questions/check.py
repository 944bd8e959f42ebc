"""Is a run healthy, and where can it be resumed from?"""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.finding import Finding, Severity
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.health.resume import PassedOver, resume_path
from tb_ckpt_plugin.discovery.saves import saves_of
from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.model import tables
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions import long_runs
from tb_ckpt_plugin.questions.common import Problem, Publish, Steps, unwatched
from tb_ckpt_plugin.questions.examining import ReadPlan, examine
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.paths import Path, runs_at

#: "unknown" means that nothing was found wrong, but not everything could be examined.
Outcome = Literal["passed", "failed", "unknown"]
#: These findings say that something went unexamined, rather than that it is at fault.
_UNEXAMINED = ("unreadable", "being_written")
_OPEN_ENDED = "the loss of the last ranks might not show"
_FAULTS: tuple[Severity, ...] = ("error", "warning")


class CheckRequest(Record, frozen=True):
    """`strict` fails on warnings too. With `since`, only saves after that step are judged."""

    strict: bool = False
    since: int | None = None


class DamagedVariable(Record, frozen=True):
    variable: str
    message: str


@tables.tabular("run", "checkpoint", "whole", "non_finite", "checksummed", "variables")
class CheckedCheckpoint(Record, frozen=True):
    """`checksummed` says how many of the `variables` have a stored checksum."""

    run: str
    checkpoint: str
    whole: bool
    non_finite: bool
    checksummed: int
    variables: int
    damaged: list[DamagedVariable]
    problem: Problem | None = None


class Coverage(Record, frozen=True):
    """Checkpoints whose values were all `read`, those of which only the chosen variables were
    (`in_part`), those that could not be read in full, and those that were left out or not judged.
    `unlisted` has the folders that could not be searched."""

    read: int
    in_part: int
    unreadable: int
    skipped: int
    unlisted: list[str]


@tables.tabular("name", "resume_from", "advice")
class CheckedRun(Record, frozen=True):
    """`resume_from` is a path, and `resume_checkpoint` the name of that checkpoint in the run.
    `passed_over` has the later saves, newest first. `advice` says all this in a sentence."""

    name: str
    resume_from: str | None
    resume_checkpoint: str | None
    passed_over: list[PassedOver]
    advice: str

    def objections(self) -> list[str]:
        """A clause for each reason to pass over a save, with the neighbours that share it."""
        groups = itertools.groupby(self.passed_over, key=lambda save: save.reason)
        return [
            f"not {words.listed([s.checkpoint for s in saves])}: {why}" for why, saves in groups
        ]


class Check(Record, frozen=True):
    verdict: str
    outcome: Outcome
    coverage: Coverage
    findings: list[Finding]
    runs: list[CheckedRun]
    checkpoints: list[CheckedCheckpoint]

    def __repr__(self) -> str:
        return f"<Check {self.outcome}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return tables.html_of(self.verdict, self.findings) + tables.html_of("", self.runs)


def check(
    runs: Sequence[Run],
    request: CheckRequest,
    scanner: Scanner,
    publish: Publish[Check] = unwatched,
    unlisted: Sequence[str] = (),
) -> Check:
    """Verifies every checksum anew, since a disk can rot under an unchanged file."""
    reports: list[RunReport] = []

    def publish_with(unfinished: Callable[[], RunReport]) -> None:
        publish(lambda: conclude([*reports, unfinished()], request, unlisted))

    plan = ReadPlan(since=request.since, verifies_anew=True)
    long_runs.announce([(run, plan) for run in runs], scanner)
    for run, part in scanner.each(runs):
        reports.append(examine(run, plan, part, publish_with))
    return conclude(reports, request, unlisted)


def check_steps(run: Run, steps: Steps, scanner: Scanner, publish: Publish[Check]) -> Check:
    """Check only some saves. That vouches for nothing else, and names no save to resume from."""
    saves = saves_of(run.checkpoints)
    models = set(steps.choose([save.model for save in saves]))
    chosen = {part for save in saves if save.model in models for part in save.parts}
    if len(chosen) == len(run.checkpoints):
        return check([run], CheckRequest(), scanner, publish, run.unlisted)
    if not chosen:
        raise BadRequest(f"{run.name} has no checkpoint within those steps")
    left_out = len(run.checkpoints) - len(chosen)

    def answer(report: RunReport) -> Check:
        return conclude([report], CheckRequest(), run.unlisted, left_out)

    some = run._replace(checkpoints=[c for c in run.checkpoints if c in chosen])
    plan = ReadPlan(verifies_anew=True, has_gaps=True)
    long_runs.announce([(some, plan)], scanner)
    return answer(examine(some, plan, scanner, lambda so_far: publish(lambda: answer(so_far()))))


def check_path(
    path: Path,
    request: CheckRequest,
    cache: DiskCache,
    scanner: Scanner,
    ignore: Sequence[str] = (),
) -> Check:
    """Check a logdir, a run or one checkpoint. Raises if nothing there could be examined."""
    runs, unlisted = runs_at(path, cache, ignore)
    answer = check(runs, request, scanner, unlisted=unlisted)
    causes = [*(c.problem.message for c in answer.checkpoints if c.problem), *unlisted]
    if answer.outcome == "unknown" and causes and not any(c.whole for c in answer.checkpoints):
        raise CheckpointError(f"nothing could be checked: {causes[0]}")
    return answer


def conclude(
    reports: Sequence[RunReport],
    request: CheckRequest,
    unlisted: Sequence[str],
    left_out: int = 0,
    *,
    in_part: bool = False,
) -> Check:
    """`left_out` counts the checkpoints that were not chosen, and so are in no report.
    With `in_part`, only some variables were chosen."""
    states = [(report, state) for report in reports for state in report.evidence.judged_states()]
    checkpoints = [
        CheckedCheckpoint(
            run=report.name,
            checkpoint=state.checkpoint.name,
            whole=state.checkpoint.name in report.whole,
            non_finite=state.checkpoint in report.evidence.non_finite,
            checksummed=state.inventory.checksummed,
            variables=state.inventory.variables,
            damaged=[DamagedVariable(name, str(error)) for name, error in state.damaged.items()],
            problem=Problem.of(state.problem),
        )
        for report, state in states
    ]
    findings = [finding for report in reports for finding in report.findings]
    faults = [finding.severity for finding in findings if finding.kind not in _UNEXAMINED]
    unexamined = {
        (f.run, name) for f in findings if f.kind in _UNEXAMINED for name in f.checkpoints
    }
    read = sum(s.whole and (r.name, s.checkpoint.name) not in unexamined for r, s in states)
    listed = sum(len(save.parts) for report in reports for save in report.evidence.saves)
    skipped = left_out or listed - len(checkpoints)
    is_complete = all(report.is_complete for report in reports)
    read_all, read_some = (0, read) if in_part else (read, 0)
    coverage = Coverage(read_all, read_some, len(checkpoints) - read, skipped, list(unlisted))
    is_examined = is_complete and bool(checkpoints) and not (unexamined or unlisted)
    outcome: Outcome = "passed" if is_examined else "unknown"
    if "error" in faults or (request.strict and "warning" in faults):
        outcome = "failed"
    if is_complete and request.since is not None and not checkpoints and not unlisted:
        scope = f"Nothing was judged, as no checkpoint is after step {request.since}"
    elif is_complete or left_out:
        scope = _what_is_whole(checkpoints, coverage, len(unexamined), are_chosen=left_out > 0)
        whole = (state for report, state in states if state.checkpoint.name in report.whole)
        if open_ended := sum(state.inventory.is_open_ended for state in whole):
            scope += f"; in {open_ended:,}, {_OPEN_ENDED}"
    else:
        unread = f" ({coverage.unreadable:,} could not be)" if coverage.unreadable else ""
        scope = f"Only part of the run was read{unread}, and no checksum was verified"
    errors, warnings = (words.count(faults.count(kind), kind) for kind in _FAULTS)
    verdict = f"{scope}; {errors}{f', {warnings}' if 'warning' in faults else ''}."
    return Check(verdict, outcome, coverage, findings, list(map(_run, reports)), checkpoints)


def _what_is_whole(
    checkpoints: list[CheckedCheckpoint], coverage: Coverage, unexamined: int, *, are_chosen: bool
) -> str:
    whole = [checkpoint for checkpoint in checkpoints if checkpoint.whole]
    caveats = {
        "with NaN or Inf": sum(c.non_finite for c in whole),
        "with no checksums to verify": sum(not c.checksummed and c.variables > 0 for c in whole),
        "with checksums for only some values": sum(0 < c.checksummed < c.variables for c in whole),
    }
    listed = ", ".join(f"{count:,} {caveat}" for caveat, count in caveats.items() if count)
    noun = "chosen checkpoint" if are_chosen else "checkpoint"
    clauses = [
        f"{len(whole):,} of {words.count(len(checkpoints), noun)} whole"
        + (f" ({listed})" if listed else ""),
        unexamined and f"{unexamined:,} could not be examined in full",
        coverage.unlisted
        and f"{words.count(len(coverage.unlisted), 'place')} could not be searched",
        coverage.skipped and f"{coverage.skipped:,} not {'read' if are_chosen else 'judged'}",
    ]
    return "; ".join(clause for clause in clauses if isinstance(clause, str))


def _run(report: RunReport) -> CheckedRun:
    resume = report.resume_from
    if resume:
        state = report.evidence.states[resume]
        caveat = "" if state.inventory.checksummed else ", though it has no checksums to verify"
        advice = f"Resume from {resume.name}{caveat}."
        if state.inventory.is_open_ended:
            advice += f" In its format, {_OPEN_ENDED}."
        if report.is_run_up:
            advice += " Its update was already growing, so the save before it is safer."
        path = resume_path(report.evidence, resume)
        return CheckedRun(report.name, path, resume.name, report.passed_over, advice)
    advice = "No save is fit to resume from."
    if not report.is_complete:
        advice = "Only part of the run was read, so no save can be named to resume from."
    return CheckedRun(report.name, None, None, report.passed_over, advice)
