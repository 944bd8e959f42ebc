"""`tb-ckpt history`."""

import shutil
import sys
from argparse import Namespace

from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.cli.check import print_advice, print_verdict
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.questions.history import HistoryColumn, HistoryRequest, history
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.paths import run_around

_CELL_WIDTH = 11
_MARKS = {"nan": "NaN", "inf": "Inf", "absent": "-", "shape": "shape", "unreadable": "unreadable"}
_TITLES = {
    "previous": "Relative change since the previous checkpoint",
    "first": "Relative change since the first checkpoint",
    "norm": "L2 norm",
    "zeros": "Share of zeros",
    "run": "Relative distance from the other run at the same step",
    "base": "Relative distance from the base",
}


def run(arguments: Namespace) -> int:
    [role, *more] = arguments.role or ["weight"]
    if more:
        raise BadRequest("history shows one role at a time")
    own, series = run_around(arguments.path, DiskCache(), arguments.ignore)
    other, series_b = (
        run_around(arguments.against, DiskCache(), arguments.ignore)
        if arguments.against
        else (None, None)
    )
    base = open_checkpoint(arguments.base) if arguments.base else None
    if base:
        other = Run.of(arguments.base, [base], DiskCache())
    request = HistoryRequest(
        **common.filters(arguments),
        metric="base" if base else "run" if arguments.against else arguments.metric,
        checkpoint_b=base.name if base else None,
        by=arguments.by,
        role=role,
        series=series if arguments.series is None else arguments.series,
        series_b=series_b if arguments.series is None else arguments.series,
        first_step=arguments.steps[0],
        last_step=arguments.steps[1],
    )
    with common.scanning(arguments, "Reading") as scanner:
        answer = history(own, request, scanner, other)
    # A history that shows a fault has done its job, unless it could show nothing else.
    # What the user chose to leave out makes the outcome unknown, but is no failure.
    missed = answer.outcome == "unknown" and (
        answer.coverage.unreadable or answer.coverage.unlisted
    )
    status = 2 if missed or all(column.problem for column in answer.columns) else 0
    if arguments.json:
        terminal.write_json(answer)
        return status
    first, last = answer.columns[0].checkpoint, answer.columns[-1].checkpoint
    terminal.say(f"{_TITLES[answer.metric]}, from {first} to {last}")
    _print(answer.variables, answer.columns)
    if answer.parting:
        terminal.say(answer.parting)
    for finding in answer.findings:
        terminal.say(f"{finding.severity}: {finding.message}")
    print_advice(answer.resume)
    print_verdict(answer.verdict, answer.coverage)
    return status


def _cell(column: HistoryColumn, row: int) -> str:
    mark = column.marks.get(row)
    return _MARKS[mark] if mark else terminal.number(column.values[row] if column.values else None)


def _print(names: list[str], columns: list[HistoryColumn]) -> None:
    room = len(columns)
    if sys.stdout.isatty():
        free = shutil.get_terminal_size().columns - max(map(len, names), default=0)
        room = max(3, free // _CELL_WIDTH)
    shown = columns[-room:]
    header = ["variable", *(c.checkpoint if c.step is None else str(c.step) for c in shown)]
    rows = ([name, *(_cell(column, row) for column in shown)] for row, name in enumerate(names))
    whole = (_MARKS[c.whole_mark] if c.whole_mark else terminal.number(c.whole) for c in shown)
    terminal.table(header, [*rows, ["(whole model)", *whole]], "<" + ">" * len(shown))
    if len(shown) < len(columns):
        terminal.say(f"The last {len(shown)} of {len(columns)} checkpoints; a pipe gets them all.")
