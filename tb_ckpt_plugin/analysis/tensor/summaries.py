"""A tensor's statistics, in one pass."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import kernels
from tb_ckpt_plugin.scan.measures import Stackable
from tb_ckpt_plugin.scan.scanning import Scanner


class Summary(Record, frozen=True, gc=False):
    """`min`, `max`, `mean`, `std` and `l2` are over the finite values; the first four are None
    when there are none. `min` and `max` of integers are exact. Complex numbers count by magnitude.
    """

    size: int
    min: Num | None
    max: Num | None
    mean: Num | None
    std: Num | None
    l2: Num
    zeros: int
    nans: int
    infs: int
    first_non_finite: Shape | None

    @property
    def finite(self) -> int:
        return self.size - self.nans - self.infs


NO_VALUES = Summary(0, None, None, None, None, 0.0, 0, 0, 0, None)
#: What `summarize` found, so that `histogram` can take its range from there and read only once.
last_summaries: weakref.WeakKeyDictionary[Tensor, Summary] = weakref.WeakKeyDictionary()


def summarize(variable: Variable) -> Summary:
    """Statistics of all of `variable`, summed in float64 and read in bounded memory."""
    tensor = tensor_of(variable)
    summary = last_summaries[tensor] = Scanner().one(Summarize(tensor))
    tensor.require_current()  # Compressed values may have come from memory.
    return summary


def tensor_of(variable: object) -> Tensor:
    """Indexing a variable gives an array, which is easily passed on by mistake."""
    if not isinstance(variable, Variable):
        kind = type(variable).__name__
        raise BadRequest(f'this takes a variable, such as `checkpoint["name"]`, and got a {kind}')
    return variable.tensor


class Summarize(Stackable[Summary]):
    cache_key = "summary"
    result_type = Summary

    def __init__(self, tensor: Tensor) -> None:
        self.tensors = (tensor,)

    def empty(self) -> Summary:
        return NO_VALUES

    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[Summary]:
        stack = real_values(stacks[0])
        size, is_integer = stack.shape[1], dtypes.kind(stack.dtype) != "float"
        summaries = []
        for low, high, mean, std, l2, zeros, nans, infs, first in kernels.moments(stack).tolist():
            if nans + infs == size:
                low, high, mean, std, l2 = None, None, None, None, 0.0
            elif is_integer:
                low, high = int(low), int(high)
            index = boxes.index_in(box, first) if nans or infs else None
            summaries.append(Summary(size, low, high, mean, std, l2, zeros, nans, infs, index))
        return summaries

    def merge(self, first: Summary, second: Summary) -> Summary:
        indices = [s.first_non_finite for s in (first, second) if s.first_non_finite is not None]
        return Summary(
            first.size + second.size,
            *_merged_moments(first, second),
            math.hypot(first.l2, second.l2),
            first.zeros + second.zeros,
            first.nans + second.nans,
            first.infs + second.infs,
            min(indices, default=None),
        )


def real_values(values: Array) -> Array:
    if dtypes.kind(values.dtype) == "complex":
        return np.asarray(np.abs(values.astype(np.complex128)))
    return values


def _merged_moments(first: Summary, second: Summary) -> tuple[Any, Any, Any, Any]:
    a: Any = first
    b: Any = second
    if not (a.finite and b.finite):
        either = a if a.finite else b
        return either.min, either.max, either.mean, either.std
    share_a, share_b = a.finite / (a.finite + b.finite), b.finite / (a.finite + b.finite)
    between = math.sqrt(share_a * share_b)
    # The pooled variance as a sum of squares, which `hypot` takes without overflow.
    std = math.hypot(
        a.std * math.sqrt(share_a),
        b.std * math.sqrt(share_b),
        (a.mean / 2 - b.mean / 2) * between * 2,
    )
    mean = a.mean if a.mean == b.mean else a.mean * share_a + b.mean * share_b
    return min(a.min, b.min), max(a.max, b.max), mean, std
