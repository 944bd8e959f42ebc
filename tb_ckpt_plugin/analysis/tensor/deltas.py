"""B - A, element by element, without rounding large integers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor


class Delta(Computed):
    """B - A. With `exact`, integers give Python integers, which cannot overflow."""

    def __init__(self, a: Tensor, b: Tensor, *, exact: bool = False) -> None:
        self._a, self._b = a, b
        kinds = {dtypes.kind(a.dtype), dtypes.kind(b.dtype)}
        if not kinds <= {"bool", "int", "float", "complex"}:
            raise Unsupported("only numbers can be subtracted")
        self._exact = exact and kinds <= {"bool", "int"}
        dtype = np.dtype(object if self._exact else complex if "complex" in kinds else float)
        super().__init__(a.shape, dtype, (a, b))

    def read(self, box: Box) -> Array:
        a, b = self._a.read(box), self._b.read(box)
        if self._exact:
            return np.asarray(_integers(b) - _integers(a), object)
        with np.errstate(all="ignore"):
            return (
                subtract(a.reshape(-1), b.reshape(-1))
                .astype(self.dtype, copy=False)
                .reshape(a.shape)
            )


def subtract(a: Array, b: Array) -> Array:
    """B - A for flat arrays: float64 or complex128, or Python numbers where those would round."""
    if would_round(a) or would_round(b):
        if dtypes.kind(a.dtype) == dtypes.kind(b.dtype) == "int":
            return np.asarray(_integers(b) - _integers(a))
        # Python compares an integer with a float exactly, but rounds it to subtract.
        left, right = dtypes.plain(a).tolist(), dtypes.plain(b).tolist()
        return np.array([_whole(y) - _whole(x) for x, y in zip(left, right, strict=True)], object)
    wide = complex if "complex" in (dtypes.kind(a.dtype), dtypes.kind(b.dtype)) else float
    return np.asarray(b.astype(wide) - a.astype(wide))


def _whole(number: Any) -> Any:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _integers(values: Array) -> Array:
    return (values if values.itemsize == 8 else values.astype(np.int64)).astype(object)


def would_round(values: Array) -> bool:
    if values.itemsize < 8 or values.dtype.kind not in "iu" or not values.size:
        return False
    return bool(values.max().item() > 2**52 or values.min().item() < -(2**52))
