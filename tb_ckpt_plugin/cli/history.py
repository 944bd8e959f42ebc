"""`tb-ckpt history`."""

import shutil
import sys
from argparse import Namespace
from typing import Any

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.history import maps
from tb_ckpt_plugin.analysis.history.survey import Baseline, HistoryTable
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.discovery.opening import series_around
from tb_ckpt_plugin.errors import BadRequest, NotFound
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.workspace.history import SeriesReport

_CELL_WIDTH = 11
_MARKS = {"nan": "NaN", "inf": "Inf", "absent": "-", "shape": "shape", "unreadable": "unreadable"}
_TITLES = {
    "previous": "Relative change since the previous checkpoint",
    "first": "Relative change since the first checkpoint",
    "norm": "L2 norm",
    "zeros": "Share of zeros",
    "run": "Relative distance from the other run at the same step",
}


def run(arguments: Namespace) -> int:
    [role, *more] = arguments.role or ["weight"]
    if more:
        raise BadRequest("history shows one role at a time")
    series = _series(arguments.path, arguments.series)
    metric: maps.Metric = "run" if arguments.against else arguments.metric
    baseline: Baseline = "first" if metric == "first" else "previous"
    if arguments.against:
        baseline = other = _series(arguments.against, arguments.series)
        if not {c.title for c in series} & {c.title for c in other}:
            raise BadRequest(f"{arguments.path} and {arguments.against} have no step in common")
    common.settle(series)
    with common.scanning(arguments, "Reading") as scanner:
        is_own = (role, baseline) != ("weight", "previous")
        examination = SeriesReport(series).run(scanner.within(0, 0.6 if is_own else 1))
        survey = examination.weights
        if is_own:
            survey = HistoryTable(series, role, baseline).finish(scanner.within(0.6, 1))
    mapped = maps.history_map(
        survey,
        metric,
        arguments.against or arguments.path,
        keep=lambda name: common.matches(arguments, name),
    )
    if arguments.json:
        findings = [finding.as_json() for finding in examination.findings]
        terminal.write_json({"metric": metric, **mapped, "findings": findings})
        return 0
    terminal.say(f"{_TITLES[metric]}, from {series[0].name} to {series[-1].name}")
    _print(mapped)
    for finding in examination.findings:
        terminal.say(f"{finding.severity}: {finding.message}")
    return 0


def _series(path: str, name: str | None) -> list[Checkpoint]:
    groups = common.by_series(series_around(path))
    if name is None:
        return max(groups.values(), key=len)
    if name not in groups:
        raise NotFound(
            f"{path} has no series {name!r}, only {words.listed(list(map(repr, groups)), 10)}"
        )
    return groups[name]


def _print(mapped: dict[str, Any]) -> None:
    names, columns = mapped["variables"], mapped["columns"]
    room = len(columns)
    if sys.stdout.isatty():
        free = shutil.get_terminal_size().columns - max(map(len, names), default=0)
        room = max(3, free // _CELL_WIDTH)
    shown = columns[-room:]
    header = [
        "variable",
        *(c["checkpoint"] if c["step"] is None else str(c["step"]) for c in shown),
    ]
    rows = (
        [
            name,
            *(_MARKS.get(c["marks"].get(row)) or terminal.number(c["values"][row]) for c in shown),
        ]
        for row, name in enumerate(names)
    )
    terminal.table(header, rows, "<" + ">" * len(shown))
    if len(shown) < len(columns):
        terminal.say(f"The last {len(shown)} of {len(columns)} checkpoints; a pipe gets them all.")
