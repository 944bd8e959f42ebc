"""The passes over two stacks that a comparison spends its time in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.scan import chunks
from tb_ckpt_plugin.scan.chunks import Chunks, Wide

IsBeyond = Callable[[Array, Array], Array]


class Sums(NamedTuple):
    """Of one row, in float64, with d = b - a."""

    size: int
    changed: int
    beyond: int
    aa: float
    bb: float
    dd: float
    ab: float
    largest: float
    position: int


def sums_of(a: Chunks, b: Chunks, is_beyond: IsBeyond | None) -> list[Sums]:
    """For each row. `is_beyond` is given |d| and a; without it, every change is beyond."""
    wide_a, wide_b = Wide(0), Wide(1)
    changed = beyond = start = 0
    squares, maxima = [], []
    for x, y in zip(a, b, strict=True):
        values_a = wide_a.take(x)
        aa = wide_a.dots(wide_a)
        # For narrow floats this is only a shortcut, as their bits tell 0 from -0.
        is_exact = x.itemsize > 2
        unequal = _unequal_as_stored(x, y) if is_exact or not np.any(changed) else None
        if unequal is not None and not np.count_nonzero(unequal):  # As in a frozen layer.
            squares.append((aa, aa, np.zeros(aa.shape)))
            maxima.append((np.zeros(len(x)), np.zeros(len(x), int), start))
        else:
            delta = wide_b.take(y)
            bb = wide_b.dots(wide_b)
            delta -= values_a
            squares.append((aa, bb, wide_b.dots(wide_b)))
            np.abs(delta, out=delta)
            position = delta.argmax(axis=1)
            maxima.append((delta[np.arange(len(x)), position], position, start))
            changed += unequal if is_exact and unequal is not None else chunks.counts(delta != 0)
            beyond += chunks.counts(is_beyond(delta, values_a)) if is_beyond else 0
        start += x.shape[1]

    aa, bb, dd = map(chunks.total, zip(*squares, strict=True))
    ab = (aa + bb - dd) / 2
    if (cancelled := np.abs(ab) < 1e-3 * (aa + bb)).any():
        ab = np.where(cancelled, chunks.dots(a, b), ab)
    largest, positions, starts = map(np.array, zip(*maxima, strict=True))
    best, rows = largest.argmax(axis=0), np.arange(len(aa))
    counts = np.zeros((2, len(aa)), int)
    counts[0], counts[1] = changed, beyond if is_beyond else changed
    columns = *counts, aa, bb, dd, ab, largest[best, rows], starts[best] + positions[best, rows]
    return [Sums(start, *row) for row in zip(*(c.tolist() for c in columns), strict=True)]


def _unequal_as_stored(a: Array, b: Array) -> Any:
    if a.dtype != b.dtype:
        return None
    if a.itemsize <= 2:  # NumPy compares narrow floats slowly.
        a, b = a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}")
    return chunks.counts(a != b)
