"""`tb-ckpt runs`."""

from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from tb_ckpt_plugin import words
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import require_folder
from tb_ckpt_plugin.errors import BadRequest, NotFound
from tb_ckpt_plugin.questions import scalars
from tb_ckpt_plugin.questions.disk_usage import DiskUsage, RunUsage, SaveUsage
from tb_ckpt_plugin.questions.runs import FAULT_WORDS, CheckpointInfo, RunInfo, RunList, describe
from tb_ckpt_plugin.questions.scalars import Scalars
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache


def run(arguments: Namespace) -> int:
    path = files.normalize(arguments.path)
    require_folder(path)
    if arguments.placement and arguments.scalar is None:
        raise BadRequest("--placement needs --scalar, to say which scalar it places")
    cache = DiskCache()
    catalog = Catalog([SearchRoot(path, ignore=tuple(arguments.ignore))], cache)
    measured = None if arguments.pick else DiskUsage(catalog, cache)
    with terminal.progress("Listing") as report:
        catalog.scan()
        runs = [run for run in catalog.runs(report) if run.checkpoints]
    if measured is None:
        if not runs:
            raise NotFound(f"there are no checkpoints below {path}")
        _print_pick(runs, catalog.warnings, arguments)
        return 0
    listing, usage, answers = describe(catalog, runs), measured.of(runs), {}
    if arguments.scalar is not None:
        answers = {r.name: scalars.named(r, arguments.scalar, arguments.placement) for r in runs}
    if arguments.json:
        terminal.write_json(_as_json(listing, usage, answers, arguments.scalar))
    elif listing.runs:
        _print_table(listing, usage, answers, arguments.scalar)
    else:
        terminal.say(f"There are no checkpoints below {path}.")
    for warning in () if arguments.json else listing.warnings:
        terminal.say(warning)
    return 0


def _print_pick(runs: Sequence[Run], unlisted: Sequence[str], arguments: Namespace) -> None:
    from tb_ckpt_plugin.questions.picks import PickRequest, pick  # A listing starts faster.

    request = PickRequest(arguments.pick, arguments.scalar, arguments.placement)
    with common.scanning(arguments, "Checking") as scanner:
        picked = pick(runs, request, scanner, unlisted)
    if arguments.json:
        terminal.write_json(picked)
        return
    terminal.say(picked.path)
    if picked.note:
        terminal.warn(picked.note)


def _note(answer: Scalars, asked: str | None) -> str:
    if not (answer.saves and answer.chosen):
        return "; ".join([scalars.why_none(answer, asked), *answer.problems])
    placed = f"{answer.chosen.tag} of {answer.chosen.source!r}, placed {answer.placement}"
    return "; ".join([placed, *answer.problems])


def _as_json(
    listing: RunList, usage: dict[str, RunUsage], answers: dict[str, Scalars], asked: str | None
) -> Any:
    plain = msgspec.to_builtins(listing)
    for described in plain["runs"]:
        used = usage[described["name"]]
        described |= {"bytes": used.bytes, "optimizer_bytes": used.optimizer_bytes}
        for checkpoint in described["checkpoints"]:
            checkpoint |= used.saves[checkpoint["name"]]._asdict()
    for described in plain["runs"] if answers else ():
        answer = answers[described["name"]]
        described |= {"best": answer.best, "scalar_note": _note(answer, asked)}
        values = {at.checkpoint: (at.value, at.step, at.exact) for at in answer.saves}
        for checkpoint in described["checkpoints"]:
            value, step, exact = values.get(checkpoint["name"], (None, None, None))
            checkpoint |= {"scalar": value, "scalar_step": step, "scalar_exact": exact}
    return plain


def _scalar_cells(run: RunInfo, answer: Scalars | None) -> dict[str, list[str]]:
    """By checkpoint: the value, and a remark on it."""
    if answer is None:
        return {checkpoint.name: [] for checkpoint in run.checkpoints}
    cells = {checkpoint.name: ["", ""] for checkpoint in run.checkpoints}
    for at in answer.saves:
        remarks = ["best"] * (at.checkpoint == answer.best) + [f"from {at.step}"] * (not at.exact)
        cells[at.checkpoint] = [terminal.number(at.value), ", ".join(remarks)]
    return cells


def _remark(checkpoint: CheckpointInfo, used: SaveUsage, root: str) -> str:
    fault = checkpoint.problem.message if checkpoint.problem else FAULT_WORDS[checkpoint.fault]
    link = used.link_to and f"link to {used.link_to.removeprefix(files.join(root, ''))}"
    return "; ".join(filter(None, (fault, link)))


def _print_totals(usage: dict[str, RunUsage]) -> None:
    def row(name: str, runs: Sequence[RunUsage]) -> tuple[str, ...]:
        saves = [save for run in runs for save in run.saves.values()]
        total, optimizer = sum(r.bytes for r in runs), sum(r.optimizer_bytes for r in runs)
        links = sum(save.link_to is not None for save in saves)
        unknown = sum(save.optimizer_bytes is None for save in saves)
        remarks = (
            f"{words.count(links, 'link')} not counted" if links else "",
            f"the optimizer's share omits {unknown:,} not read" if unknown else "",
        )
        share = f"{optimizer / total:.0%}" if total else ""
        return (
            name,
            f"{len(saves):,}",
            terminal.size(total),
            share,
            "; ".join(filter(None, remarks)),
        )

    rows = [row(name, [run]) for name, run in usage.items()]
    rows += [row("(all)", list(usage.values()))] if len(rows) > 1 else []
    terminal.say("")
    terminal.table(("run", "checkpoints", "total", "optimizer", ""), rows, "<>>><")


def _print_table(
    listing: RunList, usage: dict[str, RunUsage], answers: dict[str, Scalars], asked: str | None
) -> None:
    rows = [
        (
            run.name,
            checkpoint.name,
            terminal.number(checkpoint.step),
            *cells[checkpoint.name],
            terminal.size(usage[run.name].saves[checkpoint.name].bytes),
            f"{datetime.fromtimestamp(checkpoint.modified):%Y-%m-%d %H:%M}",
            checkpoint.format,
            _remark(checkpoint, usage[run.name].saves[checkpoint.name], listing.places[0]),
        )
        for run in listing.runs
        for cells in [_scalar_cells(run, answers.get(run.name))]
        for checkpoint in run.checkpoints
    ]
    scalar, align = ((asked or "", ""), "><") if answers else ((), "")
    header = ("run", "checkpoint", "step", *scalar, "size", "saved", "format", "")
    terminal.table(header, rows, f"<<>{align}><<<")
    _print_totals(usage)
    for name, answer in answers.items():
        terminal.say(f"{name}: {_note(answer, asked)}")
