"""What a grid is made of: variables or pairs, with those that stack many layers taken apart."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.model import boxes, names, views
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable

Mark = Literal["nan", "unreadable", "shape", "only_a", "only_b"]

_STACK = re.compile(r"(?<![^/.])(?:[a-z]+_)?(?:layers|blocks|h)(?=[/.](?![0-9]))")
#: Pairing appends the layer to the name of a stack that it has split.
_SPLIT = re.compile(r"\[([0-9]+)\]")
_VECTORS = ("scale", "bias")


class Part(msgspec.Struct, frozen=True):
    """A variable or a pair, or one layer of either."""

    #: That of its row in the table.
    name: str
    shape: Shape
    #: The variable's values, or A's and B's lined up. Empty if there is nothing to measure.
    tensors: tuple[Tensor, ...]
    mark: Mark | None = None
    #: What the comparison has already found.
    difference: Difference | None = None
    #: For one layer of a stack: which, and the selection that shows it.
    layer: int | None = None
    selection: str | None = None
    #: How many leading axes count experts.
    expert_axes: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_matrix(self) -> bool:
        """Axes of length 1 do not count, except in a layer that has one input or output."""
        shape = self.shape[self.expert_axes :]
        is_layer = len(shape) == 2 and names.parse(self.name).leaf in ("weight", "kernel")
        return is_layer or sum(length > 1 for length in shape) > 1

    @property
    def unstacked_name(self) -> str:
        """The name that it would have if each layer were stored apart."""
        name, layer = self.name, self.layer
        if layer is None and name.endswith("]") and (split := _SPLIT.search(name)):
            name, layer = name[: split.start()] + name[split.end() :], int(split[1])
        stack = None if layer is None else _STACK.search(name)
        return f"{name[: stack.end()]}.{layer}{name[stack.end() :]}" if stack else self.name


def layer_axes(variables: Sequence[Variable]) -> dict[str, int]:
    """The axis that counts layers, by name, for the variables that stack them.

    A format may say so. Flax does not, and there the sign is a scope such as `layers` in which all
    variables share one axis, and even a norm's scale or a bias has it as an extra one.
    """
    axes = {v.name: v.stacked.index("layer") for v in variables if "layer" in v.stacked}
    scopes = defaultdict(list)
    for variable in variables:
        if not variable.stacked and (stack := _STACK.search(variable.name)):
            scopes[variable.name[: stack.end()]].append(variable)
    for members in scopes.values():
        ranks = [len(v.shape) for v in members]
        has_vector = any(names.parse(v.name).leaf in _VECTORS for v in members)
        if has_vector and min(ranks) == 2 < max(ranks):
            shared = [axis for axis in (0, 1) if len({v.shape[axis] for v in members}) == 1]
            axes |= {v.name: shared[0] for v in members if shared}
    return axes


def unstacked(parts: Sequence[Part], axes: dict[str, int]) -> list[Part]:
    found: list[Part] = []
    for part in parts:
        axis = axes.get(part.name, len(part.shape))
        is_stack = axis < len(part.shape) and 0 < part.shape[axis] <= limits.VARIABLES - len(found)
        found += _layers(part, axis) if is_stack else [part]
    return found


def _layers(part: Part, axis: int) -> Iterator[Part]:
    whole = boxes.whole(part.shape)
    for layer in range(part.shape[axis]):
        box = (*whole[:axis], range(layer, layer + 1), *whole[axis + 1 :])
        yield replace(
            part,
            shape=part.shape[:axis] + part.shape[axis + 1 :],
            tensors=tuple(views.Squeezed(views.Selected(t, box), (axis,)) for t in part.tensors),
            difference=None,
            layer=layer,
            selection=f"{':, ' * axis}{layer}",
        )


def of_variables(variables: Sequence[Variable]) -> list[Part]:
    """A tied variable is left out, since its values are there under another name."""
    parts = [
        Part(
            v.name,
            v.shape,
            () if v.problem else (v.tensor,),
            "unreadable" if v.problem else None,
            expert_axes=v.stacked.count("expert"),
        )
        for v in variables
        if not v.tied_to
    ]
    return unstacked(parts, layer_axes(variables))
