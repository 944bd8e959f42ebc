"""Cuts tensors into blocks that are cheap to read."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tb_ckpt_plugin.core import boxes
from tb_ckpt_plugin.core.boxes import Box, Shape
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.tensor import Tensor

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


def flattened(values: Array) -> Array:
    """In row-major order. Copying a transposed block in narrow strips is three times as fast."""
    if values.flags.c_contiguous or values.size < _WORTH_STRIPS:
        return values.reshape(-1)
    out = np.empty(values.shape, values.dtype)
    step = max(16, values.shape[-1] // 256)
    for start in range(0, values.shape[-1], step):
        out[..., start : start + step] = values[..., start : start + step]
    return out.reshape(-1)
