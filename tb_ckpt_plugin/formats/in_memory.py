"""A mapping of arrays, such as a live model's `state_dict()`, as a checkpoint."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Parsed
from tb_ckpt_plugin.model.tensor import Tensor


def checkpoint_of(arrays: Mapping[Any, Any]) -> Checkpoint:
    """Nested keys are joined by "/", and plain values are left out. Arrays are not copied."""
    found = [variables.flat(key, tensor) for key, tensor in _leaves(arrays, "", 0)]
    if not found:
        raise BadRequest("the mapping holds no arrays")
    return Checkpoint(CheckpointFiles(_InMemory(Parsed(found)), uuid.uuid4().hex, ()), "the arrays")


def _leaves(arrays: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Tensor]]:
    limits.require(depth, limits.NESTING, "the mapping's depth")
    for key, value in arrays.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}/", depth + 1)
        elif hasattr(value, "shape") and hasattr(value, "dtype"):
            yield f"{prefix}{key}", _Live(value, f"{prefix}{key}")
        elif isinstance(value, list | tuple):
            yield from _leaves(dict(enumerate(value)), f"{prefix}{key}/", depth + 1)


@dataclass(frozen=True, eq=False)
class _InMemory:
    contents: Parsed
    name = "arrays in memory"

    def read(self, source: CheckpointFiles) -> Parsed:
        return self.contents

    def settings_beside(self, source: CheckpointFiles) -> dict[str, str]:
        return {}

    def audit(self, source: CheckpointFiles) -> Audit:
        return Audit()


class _Live(Tensor):
    """An array of NumPy, PyTorch, JAX or Keras, which may be on another device."""

    def __init__(self, values: Any, name: str) -> None:
        self._values, self._id = values, uuid.uuid4()
        try:
            self.shape = tuple(map(int, values.shape))
            self.dtype = self.read(tuple(range(min(length, 1)) for length in self.shape)).dtype
        except (TypeError, ValueError, RuntimeError, NotImplementedError) as error:
            raise BadRequest(f"cannot read the array {name!r}: {error}") from error

    def read(self, box: Box) -> Array:
        part = self._values[boxes.as_slices(box)] if box else self._values
        if not hasattr(part, "detach"):
            return np.array(part)
        part = part.detach().cpu()
        dtype = dtypes.named(str(part.dtype).removeprefix("torch."))
        # NumPy cannot take PyTorch's bfloat16 or float8, but float32 holds them exactly.
        return np.array((part.float() if dtypes.is_extended(dtype) else part).numpy(), dtype)

    def parameters(self) -> object:
        return self._id  # The values may change at any time, so no result is shared.
