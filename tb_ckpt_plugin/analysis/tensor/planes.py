"""A tensor laid out in two dimensions, as the viewer shows it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Permuted, View, runs


class Plane(View):
    """`rows` and `columns` each fold some axes, outer first. Every other axis has length 1."""

    def __init__(self, base: Tensor, rows: Shape, columns: Shape) -> None:
        shown = rows + columns
        rest = tuple(axis for axis in range(len(base.shape)) if axis not in shown)
        if sorted(shown + rest) != list(range(len(base.shape))) or max(len(rows), len(columns)) > 2:
            raise BadRequest(
                f"cannot show axes {boxes.describe(shown)} of {boxes.describe(base.shape)}"
            )
        if any(base.shape[axis] != 1 for axis in rest):
            raise BadRequest("select a single index on every axis that is not shown")
        self._lengths = tuple(tuple(base.shape[axis] for axis in axes) for axes in (rows, columns))
        self._rest = len(rest)
        super().__init__(
            Permuted(base, shown + rest), tuple(map(math.prod, self._lengths)), self._lengths
        )

    @property
    def is_folded(self) -> bool:
        return any(len(lengths) > 1 for lengths in self._lengths)

    def read(self, box: Box) -> Array:
        """Steps are for planes that are not folded."""
        out = np.empty(boxes.shape_of(box), self.dtype)
        if out.size:
            rows, columns = (list(_parts(n, r)) for n, r in zip(self._lengths, box, strict=True))
            for (down, row_box), (across, column_box) in itertools.product(rows, columns):
                values = self.base.read((*row_box, *column_box, *[range(1)] * self._rest))
                out[down, across] = values.reshape(out[down, across].shape)
        return out

    def fast_axes(self) -> Shape:
        fastest = next((a for a in self.base.fast_axes() if self.base.shape[a] > 1), 0)
        return (0, 1) if fastest < len(self._lengths[0]) else (1, 0)


def _parts(lengths: Shape, cells: range) -> Iterator[tuple[slice, Box]]:
    if len(lengths) < 2:
        yield slice(None), (cells,) * len(lengths)
        return
    done = 0
    for part in runs(lengths, cells.start, cells.stop):
        yield slice(done, done + boxes.size_of(part)), part
        done += boxes.size_of(part)
