"""What is known of one variable at one step, as a record in an array."""

import math
from typing import Any

import numpy as np

from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summary
from tb_ckpt_plugin.model.dtypes import Array

#: The difference from another checkpoint. `base` is the norm there, `count` the changed values,
#: and `from_non_finite` whether it held NaN or Inf there.
_CHANGE = [
    *((figure, float) for figure in ("relative", "base", "count")),
    *((flag, bool) for flag in ("reshaped", "from_non_finite")),
]
#: Kept small so that 200 steps of 10,000 variables fit in memory. NaN means "not known".
CELL = np.dtype(
    [
        *((flag, bool) for flag in ("present", "unreadable")),
        *((count, np.int64) for count in ("size", "nans", "infs")),
        *((figure, float) for figure in ("norm", "zeros", "low", "high")),
        ("previous", _CHANGE),
        ("reference", _CHANGE),
        # The share of its units that have had no gradient since the previous checkpoint.
        ("idle", np.float32),
    ]
)
NO_CHANGE, RESHAPED = (*[math.nan] * 3, False, False), (*[math.nan] * 3, True, False)
ABSENT = (False, False, 0, 0, 0, *[math.nan] * 4, NO_CHANGE, NO_CHANGE, 0)
UNREADABLE = (True, True, *ABSENT[2:])

Fields = tuple[Any, ...]


def absent(shape: int | tuple[int, int]) -> Array:
    return np.full(shape, np.array(ABSENT, CELL))


def of_summary(summary: Summary, previous: Fields, reference: Fields, idle: int) -> Fields:
    size = summary.size or math.nan
    return (
        *(True, False, summary.size, summary.nans, summary.infs),
        *(summary.l2, summary.zeros / size, summary.min, summary.max),
        *(previous, reference, idle / size if idle else 0),
    )


def of_difference(found: Difference) -> Fields:
    return found.rel_l2, found.l2_a, found.changed, False, found.a_has_non_finite


def set_moments(cells: Array, moments: Array, size: int) -> None:
    """`of_summary` for many variables of one size, from the kernel's rows."""
    has_finite = moments["nans"] + moments["infs"] < size
    cells["present"], cells["size"] = True, size
    cells["nans"], cells["infs"] = moments["nans"], moments["infs"]
    cells["norm"], cells["zeros"] = np.where(has_finite, moments["l2"], 0), moments["zeros"] / size
    cells["low"] = np.where(has_finite, moments["min"], math.nan)
    cells["high"] = np.where(has_finite, moments["max"], math.nan)


def set_differences(changes: Array, found: Array, size: int) -> None:
    """`of_difference` for many variables of one size, from the kernel's rows."""
    relative = np.where(found["l2_delta"] == 0, 0, found["l2_delta"] / found["l2_a"])
    relative[(found["non_finite"] == size) & (found["changed"] > 0)] = math.nan
    changes["relative"], changes["base"] = relative, found["l2_a"]
    changes["count"], changes["from_non_finite"] = found["changed"], found["a_has_non_finite"]
