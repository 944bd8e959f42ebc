"""Values as files."""

import io
from typing import Any

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.model import boxes, dtypes, text
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor


def require_exportable(selected: Tensor, *, as_text: bool) -> None:
    selected.require_readable()
    what = f"the selection {boxes.describe(selected.shape)} is too large: its"
    if as_text or selected.dtype == dtypes.STRING:
        limits.require(selected.size, limits.SLICE_TEXT_ELEMENTS, f"{what} number of elements")
        # An empty selection still costs a bracket or a line for every row.
        rows = np.prod([length or 1 for length in selected.shape], dtype=object)
        limits.require(int(rows), limits.SLICE_TEXT_ELEMENTS, f"{what} number of rows")
    limits.require(
        selected.size * selected.dtype.itemsize, limits.SLICE_BYTES, f"{what} size in bytes"
    )


def values_npy(values: Array) -> bytes:
    """Types that `numpy.load` would not know widen exactly; strings become fixed-width bytes."""
    if values.dtype == dtypes.STRING:
        width = max(map(len, values.flat), default=0)
        limits.require(width * values.size, limits.SLICE_BYTES, "the padded strings' size in bytes")
        values = values.astype(bytes)
    file = io.BytesIO()
    np.save(file, dtypes.plain(values), allow_pickle=False)
    return file.getvalue()


def values_json(values: Array) -> dict[str, Any]:
    return {
        "shape": values.shape,
        "dtype": dtypes.label(values.dtype),
        "values": text.json_values(values),
    }


def values_csv(values: Array) -> str:
    """A line for each run of the last axis; a vector is a column."""
    cells = text.exact_text(values)
    if values.dtype == dtypes.STRING:
        cells = list(map(text.inert_cell, cells))
    width = max(1, values.shape[-1]) if values.ndim > 1 else 1
    return text.to_csv(cells[start : start + width] for start in range(0, len(cells), width))
