"""A box is one ascending range of indices for each axis: the unit in which tensors are read."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tb_ckpt_plugin.model.dtypes import Array

Shape = tuple[int, ...]
Box = tuple[range, ...]


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def size_of(box: Box) -> int:
    return math.prod(map(len, box))


def as_slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(axis.start, axis.stop, axis.step) for axis in box)


def part(values: Array, slices: Iterable[slice]) -> Array:
    """A view of `values`, even of a scalar, which plain indexing would unwrap."""
    index: tuple[Any, ...] = (*slices, ...)
    return np.asarray(values[index])


def row_major_strides(shape: Shape, itemsize: int = 1) -> Shape:
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length
    return tuple(reversed(strides))


def flat_ends(box: Box, shape: Shape) -> tuple[int, int]:
    """The row-major positions in `shape` of the first and last elements of a non-empty box."""
    pairs = list(zip(box, row_major_strides(shape), strict=True))
    return sum(axis[0] * n for axis, n in pairs), sum(axis[-1] * n for axis, n in pairs)


def index_in(box: Box, position: int) -> Shape:
    """The tensor's index for the element at a row-major `position` within `box`."""
    index = []
    for axis in reversed(box):
        position, offset = divmod(position, len(axis))
        index.append(axis[offset])
    return tuple(reversed(index))


def overlap(box: Box, origin: Shape, shape: Shape) -> tuple[tuple[slice, ...], Box] | None:
    """Where `box` meets a piece: as positions within the box, and as a box within the piece."""
    positions, inside = [], []
    for axis, start, length in zip(box, origin, shape, strict=True):
        first = max(0, -((axis.start - start) // axis.step))
        last = max(0, -((axis.start - start - length) // axis.step))
        met = axis[first:last]
        if not met:
            return None
        positions.append(slice(first, first + len(met)))
        inside.append(range(met.start - start, met[-1] - start + 1, met.step))
    return tuple(positions), tuple(inside)


def describe(shape: Sequence[int]) -> str:
    return f"[{', '.join(map(str, shape))}]"
