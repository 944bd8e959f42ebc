"""Cuts tensors into blocks, the units of work, and blocks into chunks that fit a CPU's cache."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import kernels

#: A block may be this many times its usual size, to hold a whole compressed chunk.
_OVERSIZE = 2
#: How many larger chunks are streamed side by side. It is fixed, so that sums repeat exactly.
_STREAMS = 6
#: How many compressed chunks a row of blocks may cross. Each keeps a decompressor in memory.
_OPEN_STREAMS = 32


class Sizes(NamedTuple):
    """How finely a scan is cut. Results depend on these only in their rounding."""

    block_bytes: int = 8 << 20
    chunk_elements: int = kernels.CHUNK_ELEMENTS
    #: Small tensors share a task until it holds this many elements.
    task_elements: int = 2 << 20

    @property
    def small_elements(self) -> int:
        """Tensors of up to this many elements are measured together, as the rows of a stack."""
        return min(1 << 15, self.block_bytes // 8)


def grow(block: Shape, shape: Shape, orders: Sequence[Shape], elements: int) -> Shape:
    """Double `block` up to `elements`. Each order of axes takes turns to extend its first axis
    that is not full, which gives whole rows for one order and a square for two opposite ones."""
    lengths = list(block)
    for order in itertools.cycle(dict.fromkeys(orders)):
        axis = next((axis for axis in order if lengths[axis] < shape[axis]), None)
        if axis is None or 2 * math.prod(lengths) > elements:
            break
        lengths[axis] = min(shape[axis], 2 * lengths[axis])
    return tuple(lengths)


def tiles(box: Box, block: Shape) -> Iterator[Box]:
    """The boxes of shape `block`, or smaller at the far edges, that cover `box`."""
    cuts = (
        [axis[start : start + step] for start in range(0, len(axis), step)]
        for axis, step in zip(box, block, strict=True)
    )
    return itertools.product(*cuts)


def row_major_tiles(box: Box, elements: int) -> list[Box]:
    """Consecutive runs of up to `elements` of the box's elements, in row-major order."""
    return list(tiles(box, _row_major_block(boxes.shape_of(box), elements)))


@lru_cache(256)
def _row_major_block(shape: Shape, elements: int) -> Shape:
    return grow((1,) * len(shape), shape, [tuple(reversed(range(len(shape))))], elements)


def _block_elements(tensors: Sequence[Tensor], sizes: Sizes) -> int:
    return sizes.block_bytes // max(2, *[tensor.dtype.itemsize for tensor in tensors])


def has_oversize_chunks(tensors: Sequence[Tensor], sizes: Sizes) -> bool:
    """Whether a tensor is compressed in chunks that are too large for one block to hold."""
    largest = max(math.prod(tensor.block_shape()) for tensor in tensors)
    return largest > _OVERSIZE * _block_elements(tensors, sizes)


def blocks(tensors: Sequence[Tensor], sizes: Sizes) -> Iterable[Box]:
    """Boxes that cover tensors of one shape, are cheap to read, and split no compressed chunk."""
    shape, elements = tensors[0].shape, _block_elements(tensors, sizes)
    if math.prod(shape) <= elements:
        return (boxes.whole(shape),)
    orders = [tensor.fast_axes() for tensor in tensors]
    leader = max(tensors, key=lambda tensor: math.prod(tensor.block_shape()))
    # The tensors may be cut differently, so a tile ends only where a chunk of each of them does.
    spans = zip(*(tensor.block_shape() for tensor in tensors), strict=True)
    common = tuple(min(math.lcm(*span), length) for span, length in zip(spans, shape, strict=True))
    outer = grow(common, shape, orders, elements)
    if math.prod(outer) <= _OVERSIZE * elements:
        return tiles(boxes.whole(shape), outer)
    # A larger chunk is read in the order of its bytes, so that it is decoded only once.
    outer = _narrowed(outer, tensors, leader.fast_axes())
    inner = grow((1,) * len(shape), outer, [leader.fast_axes()], elements)
    chunks = [tiles(tile, inner) for tile in tiles(boxes.whole(shape), outer)]
    # One thread at a time decodes a stream, so the threads are given blocks of different ones.
    width = max(1, _STREAMS // len(tensors)) if all(_streams(t, outer) for t in tensors) else 1
    groups = (chunks[start : start + width] for start in range(0, len(chunks), width))
    turns = (turn for group in groups for turn in itertools.zip_longest(*group))
    return (box for turn in turns for box in turn if box)


def _narrowed(tile: Shape, tensors: Sequence[Tensor], order: Shape) -> Shape:
    """`tile`, halved until its rows cross few enough streams. A wider chunk is then decoded once
    for each part, rather than all of the narrow ones once for each row of blocks."""
    chunks = [tensor.block_shape() for tensor in tensors if _is_streamed(tensor)]
    lengths, across = list(tile), [axis for axis in order if tile[axis] > 1][:-1]
    while chunks:
        counts = [{axis: -(-lengths[axis] // chunk[axis]) for axis in across} for chunk in chunks]
        if sum(math.prod(count.values()) - 1 for count in counts) < _OPEN_STREAMS:
            break
        most, axis, side = max(
            (n, a, s) for s, count in enumerate(counts) for a, n in count.items()
        )
        lengths[axis] = chunks[side][axis] * -(-most // 2)
    return tuple(lengths)


def _is_streamed(tensor: Tensor) -> bool:
    is_in_chunks = math.prod(tensor.block_shape()) > 1
    return is_in_chunks and {stored.is_streamed for stored in tensor.stored()} == {True}


def _streams(tensor: Tensor, chunk: Shape) -> bool:
    """Whether it costs no more to read several of these chunks in turns than one by one."""
    block = tensor.block_shape()
    return math.prod(block) == 1 or (block == chunk and _is_streamed(tensor))
