"""Reads a strided array with few requests, few unwanted bytes and a small buffer."""

import math

import numpy as np

from tb_ckpt_plugin.model.boxes import Box, Shape, row_major_strides
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.storage.backend import Reader
from tb_ckpt_plugin.storage.ranges import new_buffer

_BUFFER_BYTES = 8 << 20


def span(shape: Shape, strides: Shape | None, itemsize: int) -> int:
    """The bytes from the first element to the end of the last. No strides means row-major."""
    if strides is None or 0 in shape:
        return math.prod(shape) * itemsize
    return itemsize + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))


def locate(box: Box, shape: Shape, strides: Shape | None, itemsize: int) -> tuple[int, Shape]:
    """The offset of the first element of `box` in an array, and the strides between the rest."""
    axes = list(zip(box, strides or row_major_strides(shape, itemsize), strict=True))
    return sum(axis.start * n for axis, n in axes), tuple(axis.step * n for axis, n in axes)


def gather(reader: Reader, offset: int, strides: Shape, out: Array) -> None:
    """Fill `out`, whose element [i, j, ...] lies at offset + i * strides[0] + j * strides[1]..."""
    order = sorted((a for a in range(out.ndim) if out.shape[a] > 1), key=lambda a: -strides[a])
    single = [axis for axis in range(out.ndim) if out.shape[axis] == 1]
    in_file_order = out.transpose(single + order)[(0,) * len(single) + (...,)]
    _gather(reader, offset, tuple(strides[axis] for axis in order), in_file_order)


def _gather(reader: Reader, offset: int, strides: Shape, out: Array) -> None:
    # The inner axes whose gaps are small are read as one run, once for each outer index.
    outer, run, packed = out.ndim, out.itemsize, True
    while outer and strides[outer - 1] - run <= reader.gap:
        outer -= 1
        packed = packed and strides[outer] == run
        run += (out.shape[outer] - 1) * strides[outer]
    runs = math.prod(out.shape[:outer])
    direct = packed and out.flags.c_contiguous

    if not direct and runs * run > _BUFFER_BYTES:
        length = out.shape[0]
        step = max(1, length * _BUFFER_BYTES // (runs * run))
        for first in range(0, length, step):
            gather(reader, offset + first * strides[0], strides, out[first : first + step])
        return

    offsets = [offset]
    for length, stride in zip(out.shape[:outer], strides, strict=False):
        offsets = [at for start in offsets for at in range(start, start + length * stride, stride)]
    if direct:
        reader.fill(offsets, out.reshape(runs, -1).view(np.uint8))
        return
    buffer = new_buffer(runs * run).reshape(runs, run)
    reader.fill(offsets, buffer)
    found = np.ndarray((runs, *out.shape[outer:]), out.dtype, buffer, 0, (run, *strides[outer:]))
    out[...] = found.reshape(out.shape)
