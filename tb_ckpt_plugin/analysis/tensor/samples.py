"""A fixed sample of a tensor, for an estimate that needs only a few reads."""

from collections.abc import Iterator, Sequence

import numpy as np

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.scan import blocks


def sampled(tensors: Sequence[Tensor], elements: int = 1 << 14, parts: int = 4) -> list[Tensor]:
    """A `Sample` of each tensor: up to `elements` values in `parts` blocks, at the same positions.

    The tensors have one shape. If they have no more values than that, they are returned whole.
    """
    shape = tensors[0].shape
    if tensors[0].size <= elements:
        return list(tensors)
    orders = [tensor.fast_axes() for tensor in tensors]
    block = blocks.grow((1,) * len(shape), shape, orders, elements // parts)
    grid = boxes.whole(tuple(-(-length // step) for length, step in zip(shape, block, strict=True)))
    # Multiples of the golden ratio spread evenly, and never fall in step with the rows.
    chosen = []
    for position in sorted({int(i * 0.6180339887 % 1 * boxes.size_of(grid)) for i in range(parts)}):
        spans = zip(boxes.index_in(grid, position), block, shape, strict=True)
        chosen.append(tuple(range(i * step, min((i + 1) * step, n)) for i, step, n in spans))
    return [Sample(tensor, chosen) for tensor in tensors]


class Sample(Computed):
    """Some boxes of a tensor, one after another as a vector. Its indices are not the tensor's."""

    def __init__(self, base: Tensor, chosen: Sequence[Box]) -> None:
        super().__init__((sum(map(boxes.size_of, chosen)),), base.dtype, (base,), chosen)
        self._chosen = chosen

    def read(self, box: Box) -> Array:
        parts = [tensor.read(part) for tensor, part in self.input_boxes(box)]
        return boxes.part(np.concatenate(parts, axis=None), boxes.as_slices(box))

    def input_boxes(self, box: Box) -> Iterator[tuple[Tensor, Box]]:
        return ((self.inputs[0], part) for part in self._chosen)
