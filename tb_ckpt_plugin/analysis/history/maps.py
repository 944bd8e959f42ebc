"""A survey as a map of one number by variable and step."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from tb_ckpt_plugin.analysis.history.survey import Column, HistoryTable
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.text import json_number

Metric = Literal["previous", "first", "norm", "zeros", "run"]
METRICS: tuple[Metric, ...] = ("previous", "first", "norm", "zeros", "run")


def history_map(
    survey: HistoryTable,
    metric: Metric,
    against_run: str,
    *,
    is_rough: bool = False,
    keep: Callable[[str], bool] = lambda name: True,
) -> dict[str, Any]:
    """Every step has a column; one that the survey has not reached has no values yet."""
    table = survey.table()
    rows = [row for row in range(table.shape[1]) if keep(survey.subjects[row].name)]
    columns = [
        _column(column, cells[rows], metric, against_run, is_rough)
        for column, cells in zip(survey.columns, table, strict=False)
    ]
    columns += [
        {"checkpoint": c.name, "step": c.step, "against": None, "values": None, "marks": {}}
        for c in survey.series[len(table) :]
    ]
    return {"variables": [survey.subjects[row].name for row in rows], "columns": columns}


def _column(
    column: Column, cells: Array, metric: Metric, against_run: str, is_rough: bool
) -> dict[str, Any]:
    field = metric if metric in ("norm", "zeros") else "change"
    # Later marks win.
    marks = {
        int(row): mark
        for mark, chosen in (
            ("shape", cells["reshaped"]),
            ("inf", cells["infs"]),
            ("nan", cells["nans"]),
            ("unreadable" if column.problem else "absent", ~cells["present"]),
            ("unreadable", cells["unreadable"]),
        )
        for row in np.flatnonzero(chosen)
    }
    against = column.against
    return {
        "checkpoint": column.checkpoint.name,
        "step": column.checkpoint.step,
        "against": {"run": against_run, "checkpoint": against.name} if against else None,
        "values": _numbers(cells[field], is_rough=is_rough),
        "marks": marks,
        **({"problem": column.problem.as_json()} if column.problem else {}),
    }


def _numbers(values: Array, *, is_rough: bool) -> list[Any]:
    """Rough numbers have five digits, which makes a large map a third of the size."""
    if is_rough:
        with np.errstate(all="ignore"):
            scale = 10 ** (4 - np.floor(np.log10(values)))
            rounded = np.round(values * scale) / scale
        values = np.where(np.isfinite(rounded), rounded, values)
    numbers = values.astype(object)
    numbers[np.isnan(values)] = None
    numbers[np.isinf(values)] = json_number(math.inf)
    return list(numbers)
