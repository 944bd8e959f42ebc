"""The tab's table of comparisons as a file: every column, and the rows that are on show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import msgspec

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.model import text
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions import compare
from tb_ckpt_plugin.questions.searching import Search

StatusFilter = Literal["all", "changed", "close", "identical", "shape", "unpaired", "unreadable"]
#: A line of the table joins the columns' rows: by A's name, or by B's where A has no such variable.
_Line = tuple[bool, str]


class ExportRequest(compare.CompareRequest, frozen=True):
    """`search` and `status_filter` keep a line if any of its columns passes them."""

    search: str = ""
    status_filter: StatusFilter = "all"


class Side(Record, frozen=True):
    run: str
    checkpoint: str
    step: int | None


class Column(NamedTuple):
    """A column that could not be compared has an `error` and no rows."""

    a: Side
    b: Side
    result: Comparison
    error: str | None = None


def as_csv(columns: Sequence[Column], request: ExportRequest) -> str:
    """A line for each row of each column, with its two checkpoints and the options at the end."""
    [header] = compare.csv_lines(Comparison([]))
    options = _options(request)
    sides = [f"{field}_{side}" for side in "ab" for field in Side.__struct_fields__]
    lines = [(*header, *sides, *options)]
    for column, shown in zip(columns, _on_show(columns, request), strict=True):
        context = (*msgspec.structs.astuple(column.a), *msgspec.structs.astuple(column.b))
        cells = [_cell(value) for value in (*context, *options.values())]
        _, *rows = compare.csv_lines(shown)
        if column.error:
            failure = {"status": "failed", "note": column.error}
            rows = [tuple(_cell(failure.get(str(field))) for field in header)]
        lines += [(*row, *cells) for row in rows]
    return text.to_csv(lines)


def as_json(columns: Sequence[Column], request: ExportRequest, active: int) -> bytes:
    """Each row gives its position in `columns`. `verdict` is that of the `active` column."""
    rows = [
        {"column": position, **msgspec.to_builtins(row)}
        for position, shown in enumerate(_on_show(columns, request))
        for row in compare.table(shown).rows
    ]
    described = [
        {
            "a": column.a,
            "b": column.b,
            "verdict": column.error or column.result.verdict,
            "set_aside": column.result.set_aside,
        }
        for column in columns
    ]
    verdict = described[active]["verdict"]
    return text.to_json(
        {"verdict": verdict, "options": _options(request), "columns": described, "rows": rows}
    )


def _options(request: ExportRequest) -> dict[str, Any]:
    fields = [
        f
        for f in ExportRequest.__struct_fields__
        if f not in ("include", "exclude", "within", "lenient", "max_rel")
    ]
    return {field: getattr(request, field) for field in fields}


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return text.to_json(value).decode()
    return text.inert_cell(value) if isinstance(value, str) else value


def _line(row: Row) -> _Line:
    return row.a is not None, row.name


def _on_show(columns: Sequence[Column], request: ExportRequest) -> list[Comparison]:
    rows = [row for column in columns for row in column.result.rows]
    statuses = (
        ("only_a", "only_b") if request.status_filter == "unpaired" else (request.status_filter,)
    )
    shown = {_line(row) for row in rows if request.status_filter == "all" or row.status in statuses}
    shown &= _found(rows, request.search)
    return [
        replace(column.result, rows=[row for row in column.result.rows if _line(row) in shown])
        for column in columns
    ]


def _found(rows: Sequence[Row], typed: str) -> set[_Line]:
    """The lines that the tab's search box finds: by name, and failing that by key or B's name."""
    search = Search(typed)
    found = {line for line in map(_line, rows) if search.finds(line[1])}
    aliases = [
        (_line(row), alias)
        for row in rows
        for side in filter(None, (row.a, row.b))
        for alias in (side.name, side.key)
    ]
    found |= {line for line, alias in aliases if search.spells(alias)}
    return found or {line for line, alias in aliases if search.is_within(alias)}
