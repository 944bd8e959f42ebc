"""Cuts tensors into blocks that are cheap to read, and reads them."""

import itertools
import math
from collections.abc import Iterator, Sequence

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan.buffers import scratch

BLOCK_BYTES = 8 << 20
_WORTH_STRIPS = 1 << 18


def block_shape(tensors: Sequence[Tensor], elements: int) -> Shape:
    """Tensors take turns to double the block along their own fastest axis, so that it is whole
    rows for one tensor, and a square for a matrix and its transpose."""
    shape = tensors[0].shape
    block = [1] * len(shape)
    for order in itertools.cycle([tensor.fast_axes() for tensor in tensors]):
        axis = next((axis for axis in order if block[axis] < shape[axis]), None)
        if axis is None or 2 * math.prod(block) > elements:
            break
        block[axis] = min(shape[axis], 2 * block[axis])
    return tuple(block)


def tiles(shape: Shape, block: Shape) -> Iterator[Box]:
    cuts = (
        [range(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, block, strict=True)
    )
    return itertools.product(*cuts)


def blocks(tensors: Sequence[Tensor]) -> Iterator[Box]:
    """Boxes that cover the tensors, which have one shape."""
    shape, size = tensors[0].shape, tensors[0].size
    elements = BLOCK_BYTES // max(2, *(tensor.dtype.itemsize for tensor in tensors))
    if size <= elements:
        return iter([boxes.whole(shape)] if size else [])
    return tiles(shape, block_shape(tensors, elements))


def read_into_scratch(tensor: Tensor, box: Box, side: int = 0) -> Array:
    """The values in `box`, laid out as on disk. They last until the next block of that `side`."""
    if tensor.dtype.hasobject:
        return tensor.read(box)
    slow_first = tensor.fast_axes()[::-1]
    memory = scratch(("block", side), tuple(len(box[axis]) for axis in slow_first), tensor.dtype)
    values = memory.transpose(tuple(map(slow_first.index, range(len(box)))))
    tensor.read_into(box, values)
    return values


def flattened(tensor: Tensor, box: Box, side: int) -> Array:
    """As `borrowed`, but in row-major order."""
    values = read_into_scratch(tensor, box, side)
    if values.flags.c_contiguous or values.size < _WORTH_STRIPS or values.dtype.hasobject:
        return values.reshape(-1)
    out = scratch(("flat", side), values.shape, values.dtype)
    # Copying a transposed block in narrow strips is three times as fast.
    step = max(16, values.shape[-1] // 256)
    for start in range(0, values.shape[-1], step):
        out[..., start : start + step] = values[..., start : start + step]
    return out.reshape(-1)
