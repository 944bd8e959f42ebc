"""The tables that `tb-ckpt diff` prints besides its rows."""

import math
import shutil
from collections.abc import Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.settings import SettingChange
from tb_ckpt_plugin.analysis.layers.figures import Unit, decibels
from tb_ckpt_plugin.analysis.layers.grid import Grid, GridCell
from tb_ckpt_plugin.analysis.tensor.spectra import LEADING, Ranks
from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.questions.whole_model import WholeModel

_MARKS = {
    "nan": "NaN",
    "unreadable": "unreadable",
    "shape": "shape",
    "only_a": "only A",
    "only_b": "only B",
}
_SIGNS = {None: "", "about": "~", "over": ">"}
_UNITS = {"share": " in per cent", "decibels": " in dB"}
_LONGEST_VALUE = 30


def print_layers(model: WholeModel) -> None:
    if model.overview is None:
        return
    unit = model.figure.unit
    terminal.say(model.figure.title + _UNITS.get(unit, ""))
    for grid in model.overview.grids:
        _print_grid(grid, unit)
    if model.overview.scopes:
        lines = ((line.scope, _text(line.cell, unit)) for line in model.overview.scopes)
        terminal.table(("scope", "all"), lines, "<>")
        terminal.say()


def _print_grid(grid: Grid, unit: Unit) -> None:
    """Layers that do not fit the terminal's width continue in another table."""
    labels = [grid.family, *(row.component for row in grid.rows)]
    columns = [
        [column.label, *(_text(row.cells[position], unit) for row in grid.rows)]
        for position, column in enumerate(grid.columns)
    ]
    columns.append(["all", *(_text(row.total, unit) for row in grid.rows)])
    free = shutil.get_terminal_size((120, 24)).columns - max(map(len, labels))
    room = max(4, free // (2 + max(len(text) for column in columns for text in column)))
    for start in range(0, len(columns), room):
        header, *lines = zip(labels, *columns[start : start + room], strict=True)
        terminal.table(header, lines, "<" + ">" * (len(header) - 1))
        terminal.say()


def _text(cell: GridCell | None, unit: Unit) -> str:
    if cell is None:
        return ""
    if cell.marks:
        mark, count = next(iter(cell.marks.items()))
        return _MARKS[mark] if count == cell.count else f"{count} {_MARKS[mark]}"
    if cell.value is None:
        return ""
    return f"{_SIGNS[cell.bound]}{cell.value * (100 if unit == 'share' else 1):.3g}"


def rank_cells(found: Ranks | None) -> tuple[str, str]:
    """The stable rank, and the rank that holds 90 % of the energy out of the full one."""
    if found is None:
        return "", ""
    sign = _SIGNS["about" if found.estimated else None]
    rank = f"{_SIGNS['over']}{LEADING}" if found.rank_90 is None else f"{sign}{found.rank_90}"
    return f"{sign}{found.stable_rank:,.1f}", f"{rank}/{min(found.rows, found.columns)}"


def print_settings(settings: Sequence[SettingChange], most: int | None) -> None:
    """A setting that only one side stores is listed only when all are asked for."""
    shown = settings if most is None else [each for each in settings if each.is_shared][:most]
    if shown:
        lines = ((each.name, _short(each.a), _short(each.b)) for each in shown)
        terminal.table(("setting", "A", "B"), lines, "<<<")
    if hidden := len(settings) - len(shown):
        counted = words.count(hidden, "other setting" if shown else "setting")
        terminal.say(f"Not shown: {counted}, different or on one side only; --top 0 lists all.")


def _short(value: str | None) -> str:
    if value is None:
        return "-"
    return value if len(value) <= _LONGEST_VALUE else f"{value[:14]}…{value[-15:]}"


def error_text(relative: float | None) -> str | None:
    """A relative error in per cent, and as a signal-to-noise ratio in dB."""
    if not relative or not math.isfinite(relative):
        return None
    return f"{100 * relative:.3g} %, {decibels(relative):.1f} dB"
