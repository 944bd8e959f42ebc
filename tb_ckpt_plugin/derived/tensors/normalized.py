"""A direction scaled to given lengths, as in weight normalisation and DoRA."""

import math
from functools import cached_property

import numpy as np

from tb_ckpt_plugin.derived.tensors.tiled import TILE_ELEMENTS, Tiled, along, read_as, working_type
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Reshaped

_UNKNOWN = -1.0


class Normalized(Tiled):
    """Each slice of `direction` along `axis`, scaled to its L2 norm in `lengths`.

    With one length and no axis, the whole tensor is one slice.
    """

    def __init__(self, direction: Tensor, lengths: Tensor, axis: int | None) -> None:
        self._direction, self._axis = direction, axis
        self._lengths = Reshaped(lengths, (lengths.size,))
        inputs = (direction, self._lengths)
        super().__init__(direction.shape, working_type(*inputs), inputs, axis)

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(self._direction, self._in_full(box)), (self._lengths, (self._slices(box),))]

    def _slices(self, box: Box) -> range:
        return range(1) if self._axis is None else box[self._axis]

    def _in_full(self, box: Box) -> Box:
        """The whole of every slice that `box` meets."""
        whole = boxes.whole(self.shape)
        return whole if self._axis is None else along(whole, self._axis, box[self._axis])

    def fill(self, box: Box, out: Array) -> None:
        read_as(self._direction, box, out)
        full, slices = self._in_full(box), self._slices(box)
        if box == full:
            squares = self._sum_of_squares(out)
        else:
            # Other boxes of the same slices must not read all of them again.
            squares = self._known_squares[slices.start : slices.stop : slices.step]
            if (squares == _UNKNOWN).any():
                squares[...] = self._measure(full)
        factors = self._lengths.read((slices,)).astype(np.float64) / np.sqrt(squares)
        shape = [-1 if axis == self._axis else 1 for axis in range(out.ndim)]
        out *= factors.astype(self.dtype).reshape(shape)

    @cached_property
    def _known_squares(self) -> Array:
        return np.full(self._lengths.size, _UNKNOWN)

    def _measure(self, box: Box) -> Array:
        rows = max(1, TILE_ELEMENTS // math.prod(map(len, box[1:])))
        parts = (along(box, 0, box[0][at : at + rows]) for at in range(0, len(box[0]), rows))
        sums = [self._sum_of_squares(self._direction.read(part)) for part in parts]
        return np.concatenate(sums) if self._axis == 0 else np.asarray(np.sum(sums, axis=0))

    def _sum_of_squares(self, values: Array) -> Array:
        axes, kept = list(range(values.ndim)), [] if self._axis is None else [self._axis]
        values = values.astype(self.dtype, copy=False)
        return np.atleast_1d(np.einsum(values, axes, values, axes, kept, dtype=np.float64))
