"""Which rows of a matrix are vanishingly small, as those of untrained tokens are.

While blocks are merged, a set of rows is an integer with one bit for each.
"""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import kernels
from tb_ckpt_plugin.scan.buffers import scratch
from tb_ckpt_plugin.scan.measures import Stackable

#: A row vanishes if its largest magnitude is this many powers of two below the matrix's.
VANISHING_BITS = 30
_LISTED_RANGES = 20
#: This bounds the memory that a set of rows takes.
_LONGEST_AXIS = 1 << 21
#: The exponent of a row with NaN or Inf, which neither vanishes nor sets the matrix's scale.
_NON_FINITE = 1 << 20
_EMBEDDING = re.compile(r"emb|(?<![a-z])(wte|tok|tokens?|lm_head|shared)(?![a-z])", re.IGNORECASE)


def is_embedding(variable: Variable) -> bool:
    """Whether it is named like a table of tokens, and `FindVanishing` can take it."""
    shape = variable.tensor.shape
    if len(shape) != 2 or variable.role != "weight" or not _names_tokens(variable.name):
        return False
    return min(shape) > 0 and max(shape) <= _LONGEST_AXIS and dtypes.kind(variable.dtype) == "float"


@lru_cache(1 << 12)
def _names_tokens(name: str) -> bool:
    return _EMBEDDING.search(name) is not None


class VanishingRows(Record, frozen=True):
    """Rows that are all zero, or nearly, in a matrix that is not."""

    count: int
    #: The first twenty runs of them, each as a start and an exclusive stop.
    ranges: list[list[int]]


_NONE_VANISH = VanishingRows(0, [])


class FindVanishing(Stackable[Any]):
    """Gives `VanishingRows`. The matrix's scale is known only at the end, so until then it keeps
    a set of rows for each binary exponent of their largest magnitudes."""

    cache_key = "vanishing rows"
    result_type = VanishingRows

    def __init__(self, tensor: Tensor) -> None:
        self.tensors = (tensor,)

    def empty(self) -> dict[int, int]:
        return {}

    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[dict[int, int]]:
        [stack] = stacks
        peaks = _peaks(stack.reshape(-1, len(box[1]))).reshape(len(stack), -1)
        exponents = np.where(np.isfinite(peaks), np.frexp(peaks)[1], _NON_FINITE)
        if len(box[0]) * len(box[1]) == self.tensors[0].size:
            # The scale is known, so all the rows that are large enough can share one set.
            is_scale = np.isfinite(peaks) & (peaks != 0)
            top = exponents.max(axis=1, where=is_scale, initial=-_NON_FINITE, keepdims=True)
            is_large = (peaks != 0) & (exponents > top - VANISHING_BITS)
            is_large[~is_scale.any(axis=1)] = True
            return [{0: rows} for rows in _sets(is_large, box[0])]
        present = np.unique(exponents[peaks != 0])
        sets = _sets((exponents == present[:, None]) & (peaks != 0), box[0])
        return [dict(zip(present.tolist(), sets, strict=True))]

    def merge(self, first: dict[int, int], second: dict[int, int]) -> dict[int, int]:
        for exponent, rows in second.items():
            first[exponent] = first.get(exponent, 0) | rows
        return first

    def finish(self, merged: dict[int, int]) -> VanishingRows:
        vanishing = (1 << self.tensors[0].shape[0]) - 1
        if merged == {0: vanishing} or merged.keys() <= {_NON_FINITE}:
            return _NONE_VANISH
        top = max(merged.keys() - {_NON_FINITE})
        for exponent, rows in merged.items():
            if exponent > top - VANISHING_BITS:
                vanishing &= ~rows
        if not vanishing:
            return _NONE_VANISH
        runs = itertools.islice(re.finditer("1+", f"{vanishing:b}"[::-1]), _LISTED_RANGES)
        return VanishingRows(vanishing.bit_count(), [list(run.span()) for run in runs])


def _peaks(matrix: Array) -> Array:
    """Each row's largest magnitude, which is not finite if any of its values is not."""
    if dtypes.label(matrix.dtype) in ("float16", "bfloat16", "float32", "float64"):
        # Without their signs, these floats sort as their bits do, and integers are far faster.
        bits = matrix.view(f"i{matrix.itemsize}")
        magnitudes = np.bitwise_and(
            bits, np.iinfo(bits.dtype).max, out=scratch("bits", bits.shape, bits.dtype)
        )
        return np.asarray(magnitudes.max(axis=1).view(matrix.dtype), float)
    found = kernels.moments(matrix)
    return np.where(found["nans"] + found["infs"], np.nan, np.maximum(-found["min"], found["max"]))


def _sets(marks: Array, indices: range) -> list[int]:
    """For each row of `marks`, the set of the `indices` that it marks."""
    packed = np.packbits(marks, axis=1, bitorder="little")
    data, step, start = packed.tobytes(), packed.shape[1], indices.start
    cuts = range(0, len(data), step)
    return [int.from_bytes(data[at : at + step], "little") << start for at in cuts]
