"""The kernels in tuned NumPy, for ordinary values.

A row that holds NaN or Inf, or whose squares do not fit a float64, gets NaN for its first norm.
"""

from typing import Any

import numpy as np

from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.scan.buffers import scratch
from tb_ckpt_plugin.scan.kernels.results import DIFFERENCES, MOMENTS

NAME = "NumPy"
#: OpenBLAS starts threads of its own for a dot product of over 10,000 elements, and NumPy releases
#: the GIL only for more than 500 dot products at once.
_DOT_LENGTH = 512
#: A bin is cut into this many slices. Only values in the slice around an edge are compared with it.
_SLICES = 256


def moments(stack: Array) -> Array:
    out, size = np.zeros(len(stack), MOMENTS), stack.shape[1]
    narrow = stack if stack.itemsize > 2 else _converted(stack, 1, "f4")
    low, high, wide = narrow.min(axis=1), narrow.max(axis=1), _converted(narrow, 0)
    squares = _dots(wide, wide)
    # einsum is faster, but in a stack of several rows its rounding depends on their position.
    total = np.einsum("ij->i", wide) if size > 1 << 15 else wide.sum(axis=1)
    mean = np.where(low == high, low, total / size)
    spread = squares - size * mean * mean
    if (cancelled := spread < 1e-3 * squares).any():
        wide -= mean[:, None]
        spread = np.where(cancelled, _dots(wide, wide), spread)
    out["min"], out["max"], out["mean"], out["std"] = low, high, mean, np.sqrt(spread / size)
    out["l2"] = np.where(_is_safe(squares, stack), np.sqrt(squares), np.nan)
    out["zeros"] = _counts(narrow == 0)
    return out


def differences(a: Array, b: Array, rtol: float, atol: float) -> Array:
    out = np.zeros(len(a), DIFFERENCES)
    x = _converted(a, 0)
    xx = _dots(x, x)
    bits_a, bits_b = (side.view(f"u{side.itemsize}") for side in (a, b))
    if a.dtype == b.dtype and bits_a[0, 0] == bits_b[0, 0] and np.array_equal(bits_a, bits_b):
        out["l2_a"] = out["l2_b"] = np.where(_is_safe(xx, a), np.sqrt(xx), np.nan)
        return out
    y = _converted(b, 1)
    yy, xy = _dots(y, y), _dots(x, y)
    distance = np.abs(np.subtract(y, x, out=y), out=y)
    dd, position = _dots(distance, distance), distance.argmax(axis=1)
    out["changed"] = out["beyond"] = _counts(a != b if a.itemsize > 2 else distance != 0)
    if rtol or atol:
        out["beyond"] = _counts(distance > atol + rtol * np.abs(x))
    is_safe = _is_safe(xx, a) & _is_safe(yy, b) & ((dd > 1e-200) | (out["changed"] == 0))
    out["l2_a"], out["l2_b"] = np.where(is_safe, np.sqrt(xx), np.nan), np.sqrt(yy)
    out["l2_delta"], out["cosine"] = np.sqrt(dd), xy / out["l2_a"] / out["l2_b"]
    out["max_abs"], out["position"] = distance[np.arange(len(a)), position], position
    return out


def count_bins(values: Array, edges: Array) -> Array | None:
    """None unless float32 arithmetic puts every value within half a slice of its true place."""
    low, high, slices = float(edges[0]), float(edges[-1]), (len(edges) - 1) * _SLICES
    is_spaced = slices < 1 << 16 and slices * max(-low, high, high - low) < (high - low) * 2**19
    if not (is_spaced and 1e-20 < high - low < 1e20 and np.can_cast(values.dtype, "f4")):
        return None
    single = values if values.dtype == "f4" else _converted(values, 2, "f4")
    if not np.isfinite(np.einsum("i->", single)):
        return None
    scale = slices / (high - low)
    scaled = np.subtract(single, np.float32(low - 0.5 / scale), out=scratch(0, values.shape, "f4"))
    scaled *= np.float32(scale)
    bins = _converted(scaled, 1, "u2")
    [near] = (bins.astype(np.uint8) == 0).nonzero()
    bins >>= 8
    bins[near] -= single[near] < edges.take(bins[near], mode="clip")
    # Counting is the slow part, so two values' bins are counted as one number.
    half, places = len(bins) // 2, len(edges)
    bins[:half] *= places
    bins[:half] += bins[half : 2 * half]
    pairs = np.bincount(_converted(bins[:half], 0, "p"), None, places**2).reshape(places, places)
    counts: Array = pairs.sum(0) + pairs.sum(1) + np.bincount(bins[2 * half :], None, places)
    counts[-2] += counts[-1]  # The last bin includes its upper edge.
    return counts[:-1]


def copy(values: Array, out: Array) -> Array:
    # Copying a transposed array in narrow strips is three times as fast.
    step = max(128, values.shape[-1] // 256)
    for start in range(0, values.shape[-1], step):
        out[..., start : start + step] = values[..., start : start + step]
    return out


def _converted(values: Array, slot: int, dtype: str = "f8") -> Array:
    out = scratch(slot, values.shape, dtype)
    out[...] = values
    return out


def _dots(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with that row of `b`."""
    body = a.shape[1] - a.shape[1] % _DOT_LENGTH
    across = a[:, :body].reshape(len(a), -1, 1, _DOT_LENGTH)
    down = b[:, :body].reshape(len(a), -1, _DOT_LENGTH, 1)
    rest = a[:, None, body:] @ b[:, body:, None]
    return np.asarray((across @ down).sum(axis=(1, 2, 3)) + rest[:, 0, 0])


def _counts(marks: Array) -> Any:
    return np.count_nonzero(marks, axis=1 if len(marks) > 1 else None)  # None is far faster.


def _is_safe(squares: Array, stack: Array) -> Array:
    return np.asarray((squares < 1e200) & (squares >= (1e-200 if stack.itemsize == 8 else 0)))
