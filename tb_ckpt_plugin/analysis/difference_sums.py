"""The passes over two stacks that a comparison spends its time in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis import chunks
from tb_ckpt_plugin.core.dtypes import Array

IsBeyond = Callable[[Array, Array], Array]


class Sums(NamedTuple):
    """Of one row, in float64, with d = b - a."""

    changed: int
    beyond: int
    aa: float
    bb: float
    dd: float
    ab: float
    largest: float
    position: int


class _OfChunk(NamedTuple):
    """With an entry for each row."""

    changed: list[int]
    beyond: list[int]
    aa: Array
    bb: Array
    dd: Array
    largest: Array
    position: Array


def sums_of(a: Array, b: Array, is_beyond: IsBeyond | None) -> list[Sums]:
    """For each row. `is_beyond` is given |d| and a; without it, every change is beyond."""
    pairs = list(zip(chunks.of(a), chunks.of(b), strict=True))
    found = [_of_chunk(*pair, is_beyond) for pair in pairs]
    changed, beyond, *terms, maxima, positions = zip(*found, strict=True)
    aa, bb, dd = map(chunks.total, terms)
    ab = (aa + bb - dd) / 2
    if (cancelled := np.abs(ab) < 1e-3 * (aa + bb)).any():
        dots = [chunks.dots(chunks.widened(x, 0), chunks.widened(y, 1)) for x, y in pairs]
        ab = np.where(cancelled, chunks.total(dots), ab)
    best = np.argmax(maxima, axis=0)
    starts = np.cumsum([0, *(chunk.shape[1] for chunk, _ in pairs)])
    position = starts[best] + np.array(positions)[best, np.arange(len(a))]
    counts = np.sum([changed, beyond], axis=1)
    columns = *counts, aa, bb, dd, ab, np.max(maxima, axis=0), position
    return list(map(Sums, *(column.tolist() for column in columns)))


def _of_chunk(a: Array, b: Array, is_beyond: IsBeyond | None) -> _OfChunk:
    is_native = a.dtype == b.dtype and a.itemsize > 2
    wide_a = chunks.widened(a, 0)
    aa = chunks.dots(wide_a, wide_a)
    if a.dtype == b.dtype:
        # NumPy compares narrow floats slowly, but equal bits are enough to show a frozen layer.
        bits = f"u{a.itemsize}"
        changed = chunks.counts(a != b if is_native else a.view(bits) != b.view(bits))
        if not any(changed):
            nothing = np.zeros(len(a), int)
            return _OfChunk(changed, changed, aa, aa, np.zeros_like(aa), nothing, nothing)
    wide_b = chunks.widened(b, 1)
    if not is_native:
        changed = chunks.counts(wide_a != wide_b)
    bb = chunks.dots(wide_b, wide_b)
    delta = np.subtract(wide_b, wide_a, out=wide_b)
    dd = chunks.dots(delta, delta)
    np.abs(delta, out=delta)
    position = delta.argmax(axis=1)
    beyond = chunks.counts(is_beyond(delta, wide_a)) if is_beyond else changed
    return _OfChunk(changed, beyond, aa, bb, dd, delta[np.arange(len(a)), position], position)
