"""Which save is the newest, the best by a scalar, or the one to resume from?"""

from collections.abc import Sequence
from typing import Literal

from tb_ckpt_plugin import words
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.discovery.labels import PICKED
from tb_ckpt_plugin.discovery.saves import saves_of
from tb_ckpt_plugin.errors import BadRequest, NotFound
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions import scalars
from tb_ckpt_plugin.questions.check import CheckRequest, check
from tb_ckpt_plugin.questions.runs import FAULT_WORDS
from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run


class PickRequest(Record, frozen=True):
    """`scalar` and its `placement` are as a user types them, and rate the saves for "best"."""

    pick: Literal["newest", "best", "resume"]
    scalar: str | None = None
    placement: str | None = None


class Pick(Record, frozen=True):
    """`note` is what the user should know about the choice, or empty."""

    path: str
    note: str


def pick(
    runs: Sequence[Run], request: PickRequest, scanner: Scanner, unlisted: Sequence[str]
) -> Pick:
    aside: list[str] = []
    if request.pick == "best":
        path, note = _best(runs, request)
    else:
        run, aside = _only_run(runs)
        path, note = _newest(run) if request.pick == "newest" else _resume(run, scanner)
    left_out = {"not considered": aside, "not searched": unlisted}
    notes = (f"{why}: {words.listed(names)}" for why, names in left_out.items() if names)
    return Pick(path, "; ".join(filter(None, (note, *notes))))


def _only_run(runs: Sequence[Run]) -> tuple[Run, list[str]]:
    """The one run, and the folders such as `latest` or `best_model` among its saves, which are
    listed as runs too."""

    def is_picked(run: Run) -> bool:
        is_named = "/" not in run.name and PICKED.search(run.name)
        return bool(is_named) and not any(save.is_periodic for save in saves_of(run.checkpoints))

    own = [run for run in runs if not is_picked(run)]
    if len(runs) == 1 or [run.name for run in own] == ["."]:
        return (own or runs)[0], [run.name for run in runs if own and run is not own[0]]
    listed = words.listed([run.name for run in runs])
    raise BadRequest(f"there are {len(runs):,} runs; give the folder of one: {listed}")


def _newest(run: Run) -> tuple[str, str]:
    newest = choosing.newest(run.checkpoints, run.problem_of)
    return newest.path, str(run.problem_of(newest) or FAULT_WORDS[run.faults.get(newest.name)])


def _resume(run: Run, scanner: Scanner) -> tuple[str, str]:
    [checked] = check([run], CheckRequest(), scanner).runs
    reasons = "; ".join(checked.objections())
    if checked.resume_from:
        return checked.resume_from, reasons and f"{checked.advice.removesuffix('.')}; {reasons}"
    raise NotFound(f"no save is fit to resume from: {reasons}")


def _best(runs: Sequence[Run], request: PickRequest) -> tuple[str, str]:
    rated = [(run, scalars.named(run, request.scalar, request.placement)) for run in runs]
    valued = [(run, answer) for run, answer in rated if answer.saves]
    used = sorted({answer.chosen.tag for _, answer in valued if answer.chosen})
    if not used:
        run, answer = max(rated, key=lambda pair: bool(pair[1].choices))
        why = scalars.why_none(answer, request.scalar)
        raise NotFound(f"run {run.name!r} has no best save: {why}")
    if len(used) > 1:
        raise BadRequest(f"the runs are rated by {words.listed(used)}; name one with --scalar")
    way = tags.direction(used[0])
    if way is None:
        raise BadRequest(f"the name {used[0]!r} does not say whether lower or higher is better")
    winners = [(run, at) for run, one in valued for at in one.saves if at.checkpoint == one.best]
    if not winners:
        raise NotFound(f"no whole save has a finite {used[0]}")
    run, at = (min if way == "lower" else max)(winners, key=lambda pair: pair[1].value)
    when = f"at step {at.step} of the log" + ("" if at.exact else ", before it was saved")
    among = sum(len(answer.saves) for _, answer in valued)
    total = words.count(sum(len(run.checkpoints) for run, _ in rated), "checkpoint")
    reason = f"{used[0]} was {at.value:.6g} {when}; {among:,} of {total} have a value"
    return next(c.path for c in run.checkpoints if c.name == at.checkpoint), reason
