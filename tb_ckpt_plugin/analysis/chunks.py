"""Arithmetic on as many values as fit a CPU's cache.

A stack is a matrix with one tensor's values in each row: one long row, or short ones that fit a
chunk together. No row's result depends on the other rows. Every pass over a chunk pushes Python
itself out of the cache, so loops over chunks only collect partial results, to be combined once.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from tb_ckpt_plugin.analysis.buffers import scratch
from tb_ckpt_plugin.core import dtypes
from tb_ckpt_plugin.core.dtypes import Array, DType

#: Smaller chunks fit a CPU's cache better, but threads then lose more in passing the GIL around.
CHUNK = 1 << 18
#: OpenBLAS starts threads of its own, which would fight ours, for a dot product of over 10,000;
#: and NumPy lets go of the GIL only for more than 500 dot products at once.
_DOT_LENGTH = 512


def of(stack: Array) -> Iterator[Array]:
    """The stack, cut into chunks by column."""
    width = stack.shape[1]
    body = width - width % _DOT_LENGTH
    for start in range(0, body, CHUNK):
        yield stack[:, start : min(start + CHUNK, body)]
    if body < width:
        yield stack[:, body:]


def widened(chunk: Array, slot: int, dtype: DTypeLike = float) -> Array:
    """A copy in buffer `slot`, of a type in which NumPy is quick."""
    out = scratch(slot, chunk.shape, dtype)
    if chunk.itemsize == 1 and dtypes.is_extended(chunk.dtype):
        # Looking a float8 up is ten times as fast as converting it.
        table = _value_of_each_byte(chunk.dtype, out.dtype)
        return table.take(chunk.view(np.uint8), out=out, mode="wrap")
    out[...] = chunk
    return out


@cache
def _value_of_each_byte(stored: DType, wide: DType) -> Array:
    return np.arange(256, dtype=np.uint8).view(stored).astype(wide)


def dots(left: Array, right: Array) -> Array:
    """Terms of the dot product of each row of one chunk with that row of another, for `total`."""
    rows, length = len(left), min(left.shape[1], _DOT_LENGTH)
    return np.asarray(left.reshape(rows, -1, 1, length) @ right.reshape(rows, -1, length, 1))


def sums(chunk: Array) -> Array:
    """Terms of the sum of each row, for `total`."""
    pieces = chunk.reshape(len(chunk), -1, min(chunk.shape[1], _DOT_LENGTH))
    return np.asarray(np.einsum("ijk->ij", pieces))


def total(terms: Sequence[Array]) -> Array:
    """A number for each row, from the terms of each chunk."""
    return np.asarray(np.concatenate(terms, axis=1).reshape(len(terms[0]), -1).sum(axis=1))


def dot(left: Array, right: Array) -> float:
    """Of two vectors of float64."""
    return float(total(list(map(dots, of(left[None]), of(right[None]))))[0])


def counts(chunk: Array) -> list[int]:
    """How many are true in each row. With `axis`, NumPy counts ten times more slowly."""
    return [int(np.count_nonzero(row)) for row in chunk]


def safe_scale(largest: float) -> float:
    """A power of two to divide by, so that squares neither overflow nor vanish."""
    if not largest or 1e-100 < largest < 1e100:
        return 1.0
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def tally(numbers: Array, limit: int) -> Array:
    """How often each number below `limit` occurs in a vector. Buffer 0 is overwritten."""
    times = np.zeros(limit, np.int64)
    for chunk in of(numbers[None]):
        # bincount would widen them itself, but into new memory each time.
        found = np.bincount(widened(chunk, 0, np.intp)[0])[:limit]
        times[: len(found)] += found
    return times


def distinct(values: Array) -> tuple[Array, Array] | None:
    """For many values of 8 or 16 bits, those that occur, as float64, and how often each does.
    None for bfloat16 too, as it is faster to treat that as float32."""
    if values.itemsize > 2 or len(values) < CHUNK or dtypes.label(values.dtype) == "bfloat16":
        return None
    even = len(values) * values.itemsize // 2 * 2 // values.itemsize
    times = tally(values[:even].view(np.uint16), 1 << 16)
    if values.itemsize == 1:  # They were counted in pairs, which is twice as fast.
        times = times.reshape(256, 256).sum(axis=0) + times.reshape(256, 256).sum(axis=1)
        times[values[even:].view(np.uint8)] += 1
    patterns = np.flatnonzero(times)
    return patterns.astype(f"u{values.itemsize}").view(values.dtype).astype(float), times[patterns]
