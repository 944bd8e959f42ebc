"""Questions about whole tensors that can be answered a part at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, ClassVar, Generic, TypeVar

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import blocks

R = TypeVar("R")


def without_traceback(error: CheckpointError) -> CheckpointError:
    """An error to keep as a result. A traceback would keep blocks in memory."""
    return type(error)(str(error))


class Measure(ABC, Generic[R]):
    """A function of the values that tensors of one shape hold in a box, and a way to merge the
    results for two boxes. The scanner does all the reading."""

    tensors: tuple[Tensor, ...]
    #: The result is cached under this and the tensors' identities. With None it is not cached.
    cache_key: str | None = None
    #: The type that a cached result is decoded as.
    result_type: ClassVar[Any]
    #: Whether `measure` takes a whole block, rather than its chunks.
    takes_blocks: ClassVar[bool] = False

    def require_possible(self) -> None:
        for tensor in self.tensors:
            tensor.require_readable()
            if not dtypes.is_numeric(tensor.dtype):
                raise Unsupported("this needs numbers, and the variable holds text")

    def blocks(self, tensors: Sequence[Tensor], sizes: blocks.Sizes) -> Iterable[Box]:
        """Where to cut `tensors`, which are this measure's and any that are read with them."""
        return blocks.blocks(tensors, sizes)

    @abstractmethod
    def empty(self) -> R:
        """The result for tensors without elements."""

    @abstractmethod
    def measure(self, box: Box, values: Sequence[Array]) -> R:
        """`values` holds each tensor's part. It must not be changed or kept."""

    def measure_chunks(self, chunks: Iterable[tuple[Box, Sequence[Array]]]) -> R:
        # Every chunk pushes Python's own data out of the CPU's cache, so merging waits for the end.
        return reduce(self.merge, [self.measure(box, values) for box, values in chunks])

    @abstractmethod
    def merge(self, first: R, second: R) -> R:
        """It may reuse `first`."""

    def finish(self, merged: R) -> R:
        """The result, from what all the boxes merged to."""
        return merged


class Stackable(Measure[R]):
    """A measure that can be taken of many small tensors, or pairs, in one call to a kernel.

    Instances that have the same `cache_key` must ask the same question.
    """

    def measure(self, box: Box, values: Sequence[Array]) -> R:
        return self.measure_stacks(box, [part.reshape(1, -1) for part in values])[0]

    @abstractmethod
    def measure_stacks(self, box: Box, stacks: Sequence[Array]) -> list[R]:
        """A result for each row. There is one stack for each of `tensors`, and each of its rows
        holds the values in `box` of one tensor, in row-major order."""
