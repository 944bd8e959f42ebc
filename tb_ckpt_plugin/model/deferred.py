"""A tensor whose pieces are put together on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Check, StoredTensor, Tensor, Unreadable
from tb_ckpt_plugin.storage.files import File


class Deferred(Tensor):
    """A thousand ranks write millions of pieces, and listing the variables needs none of them.

    `build` is picklable, reads no file, and gives the tensor that this one stands for. The
    `parameters` must decide the values alone, and the `problem` be known without the pieces.
    """

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        build: Callable[[Shape, DType], Tensor],
        parameters: object,
        problem: CheckpointError | None,
    ) -> None:
        self.shape, self.dtype, self._build = shape, dtype, build
        self._parameters, self._problem = parameters, problem

    @cached_property
    def _built(self) -> Tensor:
        try:
            return self._build(self.shape, self.dtype)
        except CheckpointError as error:
            return Unreadable(self.shape, self.dtype, error)

    @property
    def problem(self) -> CheckpointError | None:
        return self._problem

    def parameters(self) -> object:
        return self._parameters

    def read(self, box: Box) -> Array:
        return self._built.read(box)

    def read_into(self, box: Box, out: Array) -> None:
        self._built.read_into(box, out)

    def fast_axes(self) -> Shape:
        return self._built.fast_axes()

    def block_shape(self) -> Shape:
        return self._built.block_shape()

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        return self._built.contiguous_range(box)

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(self._built, box)]

    def stored(self) -> Iterator[StoredTensor]:
        return self._built.stored()

    def checks(self) -> Iterator[Check]:
        yield self
        yield from self._built.checks()

    def verify(self, advance: object) -> None:
        """Only putting the pieces together shows whether some of them overlap."""
        self._built.require_readable()
