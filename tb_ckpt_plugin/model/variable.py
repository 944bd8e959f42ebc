"""A tensor with the names and role that it has in a checkpoint."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from tb_ckpt_plugin.errors import CheckpointError, TooLarge
from tb_ckpt_plugin.model import boxes, dtypes, names, selection, tables
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Selected

Role = Literal["weight", "optimizer", "other"]
ROLES: tuple[Role, ...] = ("weight", "optimizer", "other")
StackedAxis = Literal["layer", "expert"]


class Original(NamedTuple):
    """A converted variable as it was in the model that it came from."""

    name: str
    #: The reason for pairing the two.
    reason: str
    #: The number of heads, if the conversion interleaved the two halves of each one's rows.
    interleaved_heads: int | None = None


@tables.tabular("name", "shape", "dtype", "role", "size", "nbytes", "key")
class Variable(msgspec.Struct, frozen=True, eq=False, weakref=True):
    """One tensor of a checkpoint. Index it like a NumPy array to read values.

    `key` is what the framework's own reader lists, and `name` is what the author called it. Both
    are unique within the checkpoint. `msgspec.structs.replace` makes a changed copy.
    """

    key: str
    name: str
    tensor: Tensor
    role: Role = "weight"
    trainable: bool | None = None
    #: For an optimizer slot or a moving average: its weight's name, and which slot this is.
    slot_of: str | None = None
    slot: str | None = None
    #: What `slot_of` was guessed from, if the file does not say whose slot this is.
    slot_guess: str | None = None
    #: The name of an earlier variable with the same storage.
    tied_to: str | None = None
    #: The framework's record of the save itself, which comparisons leave out.
    bookkeeping: bool = False
    #: For values whose size does not follow from their shape and dtype, such as strings.
    stored_bytes: int | None = None
    #: The format's name for a type that NumPy lacks.
    opaque_type: str | None = None
    original: Original | None = None
    #: What each leading axis counts, where one variable holds the weights of many modules.
    stacked: tuple[StackedAxis, ...] = ()
    #: For a derived weight: the names of the stored variables that it is computed from.
    made_of: tuple[str, ...] = ()

    __hash__ = object.__hash__

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def size(self) -> int:
        return self.tensor.size

    @property
    def problem(self) -> CheckpointError | None:
        """Why the values cannot all be read, if that is known without reading."""
        return self.tensor.problem

    @property
    def nbytes(self) -> int:
        if self.stored_bytes is None:
            return math.prod(self.tensor.shape) * self.tensor.dtype.itemsize
        return self.stored_bytes

    @property
    def type_name(self) -> str:
        return self.opaque_type or dtypes.label(self.dtype)

    @property
    def parsed_name(self) -> names.ParsedName:
        parsed = names.parse(self.name)
        return parsed._replace(slot=self.slot) if self.slot else parsed

    def __repr__(self) -> str:
        return f"<Variable {self.name} {self.type_name} {boxes.describe(self.shape)}>"

    def _repr_html_(self) -> str:
        return tables.html_of("", [self])

    def __getitem__(self, index: Any) -> Array:
        """NumPy basic indexing, reading only what is selected. Always gives an array."""
        chosen = selection.resolve(index, self.shape)
        try:
            return Selected(self.tensor, chosen.ranges).read_all().reshape(chosen.shape)
        except MemoryError:
            raise TooLarge(
                f"{boxes.describe(chosen.shape)} of {self.name} does not fit in memory; select less"
            ) from None

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)


def default_role(dtype: DType, shape: Shape) -> Role:
    """The role of a variable that is not an optimizer's: text and counters are not weights."""
    kind = dtypes.kind(dtype)
    is_counter = kind in ("int", "bool") and not shape
    return "other" if is_counter or kind in ("string", "opaque") else "weight"
