"""Tensors whose elements each depend on the same element of two others."""

import numpy as np

from tb_ckpt_plugin.derived.tensors.tiled import Tiled, read_as, working_type
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor


class Masked(Tiled):
    """A weight times its mask, in the weight's own type."""

    def __init__(self, weight: Tensor, mask: Tensor) -> None:
        super().__init__(weight.shape, weight.dtype, (weight, mask))

    def fill(self, box: Box, out: Array) -> None:
        self.inputs[0].read_into(box, out)
        out *= self.inputs[1].read(box).astype(self.dtype, copy=False)


class Sum(Tiled):
    """factor * term + base, where no base counts as zero."""

    def __init__(self, term: Tensor, factor: float, base: Tensor | None) -> None:
        inputs = (term, base) if base else (term,)
        super().__init__(term.shape, working_type(*inputs), inputs, factor)
        self._factor = factor

    def fill(self, box: Box, out: Array) -> None:
        read_as(self.inputs[0], box, out)
        out *= self._factor
        for base in self.inputs[1:]:
            np.add(out, base.read(box), out=out, dtype=self.dtype, casting="unsafe")
