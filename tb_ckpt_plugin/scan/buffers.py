"""Memory that each thread reuses, because faulting in fresh pages takes longer than reading."""

import math
import threading
from collections.abc import Hashable

import numpy as np
from numpy.typing import DTypeLike

from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.storage import ranges


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.by_slot: dict[Hashable, Array] = {}


_buffers = _Buffers()


def scratch(slot: Hashable, shape: Shape, dtype: DTypeLike = float) -> Array:
    """An array that is valid until this thread asks for `slot` again."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = _buffers.by_slot.get(slot)
    if buffer is None or len(buffer) < size:
        buffer = _buffers.by_slot[slot] = ranges.new_buffer(size)
    return np.ndarray(shape, dtype, buffer)
