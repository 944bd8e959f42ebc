"""Anything with a shape whose boxes can be read: a variable, or a view of one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.storage.files import File


class Tensor(ABC):
    """Immutable and picklable, so that any thread or worker can read it."""

    __slots__ = ("__weakref__",)
    shape: Shape
    dtype: DType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abstractmethod
    def read(self, box: Box) -> Array:
        """A new array of the values in `box`."""

    def read_into(self, box: Box, out: Array) -> None:
        """`out` may have any strides."""
        out[...] = self.read(box)

    def read_all(self) -> Array:
        return self.read(boxes.whole(self.shape))

    @abstractmethod
    def identity(self) -> str:
        """Equal only for tensors with equal values, in any process."""

    @abstractmethod
    def stored_pieces(self) -> Iterator[tuple[Piece, int]]:
        """The pieces that reads may touch, each with the size of its elements."""

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        """A file and an offset, if plain reading from there gives all that `read` would."""
        return None

    def fast_axes(self) -> Shape:
        """The axes, from the one whose neighbours lie closest on disk."""
        return tuple(reversed(range(len(self.shape))))

    def require_readable(self) -> None:  # noqa: B027 - most tensors have nothing to check
        """Raise if it is known, without reading, that the values cannot be had."""
