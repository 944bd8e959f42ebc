"""The kernels in C. What they decline, such as complex or huge numbers, goes to `plain`."""

import math
from functools import cache

import numpy as np

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.scan.kernels import _native, plain
from tb_ckpt_plugin.scan.kernels.results import DIFFERENCES, MOMENTS

#: Those that this CPU has. They give the same results, and the last is the fastest.
INSTRUCTION_SETS = _native.instruction_sets()
_BEST = len(INSTRUCTION_SETS) - 1
NAME = f"C, {INSTRUCTION_SETS[_BEST]}"
VERSION = f"C {_native.SOURCE_DIGEST:08x}"
#: Smaller chunks fit the CPU's cache better, but each one costs some Python.
CHUNK_ELEMENTS = 1 << 19

_CODES = {"float16": "e", "bfloat16": "E", "float32": "f", "float64": "d"}
_CODES |= {"int16": "h", "int32": "i", "int64": "q", "uint16": "H", "uint32": "I", "uint64": "Q"}


@cache
def _encoding(dtype: DType) -> tuple[str, bytes] | None:
    """How C decodes the dtype. All types of one byte share a code, and differ in their table."""
    if dtype.itemsize == 1:
        with np.errstate(invalid="ignore"):
            return "T", np.arange(256, dtype=np.uint8).view(dtype).astype(float).tobytes()
    code = _CODES.get(dtypes.label(dtype))
    return (code, b"") if code and dtype.isnative else None


def moments(stack: Array, instruction_set: int = _BEST) -> Array:
    if not (encoding := _encoding(stack.dtype)):
        return plain.moments(stack)
    out = np.empty(len(stack), MOMENTS)
    if _native.moments(instruction_set, stack, *encoding, out):
        declined = np.isnan(out["l2"])
        return _with_rows(out, declined, plain.moments(stack[declined]))
    return out


def differences(
    a: Array, b: Array, rtol: float, atol: float, instruction_set: int = _BEST
) -> Array:
    encoding_a, encoding_b = _encoding(a.dtype), _encoding(b.dtype)
    if not (encoding_a and encoding_b):
        return plain.differences(a, b, rtol, atol)
    out = np.empty(len(a), DIFFERENCES)
    if _native.differences(instruction_set, a, *encoding_a, b, *encoding_b, rtol, atol, out):
        declined = np.isnan(out["l2_a"])
        return _with_rows(out, declined, plain.differences(a[declined], b[declined], rtol, atol))
    return out


def _with_rows(out: Array, places: Array, rows: Array) -> Array:
    out = out.astype(rows.dtype)
    out[places] = rows
    return out


def count_bins(values: Array, edges: Array, instruction_set: int = _BEST) -> Array:
    bounds = edges.astype(float)
    bounds[-1] = math.nextafter(bounds[-1], math.inf)  # The last bin includes its upper edge.
    slots = np.zeros(len(edges) + 1, np.int64)
    encoding = _encoding(values.dtype)
    if not encoding or _native.count_bins(instruction_set, values, *encoding, bounds, slots):
        return plain.count_bins(values, edges)
    return slots[1:-1]


def copy(values: Array, out: Array) -> None:
    if values.ndim != 2 or values.strides[1] == values.itemsize or values.itemsize > 8:
        plain.copy(values, out)
    else:
        _native.copy_matrix(values, out)
