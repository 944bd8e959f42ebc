"""The one way that a scan reads values: a block at a time, handed over in chunks."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Generator, Iterable, Sequence

import numpy as np

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import blocks, kernels
from tb_ckpt_plugin.scan.buffers import scratch
from tb_ckpt_plugin.storage import files, ranges


class BlockReader:
    """Reads one box of several tensors, each of them once.

    `uses` names a tensor once for every time that `chunks` will be asked for it. A tensor's block
    stays in memory from its first use to its last.
    """

    def __init__(self, box: Box, uses: Iterable[Tensor]) -> None:
        self._box = box
        self._uses_left = Counter(map(id, uses))
        self._held: dict[int, tuple[int, Array]] = {}

    def chunks(
        self, tensors: Sequence[Tensor], elements: int
    ) -> Generator[tuple[Box, Sequence[Array]]]:
        """Each chunk's box, and every tensor's values there as a C-contiguous array that is valid
        until the next chunk. Only reaching the end proves that the files did not change."""
        parts = blocks.row_major_tiles(self._box, elements)
        sides = [self._read(tensor, parts, side) for side, tensor in enumerate(tensors)]
        try:
            yield from zip(parts, zip(*sides, strict=True), strict=True)
        finally:
            for tensor, side in zip(tensors, sides, strict=True):
                side.close()
                self._uses_left[id(tensor)] -= 1
                if not self._uses_left[id(tensor)]:
                    self._held.pop(id(tensor), None)

    def _read(self, tensor: Tensor, parts: Sequence[Box], side: int) -> Generator[Array]:
        is_only_use = self._uses_left[id(tensor)] == 1 and id(tensor) not in self._held
        place = tensor.contiguous_range(self._box) if is_only_use else None
        if place and not files.is_remote(place[0].path):
            # Reading a chunk at a time lets the kernel find the values in the CPU's cache.
            file, offset = place
            ranges.require_within(file, offset, boxes.size_of(self._box) * tensor.dtype.itemsize)
            shapes = list(map(boxes.shape_of, parts))
            arrays = {s: scratch(("chunk", side), s, tensor.dtype) for s in dict.fromkeys(shapes)}
            rows = {shape: array.reshape(1, -1).view(np.uint8) for shape, array in arrays.items()}
            with ranges.reading(file) as reader:
                for shape in shapes:
                    reader.fill((offset,), rows[shape])
                    offset += rows[shape].size
                    yield arrays[shape]
            return
        block = self._block(tensor)
        for part in parts:
            starts = [whole.index(axis[0]) for axis, whole in zip(part, self._box, strict=True)]
            cuts = [slice(at, at + len(axis)) for at, axis in zip(starts, part, strict=True)]
            values = boxes.part(block, cuts)
            if not (values.flags.c_contiguous or values.dtype.hasobject):
                strided, values = values, scratch(("chunk", side), values.shape, values.dtype)
                kernels.copy(strided, values)
            yield values

    def _block(self, tensor: Tensor) -> Array:
        """The whole block, with its axes in memory in the order that they have on disk."""
        if id(tensor) not in self._held:
            taken = {slot for slot, _ in self._held.values()}
            slot = next(slot for slot in itertools.count() if slot not in taken)
            if tensor.dtype.hasobject:
                values = tensor.read(self._box)
            else:
                slow_first = tensor.fast_axes()[::-1]
                shape = tuple(len(self._box[axis]) for axis in slow_first)
                memory = scratch(("block", slot), shape, tensor.dtype)
                values = memory.transpose(tuple(map(slow_first.index, range(len(shape)))))
                tensor.read_into(self._box, values)
            self._held[id(tensor)] = slot, values
        return self._held[id(tensor)][1]
