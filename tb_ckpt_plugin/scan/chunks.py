"""Arithmetic on as many values as fit a CPU's cache.

A stack is a matrix with one tensor's values in each row: one long row, or short ones that fit a
chunk together. No row's result depends on the other rows. Every pass over a chunk pushes Python
itself out of the cache, so loops over chunks only collect partial results, to be combined once.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.scan.buffers import scratch

#: Smaller chunks fit a CPU's cache better, but threads then lose more in passing the GIL around.
CHUNK = 1 << 18
#: OpenBLAS starts threads of its own, which would fight ours, for a dot product of over 10,000;
#: and NumPy lets go of the GIL only for more than 500 dot products at once.
_DOT_LENGTH = 512


#: A stack cut by column. It can be gone through more than once, and a chunk lasts until the next.
Chunks = Iterable[Array]


def cuts(width: int) -> list[tuple[int, int]]:
    body = width - width % _DOT_LENGTH
    return list(itertools.pairwise(sorted({*range(0, body, CHUNK), body, width})))


def of(stack: Array) -> list[Array]:
    return [stack[:, start:stop] for start, stop in cuts(stack.shape[1])]


class Wide:
    """Holds one chunk after another in buffer `slot`, in a type in which NumPy is quick."""

    def __init__(self, slot: int, dtype: DTypeLike = float) -> None:
        self._slot, self._dtype = slot, dtype
        self._shape: Shape = ()

    def take(self, chunk: Array) -> Array:
        if chunk.shape != self._shape:
            self._fit(chunk.shape)
        if chunk.itemsize == 1 and dtypes.is_extended(chunk.dtype):
            # Looking a float8 up is ten times as fast as converting it.
            table = _value_of_each_byte(chunk.dtype, self._values.dtype)
            return table.take(chunk.view(np.uint8), out=self._values, mode="wrap")
        self._values[...] = chunk
        return self._values

    def _fit(self, shape: Shape) -> None:
        self._shape, self._values = shape, scratch(self._slot, shape, self._dtype)
        self._pieces = self._values.reshape(shape[0], -1, min(shape[1], _DOT_LENGTH))
        self._across, self._down = self._pieces[:, :, None], self._pieces[..., None]

    def dots(self, other: Wide) -> Array:
        """Terms of the dot product of each row with that row of `other`, for `total`."""
        terms: Array = self._across @ other._down
        return terms

    def sums(self) -> Array:
        """Terms of the sum of each row, for `total`."""
        terms: Array = np.einsum("ijk->ij", self._pieces)
        return terms


@cache
def _value_of_each_byte(stored: DType, wide: DType) -> Array:
    return np.arange(256, dtype=np.uint8).view(stored).astype(wide)


def total(terms: Sequence[Array]) -> Array:
    """A number for each row, from the terms of each chunk."""
    return np.asarray(np.concatenate(terms, axis=1).reshape(len(terms[0]), -1).sum(axis=1))


def dots(left: Chunks, right: Chunks) -> Array:
    """The dot product of each row of one stack with that row of another, in float64."""
    one, other, terms = Wide(0), Wide(1), []
    for chunk, other_chunk in zip(left, right, strict=True):
        one.take(chunk)
        other.take(other_chunk)
        terms.append(one.dots(other))
    return total(terms)


def counts(chunk: Array) -> Any:
    """How many are true in each row; for one row a plain number, which is ten times as fast."""
    return np.count_nonzero(chunk, axis=1 if len(chunk) > 1 else None)


def safe_scale(largest: float) -> float:
    """A power of two to divide by, so that squares neither overflow nor vanish."""
    if not largest or 1e-100 < largest < 1e100:
        return 1.0
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def tally(numbers: Array, times: Array) -> None:
    """Add to `times[n]` how often each n occurs in a short vector. Buffer 0 is overwritten."""
    wide = scratch(0, numbers.shape, np.intp)  # bincount would widen them into new memory.
    wide[...] = numbers
    found = np.bincount(wide)[: len(times)]
    times[: len(found)] += found


def distinct(values: Array) -> tuple[Array, Array] | None:
    """For many values of 8 or 16 bits, those that occur, as float64, and how often each does.
    None for bfloat16 too, as it is faster to treat that as float32."""
    if values.itemsize > 2 or len(values) < CHUNK or dtypes.label(values.dtype) == "bfloat16":
        return None
    even = len(values) * values.itemsize // 2 * 2 // values.itemsize
    times = np.zeros(1 << 16, np.int64)
    for [chunk] in of(values[None, :even].view(np.uint16)):
        tally(chunk, times)
    if values.itemsize == 1:  # They were counted in pairs, which is twice as fast.
        times = times.reshape(256, 256).sum(axis=0) + times.reshape(256, 256).sum(axis=1)
        times[values[even:].view(np.uint8)] += 1
    patterns = np.flatnonzero(times)
    return patterns.astype(f"u{values.itemsize}").view(values.dtype).astype(float), times[patterns]
