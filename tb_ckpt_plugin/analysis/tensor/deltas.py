"""B - A, element by element, without rounding large integers."""

import numpy as np

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.scan.kernels.plain import exact_numbers, subtract


class Delta(Computed):
    """B - A. With `exact`, integers give Python integers, which cannot overflow."""

    def __init__(self, a: Tensor, b: Tensor, *, exact: bool = False) -> None:
        kinds = {dtypes.kind(a.dtype), dtypes.kind(b.dtype)}
        if not kinds <= {"bool", "int", "float", "complex"}:
            raise Unsupported("only numbers can be subtracted")
        is_exact = exact and kinds <= {"bool", "int"}
        dtype = np.dtype(object if is_exact else complex if "complex" in kinds else float)
        super().__init__(a.shape, dtype, (a, b))

    def read(self, box: Box) -> Array:
        a, b = (tensor.read(box) for tensor in self.inputs)
        if self.dtype.hasobject:
            return np.asarray(exact_numbers(b) - exact_numbers(a), object)
        with np.errstate(all="ignore"):
            return subtract(a, b).astype(self.dtype, copy=False)
