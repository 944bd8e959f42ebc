"""The passes over two stacks that a comparison spends its time in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis import chunks
from tb_ckpt_plugin.core.dtypes import Array


class Sums(NamedTuple):
    """Of one row, in float64, with d = b - a. The defaults are those of an unchanged row."""

    aa: float
    changed: int = 0
    beyond: int = 0
    bb: float = 0.0
    ab: float = 0.0
    dd: float = 0.0
    largest: float = 0.0
    position: int = 0


def sums_of(a: Array, b: Array, is_beyond: Callable[[Array, Array], Array] | None) -> list[Sums]:
    """For each row. `is_beyond` is given |d| and a; without it, every change is beyond."""
    wide_a = chunks.widened(a, 0)
    aa = chunks.dots(wide_a, wide_a)
    is_native = a.dtype == b.dtype and a.itemsize > 2
    if a.dtype == b.dtype:
        # NumPy compares narrow floats slowly, but equal bits are enough to show a frozen layer.
        stored = a.dtype if is_native else f"u{a.itemsize}"
        changed = chunks.counts(a.view(stored) != b.view(stored))
        if not any(changed):
            return list(map(Sums, aa))
    wide_b = chunks.widened(b, 1)
    if not is_native:
        changed = chunks.counts(wide_a != wide_b)
    bb = chunks.dots(wide_b, wide_b)
    delta = np.subtract(wide_b, wide_a, out=wide_b)
    dd = chunks.dots(delta, delta)
    np.abs(delta, out=delta)
    positions = delta.argmax(axis=1)
    largest = delta[np.arange(len(delta)), positions].tolist()
    beyond = chunks.counts(is_beyond(delta, wide_a)) if is_beyond else changed
    both = np.add(aa, bb)
    ab = (both - dd) / 2
    if (cancelled := np.abs(ab) < 1e-3 * both).any():
        ab = np.where(cancelled, chunks.dots(wide_a, chunks.widened(b, 1)), ab)
    return list(map(Sums, aa, changed, beyond, bb, ab.tolist(), dd, largest, positions.tolist()))
