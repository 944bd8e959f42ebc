"""Cuts tensors into blocks that are cheap to read, and those into chunks that fit a CPU cache."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from tb_ckpt_plugin.core import boxes
from tb_ckpt_plugin.core.boxes import Box, Shape
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.tensor import Tensor

BLOCK_BYTES = 8 << 20
#: Smaller chunks fit a CPU's cache better, but threads then lose more in passing the GIL around.
CHUNK = 1 << 18
#: OpenBLAS starts threads of its own, which would fight ours, for a dot product of over 10,000.
_BLAS_ROW = 8192

_scratch = threading.local()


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


def widened(values: Array, slot: int) -> Array:
    """A chunk as float64, in this thread's buffer number `slot`."""
    out = scratch(slot, len(values))
    np.copyto(out, values, casting="unsafe")
    return out


def scratch(slot: int, length: int) -> Array:
    if not hasattr(_scratch, "buffers"):
        _scratch.buffers = np.empty((3, CHUNK))
    buffers: Array = _scratch.buffers
    return buffers[slot, :length]


def dot(left: Array, right: Array) -> float:
    body = len(left) - len(left) % _BLAS_ROW
    total = float(left[body:] @ right[body:]) if body < len(left) else 0.0
    if body:
        rows = left[:body].reshape(-1, 1, _BLAS_ROW) @ right[:body].reshape(-1, _BLAS_ROW, 1)
        total += sum(rows.ravel().tolist())
    return total


def safe_scale(largest: float) -> float:
    """A power of two to divide by, so that squares neither overflow nor vanish."""
    if not largest or 1e-100 < largest < 1e100:
        return 1.0
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def count_patterns(bits: Array) -> Array:
    """How often each value of an 8- or 16-bit unsigned type occurs."""
    counts = np.zeros(1 << 8 * bits.itemsize, np.int64)
    for start in range(0, len(bits), CHUNK // 2):
        # bincount would widen them itself, but into new memory each time.
        part = bits[start : start + CHUNK // 2]
        wide = scratch(0, len(part)).view(np.int64)
        np.copyto(wide, part)
        found = np.bincount(wide)
        counts[: len(found)] += found
    return counts


def flattened(values: Array) -> Array:
    """In row-major order. Copying a transposed block in narrow strips is three times as fast."""
    if values.flags.c_contiguous or values.size < CHUNK:
        return values.reshape(-1)
    out = np.empty(values.shape, values.dtype)
    step = max(16, values.shape[-1] // 256)
    for start in range(0, values.shape[-1], step):
        out[..., start : start + step] = values[..., start : start + step]
    return out.reshape(-1)


def distinct(values: Array) -> tuple[Array, Array] | None:
    """For many values of 8 or 16 bits, those that occur, as float64, and how often each does."""
    if values.itemsize > 2 or len(values) < CHUNK:
        return None
    bits = values.view(f"u{values.itemsize}")
    counts = count_patterns(bits)
    patterns = np.flatnonzero(counts)
    return patterns.astype(bits.dtype).view(values.dtype).astype(np.float64), counts[patterns]
