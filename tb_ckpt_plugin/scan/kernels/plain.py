"""The kernels in plain NumPy. They take any numbers, and define what those in C must give."""

from typing import Any

import numpy as np

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.scan.kernels.results import DIFFERENCES, MOMENTS, exact

NAME = VERSION = "NumPy"
#: These kernels make several temporary copies of a chunk, which should all fit the CPU's cache.
CHUNK_ELEMENTS = 1 << 15


def moments(stack: Array) -> Array:
    """A `MOMENTS` for each row of real numbers."""
    is_exact = would_round(stack)
    out = np.zeros(len(stack), exact(MOMENTS, "min", "max") if is_exact else MOMENTS)
    values = stack.astype(float)
    finite = np.isfinite(values)
    count = finite.sum(axis=1)
    out["zeros"], out["nans"] = (values == 0).sum(axis=1), np.isnan(values).sum(axis=1)
    out["infs"], out["first_non_finite"] = np.isinf(values).sum(axis=1), finite.argmin(axis=1)
    low = values.min(axis=1, where=finite, initial=np.inf)
    high = values.max(axis=1, where=finite, initial=-np.inf)
    out["min"], out["max"] = (stack.min(axis=1), stack.max(axis=1)) if is_exact else (low, high)
    values[~finite] = 0
    scale, length = _scale_down(values)
    mean = np.where(low == high, low / scale, values.sum(axis=1) / count)
    values -= mean[:, None]
    values[~finite] = 0
    out["mean"], out["l2"] = mean * scale, length * scale
    out["std"] = np.sqrt(np.square(values).sum(axis=1) / count) * scale
    return out


def differences(a: Array, b: Array, rtol: float, atol: float) -> Array:
    """A `DIFFERENCES` for each pair of rows."""
    distance = np.abs(subtract(a, b))
    out = np.zeros(
        len(a), exact(DIFFERENCES, "max_abs") if distance.dtype == object else DIFFERENCES
    )
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    x, y = a.astype(wide), b.astype(wide)
    left_out = ~(np.isfinite(x) & np.isfinite(y))
    if left_out.any():
        nan_x, nan_y, unequal = np.isnan(x), np.isnan(y), x != y
        out["non_finite"] = left_out.sum(axis=1)
        out["changed"] = out["beyond"] = (left_out & unequal & ~(nan_x & nan_y)).sum(axis=1)
        out["a_has_non_finite"] = (nan_x | (np.isinf(x) & unequal & ~nan_y)).any(axis=1)
        out["b_has_non_finite"] = (nan_y | (np.isinf(y) & unequal & ~nan_x)).any(axis=1)
        x[left_out] = y[left_out] = distance[left_out] = 0
    out["position"], out["max_abs"] = distance.argmax(axis=1), distance.max(axis=1)
    distance = distance.astype(float, copy=False)
    out["changed"] += (distance > 0).sum(axis=1)
    out["beyond"] += (distance > atol + rtol * np.abs(x)).sum(axis=1)
    x, y = x.view(float), y.view(float)  # A complex number counts as two real ones.
    (scale_x, l2_x), (scale_y, l2_y) = _scale_down(x), _scale_down(y)
    out["l2_a"], out["l2_b"] = scale_x * l2_x, scale_y * l2_y
    out["l2_delta"] = np.multiply(*_scale_down(distance))
    out["cosine"] = (x * y).sum(axis=1) / l2_x / l2_y
    return out


def count_bins(values: Array, edges: Array) -> Array:
    """How many of a vector's real numbers fall in each bin. The edges are evenly spaced."""
    return np.histogram(values.astype(edges.dtype), edges)[0]


def copy(values: Array, out: Array) -> None:
    """`out` is C-contiguous, and `values` may be transposed."""
    out[...] = values


def _scale_down(stack: Array) -> tuple[Array, Array]:
    """Divide each row in place by a power of two, so that its squares neither overflow nor vanish.
    Gives the divisors, and the norms of the divided rows."""
    scale = np.ldexp(1.0, np.frexp(np.maximum(stack.max(axis=1), -stack.min(axis=1)))[1] - 1)
    stack /= scale[:, None]
    return scale, np.sqrt(np.square(stack).sum(axis=1))


def subtract(a: Array, b: Array) -> Array:
    """B - A as float64 or complex128, or as Python numbers where those would round an integer."""
    if would_round(a) or would_round(b):
        return np.asarray(exact_numbers(b) - exact_numbers(a), object)
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    return np.asarray(b.astype(wide) - a.astype(wide))


def exact_numbers(values: Array) -> Array:
    """As Python numbers. Whole floats become integers, as Python rounds in `int - float`."""
    numbers = dtypes.plain(values).astype(object)
    if dtypes.kind(values.dtype) == "int":
        return numbers
    return np.asarray(np.frompyfunc(_int_if_whole, 1, 1)(numbers), object)


def _int_if_whole(number: Any) -> Any:
    return int(number) if not isinstance(number, complex) and number % 1 == 0 else number


def would_round(values: Array) -> bool:
    """Whether these are integers that a float64 may not hold, or subtract, exactly."""
    if values.itemsize < 8 or values.dtype.kind not in "iu" or not values.size:
        return False
    return bool(values.max().item() > 2**52 or values.min().item() < -(2**52))
