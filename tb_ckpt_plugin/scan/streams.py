"""A block read a chunk at a time, so that each is used while still in the CPU's cache."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import chunks
from tb_ckpt_plugin.scan.buffers import scratch
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File


def streamed(tensor: Tensor, box: Box, side: int = 0) -> Stream | None:
    """For the common case alone: many float32 or bfloat16, back to back in a local file."""
    size = boxes.size_of(box)
    if size <= chunks.CHUNK or dtypes.label(tensor.dtype) not in ("float32", "bfloat16"):
        return None
    stretch = tensor.contiguous_range(box)
    if stretch is None or files.is_remote(stretch[0].path):
        return None
    return Stream(*stretch, size, tensor.dtype, side)


class Stream:
    """Gives what `chunks.of` would for the block as one row, and reads anew on each pass.
    Only a pass that reaches the end proves that the file stayed the same."""

    def __init__(self, file: File, offset: int, size: int, dtype: DType, side: int) -> None:
        self._file, self._offset, self._size = file, offset, size
        self._buffer = scratch(("block", side), (1, chunks.CHUNK), dtype)

    def __iter__(self) -> Iterator[Array]:
        itemsize, raw = self._buffer.itemsize, self._buffer.view(np.uint8)
        ranges.require_within(self._file, self._offset, self._size * itemsize)
        with ranges.reading(self._file) as reader:
            for start, stop in chunks.cuts(self._size):
                reader.fill([self._offset + start * itemsize], raw[:, : (stop - start) * itemsize])
                yield self._buffer[:, : stop - start]
