"""What a grid is made of: variables or pairs, with stacks of layers or experts taken apart."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.model import boxes, names, views
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import StackedAxis, Variable

Mark = Literal["nan", "unreadable", "shape", "only_a", "only_b"]

_STACK = re.compile(
    r"(?:layers(?<![^/._]layers)|blocks(?<![^/._]blocks)|h(?<![^/._]h))(?=[/.](?![0-9]))"
)
#: Pairing appends the layer to the name of a stack that it has split.
_SPLIT = re.compile(r"\[([0-9]+)\]")
_VECTORS = ("scale", "bias")
#: The scope of experts that have no numbers in their names, as in Transformers and GGUF.
_EXPERTS = re.compile(r"(?:(?<![^/.])(?:local_)?experts|_exps)(?=[/.](?![0-9]|experts[/.]))")
_LAYER_LEAF = re.compile(r"(?<![^/.])(weight|kernel)(:0)?$")
#: A comparison's stacks of experts must be read again to be taken apart, so only up to this size.
_READ_AGAIN_ELEMENTS = 1 << 28


class Part(msgspec.Struct, frozen=True):
    """A variable or a pair, or one layer or expert of either."""

    #: That of its row in the table.
    name: str
    shape: Shape
    #: The variable's values, or A's and B's lined up. Empty if there is nothing to measure.
    tensors: tuple[Tensor, ...]
    mark: Mark | None = None
    #: What the comparison has already found.
    difference: Difference | None = None
    #: For one layer or expert of a stack: which, and the selection that shows it.
    layer: int | None = None
    expert: int | None = None
    selection: str | None = None
    #: How many leading axes count experts.
    expert_axes: int = 0
    #: None for a pair.
    variable: Variable | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_matrix(self) -> bool:
        """Axes of length 1 do not count, except in a layer that has one input or output."""
        shape = self.shape[self.expert_axes :]
        if len(shape) - shape.count(1) > 1:
            return True
        return len(shape) == 2 and _LAYER_LEAF.search(self.name) is not None

    @property
    def unstacked_name(self) -> str:
        """The name that it would have if each layer and expert were stored apart."""
        name, layer = self.name, self.layer
        if layer is None and name.endswith("]") and (split := _SPLIT.search(name)):
            name, layer = name[: split.start()] + name[split.end() :], int(split[1])
        if layer is not None:
            name = _numbered(name, _STACK, layer) or self.name
        return name if self.expert is None else _numbered(name, _EXPERTS, self.expert) or name


def _numbered(name: str, scope: re.Pattern[str], number: int) -> str | None:
    match = scope.search(name)
    return f"{name[: match.end()]}.{number}{name[match.end() :]}" if match else None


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
    layers = _taken_apart(parts, lambda part: axes.get(part.name), "layer") if axes else parts
    found = [replace(p, expert_axes=1) if _stacks_experts(p) else p for p in layers]
    stacks = [part for part in found if part.expert_axes]
    if not stacks or sum(p.size for p in stacks if p.difference) > _READ_AGAIN_ELEMENTS:
        return found
    return _taken_apart(found, lambda part: 0 if part.expert_axes == 1 else None, "expert")


def _stacks_experts(part: Part) -> bool:
    """Its matrix or bias has one axis too many, which is the first."""
    is_stack = len(part.shape) == (2 if part.name.endswith("bias") else 3)
    return is_stack and _EXPERTS.search(part.name) is not None


def _taken_apart(
    parts: Sequence[Part], axis_of: Callable[[Part], int | None], counts: StackedAxis
) -> list[Part]:
    found: list[Part] = []
    for part in parts:
        axis, room = axis_of(part), limits.VARIABLES - len(found)
        if axis is not None and axis < len(part.shape) and 0 < part.shape[axis] <= room:
            found += (_slice(part, axis, at, counts) for at in range(part.shape[axis]))
        else:
            found.append(part)
    return found


def _slice(part: Part, axis: int, index: int, counts: StackedAxis) -> Part:
    whole = boxes.whole(part.shape)
    box = (*whole[:axis], range(index, index + 1), *whole[axis + 1 :])
    one = replace(
        part,
        shape=part.shape[:axis] + part.shape[axis + 1 :],
        tensors=tuple(views.Squeezed(views.Selected(t, box), (axis,)) for t in part.tensors),
        difference=None,
    )
    if counts == "layer":
        return replace(one, layer=index, selection=f"{':, ' * axis}{index}")
    # The experts' axis is the first that the layer's selection leaves whole.
    before = part.selection or ":"
    selection = before.replace(":", str(index), 1) if ":" in before else f"{before}, {index}"
    return replace(one, expert=index, expert_axes=0, selection=selection)


@collector_paused()
def of_variables(variables: Sequence[Variable]) -> list[Part]:
    """A tied variable is left out, since its values are there under another name."""
    parts = []
    for v in variables:
        if not v.tied_to:
            tensor, experts = v.tensor, v.stacked.count("expert")
            whole = Part(v.name, tensor.shape, (tensor,), expert_axes=experts, variable=v)
            parts.append(replace(whole, tensors=(), mark="unreadable") if tensor.problem else whole)
    return unstacked(parts, layer_axes(variables))
