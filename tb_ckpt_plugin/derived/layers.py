"""One quantised layer's tensors, as a scheme asks for them."""

import copy
from collections.abc import Iterable
from typing import Any

from tb_ckpt_plugin.errors import Incomplete, Unsupported
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable


class Layer:
    """The tensors whose names begin with `stem`. `config` is the model's quantisation config."""

    def __init__(self, checkpoint: Checkpoint, stem: str, config: dict[str, Any]) -> None:
        self._checkpoint, self.stem, self.config = checkpoint, stem, config
        #: The variables that were asked for, which the weight replaces.
        self.parts: list[Variable] = []

    def optional(self, ending: str) -> Tensor | None:
        variable = self._checkpoint.get(self.stem + ending)
        if variable is None:
            return None
        self.parts.append(variable)
        if variable.problem:
            raise copy.copy(variable.problem)
        self.require(dtypes.kind(variable.dtype) in ("int", "float") and variable.size > 0)
        return variable.tensor

    def absorb(self, name: str) -> None:
        """Let the weight replace a variable that it does not read, if there is one."""
        self.parts += filter(None, [self._checkpoint.get(name)])

    def tensor(self, ending: str, *types: str, rank: int | None = None) -> Tensor:
        """The tensor, which must have one of `types` if any are given."""
        found = self.optional(ending)
        if found is None:
            raise Incomplete(f"{self._checkpoint.path} lacks {self.stem}{ending}")
        self.require(found.dtype.name in types or not types)
        self.require(rank in (None, len(found.shape)))
        return found

    def block(self, shape: Shape, grid: Shape, sizes: Iterable[object]) -> Shape:
        """The block that cuts `shape` into `grid`. Shapes cannot tell it, as the last block may
        be partial, so it is one of the `sizes` that the config gives for the last axes."""
        self.require(len(shape) == len(grid))
        pairs = list(zip(shape, grid, strict=True))
        if all(cells in (1, n) for n, cells in pairs):
            return tuple(n // cells for n, cells in pairs)
        fitting = set()
        for size in sizes:
            last = tuple(size) if isinstance(size, list | tuple) else (size,)
            block = (1,) * (len(shape) - len(last)) + last
            is_valid = len(block) == len(shape) and all(type(n) is int and n > 0 for n in block)
            if is_valid and grid_of(shape, block) == grid:
                fitting.add(block)
        self.require(len(fitting) == 1, "fit no one block size of the config")
        return fitting.pop()

    def require(self, condition: object, fault: str = "are not laid out as expected") -> None:
        if not condition:
            parts = ", ".join(
                f"{v.name} {v.type_name} {boxes.describe(v.shape)}" for v in self.parts
            )
            raise refusal(self._checkpoint, f"{parts} {fault}")

    def require_absent(self, ending: str) -> None:
        if self.stem + ending in self._checkpoint:
            raise refusal(self._checkpoint, f"{self.stem}{ending} is not supported")

    def require_option(self, name: str, value: object, *understood: object) -> None:
        if value not in understood:
            raise refusal(self._checkpoint, f"{name} = {value!r} is not supported")


def refusal(checkpoint: Checkpoint, cause: str) -> Unsupported:
    return Unsupported(f"cannot dequantise {checkpoint.path}: {cause}")


def grid_of(shape: Shape, block: Shape) -> Shape:
    return tuple(-(-n // size) for n, size in zip(shape, block, strict=True))
