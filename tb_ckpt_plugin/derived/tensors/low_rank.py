"""A weight plus the product of two thin factors."""

import numpy as np

from tb_ckpt_plugin.derived.tensors.tiled import Tiled, working_type
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor

#: For more multiplications than this, OpenBLAS starts threads that would compete with a scan's.
_SINGLE_THREADED = 1 << 18
_STRIP_COLUMNS = 256


class LowRank(Tiled):
    """base + scale * left @ right, where `left` is [n, r, 1...] and `right` is [r, ...]."""

    def __init__(self, left: Tensor, right: Tensor, scale: float, base: Tensor | None) -> None:
        inputs = (left, right, base) if base else (left, right)
        super().__init__((left.shape[0], *right.shape[1:]), working_type(*inputs), inputs, scale)
        self._scale = scale

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        left, right, *base = self.inputs
        return [
            (left, (box[0], *boxes.whole(left.shape[1:]))),
            (right, (range(right.shape[0]), *box[1:])),
            *((tensor, box) for tensor in base),
        ]

    def fill(self, box: Box, out: Array) -> None:
        left, right, *base = (tensor.read(part) for tensor, part in self.input_boxes(box))
        left, right = (
            np.ascontiguousarray(f, self.dtype).reshape(len(f), -1) for f in (left, right)
        )
        values = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
        _multiply(left * self._scale, right, values.reshape(len(left), -1))
        for weight in base:
            np.add(values, weight, out=values, dtype=self.dtype, casting="unsafe")
        if values is not out:
            out[...] = values


def _multiply(left: Array, right: Array, out: Array) -> None:
    """The matrix product, as a batch of small ones."""
    rank, columns = right.shape
    height = max(8, _SINGLE_THREADED // (_STRIP_COLUMNS * rank))
    body = len(left) - len(left) % height
    for start in range(0, columns, _STRIP_COLUMNS):
        strip = slice(start, start + _STRIP_COLUMNS)
        factor = np.ascontiguousarray(right[:, strip])
        tiles = out[:body, strip].reshape(-1, height, factor.shape[1])
        np.matmul(left[:body].reshape(-1, height, rank), factor, out=tiles)
        np.matmul(left[body:], factor, out=out[body:, strip])
