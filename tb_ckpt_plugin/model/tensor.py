"""The interface to values: an array of known shape and dtype that is read one box at a time."""

from __future__ import annotations

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange

#: A stored tensor is still worth reading ahead if its header adds up to this many bytes.
_HEADER_BYTES = 2048


class Check(Protocol):
    """A test of stored bytes. Tensors that share bytes give equal checks, so each can run once."""

    def verify(self, advance: Callable[[int], None]) -> None:
        """Read the bytes afresh, and raise if they are damaged. `advance` is told of progress."""


class Tensor(ABC):
    """Immutable and picklable, so that any thread or worker can read it.

    Subclass `StoredTensor` for values in a file, and `Computed` for values made from other tensors.
    """

    shape: Shape
    dtype: DType
    #: The tensors that this one is computed from.
    inputs: Sequence[Tensor] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def problem(self) -> CheckpointError | None:
        """Why the values cannot all be read, if that is known without reading."""
        return None

    @property
    def is_plain(self) -> bool:
        """Whether its values are just the bytes of one range, and any checksum covers only that."""
        return False

    @abstractmethod
    def read(self, box: Box) -> Array:
        """A new array of the values in `box`. Raises only `CheckpointError`."""

    def read_into(self, box: Box, out: Array) -> None:
        """Like `read`, into an array that may have any strides."""
        out[...] = self.read(box)

    def read_all(self) -> Array:
        return self.read(boxes.whole(self.shape))

    @abstractmethod
    def parameters(self) -> object:
        """Whatever decides the values, besides the inputs. Its repr goes into the identity."""

    def identity(self) -> str:
        """A short digest that is equal only for tensors with equal values, in any process."""
        return self._identity

    @cached_property
    def _identity(self) -> str:
        own = type(self).__qualname__, self.shape, self.dtype.name, self.parameters()
        inputs = "".join(tensor.identity() for tensor in self.inputs)
        return hashlib.sha256(f"{own!a}{inputs}".encode()).hexdigest()[:32]

    def fast_axes(self) -> Shape:
        """The axes, starting with the one whose neighbouring elements lie closest on disk."""
        return tuple(reversed(range(len(self.shape))))

    def block_shape(self) -> Shape:
        """The smallest block that can be decoded alone. Reading part of one costs all of it."""
        return (1,) * len(self.shape)

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        """A file and an offset, if the bytes there are exactly what `read` would give."""
        return None

    def input_boxes(self, box: Box) -> Iterable[tuple[Tensor, Box]]:
        """What a read of `box` needs: by default that box of same-shaped inputs, and all others."""
        return [(t, box if t.shape == self.shape else boxes.whole(t.shape)) for t in self.inputs]

    def stored_parts(self, box: Box) -> Iterator[tuple[StoredTensor, Box]]:
        """The stored tensors that a read of `box` reaches, each with the box that it needs."""
        for tensor, part in self.input_boxes(box):
            yield from tensor.stored_parts(part)

    def stored(self) -> Iterator[StoredTensor]:
        """Every stored tensor that the values may depend on."""
        for tensor in self.inputs:
            yield from tensor.stored()

    def bytes_to_read(self, box: Box | None = None) -> int:
        """About how many stored bytes a read of `box`, or of everything, fetches."""
        total = 0
        for tensor, part in self.stored_parts(boxes.whole(self.shape) if box is None else box):
            if boxes.size_of(part):
                spans = zip(part, tensor.block_shape(), strict=True)
                decoded = math.prod(min(len(a), a[-1] // n - a[0] // n + 1) * n for a, n in spans)
                total += tensor.byte_range.size * min(decoded, tensor.size) // tensor.size
        return total

    def ranges_to_prefetch(self, box: Box) -> Iterator[ByteRange]:
        """The byte ranges that a read of `box` uses nearly all of, for `read_ahead.holding`."""
        for tensor, part in self.stored_parts(box):
            used = min(boxes.size_of(part), boxes.size_of(box)) * tensor.dtype.itemsize
            if tensor.reads_ahead and 0 < tensor.byte_range.size <= used + _HEADER_BYTES:
                yield tensor.byte_range

    def checks(self) -> Iterator[Check]:
        """What has to pass for the stored values to count as intact."""
        for tensor in self.inputs:
            yield from tensor.checks()

    def is_checksummed(self) -> bool:
        """Whether a stored checksum covers every value."""
        covered = [tensor.has_checksum for tensor in self.stored()]
        return bool(covered) and all(covered) and self.problem is None

    def require_readable(self) -> None:
        if problem := self.problem:
            # Raising the stored error itself would grow its traceback with every attempt.
            raise copy.copy(problem)

    def require_current(self) -> None:
        """Raise `Changed` or `Gone` unless the files are as they were when they were found."""
        for file in {tensor.byte_range.file for tensor in self.stored()}:
            files.require_current(file)


@dataclass(frozen=True)
class StoredTensor(Tensor):
    """Values in one byte range of a file. Each encoding is a subclass, and a frozen dataclass.

    `dtype` is that of the decoded values. The fields make up the identity, through their reprs.
    """

    shape: Shape
    dtype: DType
    #: Whether `fill` looks for its bytes in `read_ahead`, so that fetching them early pays.
    reads_ahead: ClassVar[bool] = True

    @property
    @abstractmethod
    def byte_range(self) -> ByteRange:
        """Where the encoded values lie."""

    @abstractmethod
    def fill(self, box: Box, out: Array) -> None:
        """Decode the values in `box`, which is not empty, into `out`."""

    @property
    def has_checksum(self) -> bool:
        """Whether `checks` compares the bytes with a stored checksum."""
        return False

    @property
    def is_streamed(self) -> bool:
        """Whether a block can be read in parts, from front to back, without being held whole."""
        return False

    def read(self, box: Box) -> Array:
        out = new_array(boxes.shape_of(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        if out.size:
            self.fill(box, out)

    def parameters(self) -> object:
        return self

    def stored_parts(self, box: Box) -> Iterator[tuple[StoredTensor, Box]]:
        yield self, box

    def stored(self) -> Iterator[StoredTensor]:
        yield self

    def checks(self) -> Iterator[Check]:
        yield self

    def verify(self, advance: Callable[[int], None]) -> None:
        """Decode everything, a few rows at a time."""
        if self.size:
            rows = max(1, (1 << 20) // math.prod(self.shape[1:]))
            whole = boxes.whole(self.shape)
            for start in range(0, self.shape[0] if whole else 1, rows):
                box = (whole[0][start : start + rows], *whole[1:]) if whole else ()
                advance(self.read(box).nbytes)


class Computed(Tensor):
    """Values made from other tensors. A subclass adds `read`, and `input_boxes` if it reads less
    than the default says. `parameters` holds whatever else decides the values."""

    def __init__(
        self, shape: Shape, dtype: DType, inputs: Sequence[Tensor], parameters: object = None
    ) -> None:
        self.shape, self.dtype, self.inputs = shape, dtype, inputs
        self._parameters = parameters
        self._problem = next(filter(None, (tensor.problem for tensor in inputs)), None)

    @property
    def problem(self) -> CheckpointError | None:
        return self._problem

    def parameters(self) -> object:
        return self._parameters

    def block_shape(self) -> Shape:
        blocks = [tensor.block_shape() for tensor in self.inputs if tensor.shape == self.shape]
        return max(blocks, key=math.prod, default=super().block_shape())


class Unreadable(Tensor):
    """Stands for values that are missing, damaged or of an unsupported kind. Reading it raises.

    `raw` has the stored bytes of values that cannot be decoded, so that they can still be compared.
    """

    def __init__(
        self, shape: Shape, dtype: DType, problem: CheckpointError, raw: Tensor | None = None
    ) -> None:
        # A copy has no traceback or cause, whose frames would keep the parser's data alive.
        self.shape, self.dtype, self._problem = shape, dtype, copy.copy(problem)
        self.raw = raw if isinstance(problem, Unsupported) else None

    @property
    def problem(self) -> CheckpointError:
        return self._problem

    def read(self, box: Box) -> Array:
        raise copy.copy(self._problem)

    def parameters(self) -> object:
        return self._problem


def new_array(shape: Shape, dtype: DType) -> Array:
    """An uninitialised array to read into."""
    if dtype.hasobject:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, ranges.new_buffer(math.prod(shape) * dtype.itemsize))
