"""Questions about whole tensors that can be answered block by block."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import blocks

R = TypeVar("R")


class Measure(ABC, Generic[R]):
    """A function of one block of tensors of one shape, and a way to merge two results."""

    tensors: tuple[Tensor, ...]
    #: With the tensors' identities, what to cache the result under. None is not cached.
    cache_key: str | None = None
    #: The type that a cached result is decoded as.
    result_type: ClassVar[Any]

    def require_possible(self) -> None:
        for tensor in self.tensors:
            tensor.require_readable()
            if not dtypes.is_numeric(tensor.dtype):
                raise Unsupported("this needs numbers, and the variable holds text")

    def boxes(self) -> Iterator[Box]:
        return blocks.blocks(self.tensors)

    @abstractmethod
    def empty(self) -> R: ...

    @abstractmethod
    def measure(self, box: Box) -> R: ...

    @abstractmethod
    def merge(self, first: R, second: R) -> R: ...


class Stackable(Measure[R]):
    """Can be answered for many small tensors at once, as a call to NumPy costs as much as
    thousands of values do. Measures with one recipe must ask the same question."""

    @abstractmethod
    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[R]:
        """A result for each row. There is a stack for each of `tensors`, and a row of it holds
        the numbers in `box` of a tensor of that type, in row-major order."""
