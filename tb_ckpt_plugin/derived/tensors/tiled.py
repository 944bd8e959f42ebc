"""The base of tensors that are computed a tile at a time, so that temporaries stay small."""

from abc import abstractmethod

import numpy as np

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Computed, Tensor, new_array

FLOAT32: DType = np.dtype(np.float32)
TILE_ELEMENTS = 2 << 20


class Tiled(Computed):
    @abstractmethod
    def fill(self, box: Box, out: Array) -> None:
        """Compute a box that is neither empty nor large into `out`, which may have any strides."""

    def held(self, box: Box) -> int:
        """How many values `fill` holds. Packed ones are fetched with the gaps between them."""
        return boxes.size_of(box)

    def read(self, box: Box) -> Array:
        out = new_array(boxes.shape_of(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        self.require_readable()
        if not out.size:
            return
        if self.held(box) <= TILE_ELEMENTS or out.size == 1:
            with np.errstate(all="ignore"):  # NaN and Inf in the inputs are results like any other.
                self.fill(box, out)
            return
        axis = next(axis for axis, indices in enumerate(box) if len(indices) > 1)
        middle = 1 << (len(box[axis]) - 1).bit_length() - 1
        for half in (slice(middle), slice(middle, None)):
            self.read_into(along(box, axis, box[axis][half]), out[(slice(None),) * axis + (half,)])


def along(box: Box, axis: int, indices: range) -> Box:
    """`box` with other indices on one axis."""
    return (*box[:axis], indices, *box[axis + 1 :])


def read_as(tensor: Tensor, box: Box, out: Array) -> None:
    """Like `read_into`, for an `out` of any type."""
    if tensor.dtype == out.dtype:
        tensor.read_into(box, out)
    else:
        out[...] = tensor.read(box)


def working_type(*tensors: Tensor) -> DType:
    """float32, unless that would lose an input's digits."""
    return next((t.dtype for t in tensors if t.dtype == np.float64), FLOAT32)
