"""A stored tensor with its names."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError, TooLarge
from tb_ckpt_plugin.model import boxes, dtypes, selection
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

Role = Literal["weight", "optimizer", "other"]
ROLES: tuple[Role, ...] = ("weight", "optimizer", "other")


@dataclass(eq=False, repr=False, slots=True)
class Variable(Tensor):
    """One tensor of a checkpoint. Index it like a NumPy array to read values.

    `key` is what the framework's own reader lists. `name` is what the author called it, unique
    within the checkpoint. A format fills in the fields, and nothing changes them afterwards.
    """

    key: str
    name: str
    shape: Shape
    dtype: DType
    #: They tile the shape exactly, unless there is a `problem`.
    pieces: tuple[Piece, ...] = ()
    role: Role = "weight"
    trainable: bool | None = None
    #: For an optimizer slot or a moving average: its weight's name, and which slot this is.
    slot_of: str | None = None
    slot: str | None = None
    #: The name of an earlier variable with the very same storage.
    tied_to: str | None = None
    #: The framework's record of the save itself, which comparisons leave out.
    bookkeeping: bool = False
    #: Why there are no values to read.
    problem: CheckpointError | None = None
    #: For strings and opaque values, whose size does not follow from the shape.
    stored_bytes: int | None = None
    #: What to call an opaque type.
    opaque_type: str | None = None

    @property
    def tensor(self) -> Tensor:
        return self

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize if self.stored_bytes is None else self.stored_bytes

    @property
    def type_name(self) -> str:
        return self.opaque_type or dtypes.label(self.dtype)

    def __repr__(self) -> str:
        return f"<Variable {self.name} {self.type_name} {boxes.describe(self.shape)}>"

    def __getitem__(self, index: Any) -> Array:
        """NumPy basic indexing, reading only what is selected. Always gives an array."""
        chosen = selection.resolve(index, self.shape)
        return Selected(self, chosen.ranges).read_all().reshape(chosen.shape)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.read_all(), dtype)

    def require_readable(self) -> None:
        if self.problem is not None:
            # Raising the stored error itself would grow its traceback with every attempt.
            raise copy.copy(self.problem)

    def read(self, box: Box) -> Array:
        self.require_readable()
        try:
            out = _empty(boxes.shape_of(box), self.dtype)
        except MemoryError:
            raise TooLarge(
                f"{boxes.describe(boxes.shape_of(box))} of {self.name} does not fit in memory;"
                " select less"
            ) from None
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        self.require_readable()
        if len(self.pieces) == 1 and out.size:
            self.pieces[0].read(box, out)
            return
        for piece in self.pieces:
            if met := boxes.overlap(box, piece.origin, piece.shape):
                piece.read(met[1], boxes.part(out, met[0]))

    def identity(self) -> str:
        return f"{self.dtype.str}{self.dtype.type}{self.shape}{self.pieces}"

    def stored_pieces(self) -> Iterator[tuple[Piece, int]]:
        return ((piece, self.dtype.itemsize) for piece in self.pieces)

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        self.require_readable()
        for piece in self.pieces:
            if met := boxes.overlap(box, piece.origin, piece.shape):
                is_inside = boxes.shape_of(met[1]) == boxes.shape_of(box)
                return piece.contiguous_range(met[1], self.dtype.itemsize) if is_inside else None
        return None

    def fast_axes(self) -> Shape:
        axes = Tensor.fast_axes(self)
        strides = self.pieces[0].strides if self.pieces else None
        return tuple(sorted(axes, key=strides.__getitem__)) if strides else axes

    def as_json(self) -> dict[str, Any]:
        optional = {
            "trainable": self.trainable,
            "slot_of": self.slot_of,
            "slot": self.slot,
            "tied_to": self.tied_to,
            "problem": self.problem.as_json() if self.problem else None,
        }
        return {
            "key": self.key,
            "name": self.name,
            "shape": self.shape,
            "dtype": self.type_name,
            "role": self.role,
            "bytes": self.nbytes,
            **{field: value for field, value in optional.items() if value is not None},
        }


def _empty(shape: Shape, dtype: DType) -> Array:
    if dtype.hasobject:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, ranges.new_buffer(math.prod(shape) * dtype.itemsize))


def default_role(dtype: DType, shape: Shape) -> Role:
    """The role of a variable that is not an optimizer's: text and counters are not weights."""
    kind = dtypes.kind(dtype)
    is_counter = kind in ("int", "bool") and not shape
    return "other" if is_counter or kind in ("string", "opaque") else "weight"
