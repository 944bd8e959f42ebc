"""`tb-ckpt history`."""

import shutil
import sys
from argparse import Namespace

from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.cli.check import print_advice, print_verdict
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.questions.history import HistoryColumn, HistoryRequest
from tb_ckpt_plugin.questions.history_sources import HistoryPaths, history_at
from tb_ckpt_plugin.workspace.disk_cache import DiskCache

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
    paths = HistoryPaths(arguments.path, arguments.against, arguments.base, arguments.ignore)
    request = HistoryRequest(
        **common.filters(arguments),
        metric=arguments.metric,
        by=arguments.by,
        role=role,
        series=arguments.series,
        first_step=arguments.steps[0],
        last_step=arguments.steps[1],
    )
    with common.deriving(arguments) as deriver, common.scanning(arguments, "Reading") as scanner:
        answer = history_at(paths, request, DiskCache(), scanner, deriver)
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
    for note in answer.derivation:
        terminal.say(note)
    if answer.variables or status:
        _print(answer.variables, answer.columns)
    else:
        terminal.say(f"No variable has the role {role!r} and passes the filters.")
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
