"""How one side of a pair is sliced, reshaped or transposed to line up with the other.

A view is spelled as in NumPy, such as `[:16].T.reshape(16, 4, 4)`. People type that after a name
to pair by hand, and the tab sends it back to show a pair.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BadRequest, BadSelection
from tb_ckpt_plugin.model import boxes, dtypes, selection
from tb_ckpt_plugin.model import views as lazy
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.model.variable import Variable

_MOST_OPERATIONS = 12
_OPERATION = re.compile(
    r"\s*(?:\[(?P<index>[^\[\]]*)\]|\.T\b|\+\s*(?P<addend>.+)"
    r"|\.(?P<method>reshape|view|transpose|permute)\((?P<numbers>[^()]*|\([^()]*\))\))"
)


@dataclass(frozen=True)
class Select:
    index: str

    def __str__(self) -> str:
        return f"[{self.index}]"

    def resolve(self, shape: Shape) -> selection.Selection:
        return selection.resolve(selection.parse(self.index), shape)

    def apply(self, tensor: Tensor) -> Tensor:
        chosen = self.resolve(tensor.shape)
        part: Tensor = lazy.Selected(tensor, chosen.ranges)
        if chosen.fixed:
            part = lazy.Squeezed(part, chosen.fixed)
        return part if part.shape == chosen.shape else lazy.Reshaped(part, chosen.shape)


@dataclass(frozen=True)
class Reshape:
    shape: Shape

    def __str__(self) -> str:
        return f".reshape({', '.join(map(str, self.shape))})"

    def apply(self, tensor: Tensor) -> Tensor:
        if math.prod(self.shape) != tensor.size:
            shapes = map(boxes.describe, (tensor.shape, self.shape))
            raise BadSelection("cannot view {} as {}".format(*shapes))
        return lazy.Reshaped(tensor, self.shape)


@dataclass(frozen=True)
class Transpose:
    axes: Shape

    def __str__(self) -> str:
        return ".T" if len(self.axes) < 3 else f".transpose({', '.join(map(str, self.axes))})"

    def apply(self, tensor: Tensor) -> Tensor:
        return lazy.Permuted(tensor, self.axes)


@dataclass(frozen=True)
class Add:
    addend: Variable

    def __str__(self) -> str:
        return f" + {self.addend.name}"

    def apply(self, tensor: Tensor) -> Tensor:
        if not self.accepts(tensor):
            raise BadRequest(f"cannot add {self.addend.name}: it takes numbers of the same shape")
        return _Sum(tensor, self.addend.tensor)

    def accepts(self, tensor: Tensor) -> bool:
        addend = self.addend
        is_alike = (tensor.shape, tensor.dtype) == (addend.shape, addend.dtype)
        return is_alike and dtypes.is_numeric(addend.dtype)


class _Sum(Computed):
    def __init__(self, one: Tensor, other: Tensor) -> None:
        super().__init__(one.shape, one.dtype, (one, other))

    def read(self, box: Box) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.inputs[0].read(box) + self.inputs[1].read(box), self.dtype)


Operation = Select | Reshape | Transpose | Add


@dataclass(frozen=True)
class View:
    operations: tuple[Operation, ...] = ()
    #: Follows the variable's name to say which part of it this is, such as "[query]" or "[3]".
    label: str = ""

    def __bool__(self) -> bool:
        return bool(self.operations)

    def __str__(self) -> str:
        return "".join(map(str, self.operations))

    def __add__(self, later: View) -> View:
        return View(self.operations + later.operations, self.label + later.label)

    def of(self, tensor: Tensor) -> Tensor:
        for operation in self.operations:
            tensor = operation.apply(tensor)
        return tensor


WHOLE = View()


def view(*operations: Operation, label: str = "") -> View:
    return View(operations, label)


def along(axis: int, index: object) -> Select:
    return Select(f"{':, ' * axis}{index}")


def overlapping(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """A and B, cut to the positions that both have."""
    if a.shape == b.shape:
        return a, b
    if len(a.shape) != len(b.shape):
        raise BadRequest(
            f"shapes {boxes.describe(a.shape)} and {boxes.describe(b.shape)} have no overlap,"
            " as their numbers of axes differ"
        )
    overlap = boxes.whole(tuple(map(min, a.shape, b.shape)))
    return lazy.Selected(a, overlap), lazy.Selected(b, overlap)


def find(checkpoint: Checkpoint, text: str) -> tuple[Variable, View]:
    """The variable and the view that `text` spells. A name wins over any reading as a view."""
    if variable := checkpoint.get(text):
        return variable, WHOLE
    limits.require(len(text), limits.SELECTION_CHARACTERS, "the length of a name with a view")
    starts = [match.start() for match in re.finditer(r"[\[+.]", text)]
    for start in reversed(starts):
        is_view = re.match(r"[\[+]|\.(T\b|\w+\()", text[start:])
        if is_view and (variable := checkpoint.get(text[:start])):
            return variable, parse(text[start:], variable, checkpoint)
    return checkpoint[text], WHOLE  # This raises, and suggests names.


def parse(text: str, variable: Variable, checkpoint: Checkpoint) -> View:
    limits.require(len(text), limits.SELECTION_CHARACTERS, "a view's length")
    found, tensor, rest = WHOLE, variable.tensor, text.strip()
    while rest:
        match = _OPERATION.match(rest)
        if not match:
            raise BadSelection(
                f"cannot read {rest!r} after {variable.name}: use a slice, a shape or an order of"
                " axes, as in [:16].reshape(4, 4, -1).transpose(2, 0, 1), or .T"
            )
        operation = _operation(match, tensor.shape, checkpoint)
        # A dot in a row's name would start a scope.
        label = str(operation).replace("...", "\N{HORIZONTAL ELLIPSIS}")
        found += view(operation, label=label if isinstance(operation, Select) else "")
        limits.require(len(found.operations), _MOST_OPERATIONS, "a view's number of operations")
        tensor, rest = operation.apply(tensor), rest[match.end() :]
    return found


def _operation(match: re.Match[str], shape: Shape, checkpoint: Checkpoint) -> Operation:
    if match["index"] is not None:
        return Select(match["index"].strip() or "...")
    if match["addend"]:
        return Add(checkpoint[match["addend"]])
    if match["method"] in ("reshape", "view"):
        return Reshape(selection.parse_shape(match["numbers"], shape))
    rank, given = len(shape), selection.parse(match["numbers"] or "")
    if not given:
        return Transpose(tuple(reversed(range(rank))))
    axes = [n % rank for n in given if isinstance(n, int) and -rank <= n < rank]
    # PyTorch's `transpose(0, 1)` swaps two axes. Read as NumPy's, it would silently do nothing.
    if len(given) != rank or sorted(axes) != list(range(rank)) or axes == sorted(axes):
        raise BadSelection(
            f"{match[0].strip()} is not another order of the {rank} axes of"
            f" {boxes.describe(shape)}: list them all in their new order, as in .transpose(1, 0)"
        )
    return Transpose(tuple(axes))
