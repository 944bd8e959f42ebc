"""Arithmetic on as many values as fit a CPU's cache, in buffers that each thread reuses.

A stack is a matrix with one chunk in each row. No row's result depends on the other rows.
"""

import math
import threading
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from tb_ckpt_plugin.core import dtypes, ranges
from tb_ckpt_plugin.core.boxes import Shape
from tb_ckpt_plugin.core.dtypes import Array, DType

#: Smaller chunks fit a CPU's cache better, but threads then lose more in passing the GIL around.
CHUNK = 1 << 18
#: OpenBLAS starts threads of its own, which would fight ours, for a dot product of over 10,000;
#: and NumPy lets go of the GIL only for more than 500 dot products at once.
_DOT_LENGTH = 512

_scratch = threading.local()


def scratch(slot: int, shape: Shape, dtype: DTypeLike = float) -> Array:
    """Room for a chunk, in this thread's buffer number `slot`."""
    if not hasattr(_scratch, "buffers"):
        _scratch.buffers = [ranges.new_buffer(8 * CHUNK) for _ in range(3)]
    return np.ndarray(shape, dtype, _scratch.buffers[slot])


def in_any_order(values: Array) -> Iterator[Array]:
    """The chunks of a vector. Each lasts until the next is taken, and may lie in buffer 2."""
    if dtypes.label(values.dtype) == "bfloat16" and len(values) > 1:
        # Each is the top half of a float32, so a pair of them comes apart in two quick passes.
        even = len(values) // 2 * 2
        for pairs in in_any_order(values[:even].view(np.uint32)):
            out = scratch(2, pairs.shape, np.uint32)
            yield np.left_shift(pairs, np.uint32(16), out=out).view(np.float32)
            yield np.bitwise_and(pairs, np.uint32(0xFFFF0000), out=out).view(np.float32)
        values = values[even:]
    for start in range(0, len(values), CHUNK):
        yield values[start : start + CHUNK]


def widened(values: Array, slot: int) -> Array:
    """As float64, in buffer `slot`. Buffer 2 may be overwritten on the way."""
    out = scratch(slot, values.shape)
    # Both of these are several times as fast as the conversions of ml_dtypes.
    if dtypes.label(values.dtype) == "bfloat16":
        bits = scratch(2, values.shape, np.uint32)
        np.copyto(bits, values.view(np.uint16))
        bits <<= 16
        values = bits.view(np.float32)
    elif values.itemsize == 1 and dtypes.is_extended(values.dtype):
        indices = scratch(2, values.shape, np.intp)
        np.copyto(indices, values.view(np.uint8))
        return _value_of_each_byte(values.dtype).take(indices, out=out, mode="wrap")
    np.copyto(out, values, casting="unsafe")
    return out


@cache
def _value_of_each_byte(dtype: DType) -> Array:
    return np.arange(256, dtype=np.uint8).view(dtype).astype(float)


def dots(left: Array, right: Array) -> list[float]:
    """The dot product of each row of one stack with that row of another."""
    (body, tail), (other_body, other_tail) = _cut(left), _cut(right)
    return _total(body[..., None, :] @ other_body[..., None], tail[:, None] @ other_tail[..., None])


def sums(stack: Array) -> list[float]:
    body, tail = _cut(stack)
    return _total(np.einsum("ijk->ij", body), tail.sum(axis=1))


def _cut(stack: Array) -> tuple[Array, Array]:
    pieces = stack.shape[1] // _DOT_LENGTH
    end = pieces * _DOT_LENGTH
    return stack[:, :end].reshape(len(stack), pieces, _DOT_LENGTH), stack[:, end:]


def _total(of_body: Array, of_tail: Array) -> list[float]:
    totals: list[float] = (
        of_body.reshape(of_body.shape[:2]).sum(axis=1) + of_tail.ravel()
    ).tolist()
    return totals


def counts(stack: Array) -> list[int]:
    """How many are true in each row. With `axis`, NumPy counts ten times more slowly."""
    return [int(np.count_nonzero(row)) for row in stack]


def safe_scale(largest: float) -> float:
    """A power of two to divide by, so that squares neither overflow nor vanish."""
    if not largest or 1e-100 < largest < 1e100:
        return 1.0
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def tally(numbers: Array, into: Array) -> None:
    """Add to `into[n]` how often each n occurs in a chunk. Buffer 0 is overwritten."""
    wide = scratch(0, numbers.shape, np.intp)  # bincount would widen them into new memory.
    np.copyto(wide, numbers)
    found = np.bincount(wide)[: len(into)]
    into[: len(found)] += found


def distinct(values: Array) -> tuple[Array, Array] | None:
    """For many values of 8 or 16 bits, those that occur, as float64, and how often each does.
    None for bfloat16 too, as it is faster to treat that as float32."""
    if values.itemsize > 2 or len(values) < CHUNK or dtypes.label(values.dtype) == "bfloat16":
        return None
    even = len(values) * values.itemsize // 2 * 2 // values.itemsize
    times = np.zeros(1 << 16, np.int64)
    for chunk in in_any_order(values[:even].view(np.uint16)):
        tally(chunk, times)
    if values.itemsize == 1:  # They were counted in pairs, which is twice as fast.
        times = times.reshape(256, 256).sum(axis=0) + times.reshape(256, 256).sum(axis=1)
        times[values[even:].view(np.uint8)] += 1
    patterns = np.flatnonzero(times)
    return patterns.astype(f"u{values.itemsize}").view(values.dtype).astype(float), times[patterns]
