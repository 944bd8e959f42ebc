"""A comparison's rows as one model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.analysis.layers import parts
from tb_ckpt_plugin.analysis.layers.figures import has_non_finite
from tb_ckpt_plugin.analysis.layers.parts import Mark, Part
from tb_ckpt_plugin.analysis.tensor.differences import Difference, combined

#: Positions and masks have these types. Their norm would swamp that of the learned values.
INDEX_TYPES = ("int64", "bool")
_MARKS: dict[str | None, Mark] = {
    "unreadable": "unreadable",
    "shape": "shape",
    "only_a": "only_a",
    "only_b": "only_b",
}


def measured_weights(rows: Sequence[Row]) -> dict[str, tuple[Row, Difference]]:
    """The paired weights that were read, by name, without indices unless there is nothing else."""
    found = [(row, row.difference) for row in rows if row.difference]
    weights = [each for each in found if each[0].variable.role == "weight"]
    learned = [each for each in weights if each[0].variable.type_name not in INDEX_TYPES]
    return {row.name: (row, difference) for row, difference in learned or weights}


def rel_l2(rows: Sequence[Row]) -> float | None:
    """|B - A| / |A| of the paired weights as one vector. It is NaN if they hold NaN or Inf."""
    differences = [difference for _, difference in measured_weights(rows).values()]
    if not differences:
        return None
    whole = combined(differences)
    return math.nan if has_non_finite(whole) else whole.rel_l2


def part_of(row: Row) -> Part:
    variable, mark = row.variable, _MARKS.get(row.status)
    tensors = row.pair.tensors() if row.difference and not mark else ()
    return Part(
        row.name,
        tensors[0].shape if tensors else variable.shape,
        tensors,
        # A type that cannot be decoded is compared as bytes, which gives no figure.
        "unreadable" if row.as_bytes else mark,
        row.difference,
        expert_axes=variable.stacked.count("expert"),
    )


def parts_of(rows: Sequence[Row]) -> list[Part]:
    learned = measured_weights(rows)
    kept = [r for r in rows if r.name in learned or r.variable.role != "weight" or not r.difference]
    # The axes of a variable that pairing has cut or turned are no longer its own.
    whole = [row.variable for row in kept if not row.pair.view_a]
    return parts.unstacked(list(map(part_of, kept)), parts.layer_axes(whole))


def percent(share: float) -> str:
    """With two digits, and all of those before the point."""
    value = 100 * share
    if value >= 1e7 or 0 < value < 1e-4:
        return f"{value:.1e} %"
    if value >= 10:
        return f"{value:,.0f} %"
    return f"{np.format_float_positional(value, 2, fractional=False, trim='-')} %"
