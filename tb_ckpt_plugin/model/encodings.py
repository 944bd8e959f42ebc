"""The ways of storing values that several formats share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tb_ckpt_plugin.model import boxes, decoded_cache, strided
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Check, Computed, StoredTensor, Tensor
from tb_ckpt_plugin.storage import ranges, read_ahead
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange


@dataclass(frozen=True)
class RawTensor(StoredTensor):
    """Values that lie in a file as they would in memory, so that any box can be read alone."""

    file: File
    offset: int
    #: In bytes and never negative. None means row-major.
    strides: Shape | None = None
    #: The byte order is the opposite of this machine's.
    swapped: bool = False
    #: It may cover more bytes than this tensor's.
    checksum: Checksum | None = None

    @property
    def byte_range(self) -> ByteRange:
        size = strided.span(self.shape, self.strides, self.dtype.itemsize)
        return ByteRange(self.file, self.offset, size)

    @property
    def has_checksum(self) -> bool:
        return self.checksum is not None

    @property
    def is_plain(self) -> bool:
        own, checksum = (self.offset, self.size * self.dtype.itemsize), self.checksum
        is_own = not checksum or (checksum.offset, checksum.size) == own
        return is_own and not (self.strides or self.swapped)

    def is_checksummed(self) -> bool:
        return self.checksum is not None

    def checks(self) -> Iterator[Check]:
        if self.checksum:
            yield self.checksum

    def fast_axes(self) -> Shape:
        axes = super().fast_axes()
        return tuple(sorted(axes, key=self.strides.__getitem__)) if self.strides else axes

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        is_verified = self.checksum and boxes.shape_of(box) == self.shape
        if self.strides or self.swapped or is_verified or not all(box):
            return None
        first, last = boxes.flat_ends(box, self.shape)
        is_packed = last - first == boxes.size_of(box) - 1
        return (self.file, self.offset + first * self.dtype.itemsize) if is_packed else None

    def fill(self, box: Box, out: Array) -> None:
        is_whole = self.strides is None and out.shape == self.shape
        first, steps = strided.locate(box, self.shape, self.strides, out.itemsize)
        start = self.offset + first
        span = out.nbytes if is_whole else strided.span(out.shape, steps, out.itemsize)
        ranges.require_within(self.file, start, span)
        if (held := read_ahead.find(self.file, start, span)) is not None:
            out[...] = np.ndarray(out.shape, out.dtype, held, 0, steps)
        else:
            with ranges.reading(self.file) as reader:
                strided.gather(reader, start, steps, out)
        # A checksum covers a whole range, so only a read of exactly that range can be verified.
        checksum = self.checksum
        if checksum and is_whole and (checksum.offset, checksum.size) == (start, span):
            checksum.require(checksum.extend(0, out.ravel().view(np.uint8)))
        if self.swapped:
            out.byteswap(inplace=True)


@dataclass(frozen=True)
class DecodedWhole(StoredTensor):
    """Values that can only be decoded all at once. They are cached between reads."""

    reads_ahead = False

    @abstractmethod
    def decode(self) -> Array:
        """All the values, checksum verified. Checks `limits.DECODED_BYTES` before allocating."""

    def view(self, box: Box) -> Array:
        """The values in `box` without a copy. The caller must not change them."""
        values = decoded_cache.shared.get(self, self.byte_range.file, self.decode)
        return boxes.part(values, boxes.as_slices(box))

    def fill(self, box: Box, out: Array) -> None:
        out[...] = self.view(box)

    def block_shape(self) -> Shape:
        return tuple(length or 1 for length in self.shape)

    def verify(self, advance: Callable[[int], None]) -> None:
        if self.size:
            self.decode()
        advance(self.byte_range.size)


class FromBytes(Computed):
    """Values laid out as in `RawTensor`, within a tensor of bytes such as a decompressed chunk."""

    def __init__(
        self,
        data: Tensor,
        shape: Shape,
        dtype: DType,
        offset: int = 0,
        strides: Shape | None = None,
        swapped: bool = False,
    ) -> None:
        self._offset, self._swapped = offset, swapped
        self._strides = strides or boxes.row_major_strides(shape, dtype.itemsize)
        super().__init__(shape, dtype, (data,), (offset, self._strides, swapped))

    def read(self, box: Box) -> Array:
        if not all(box):
            return np.empty(boxes.shape_of(box), self.dtype)
        [(data, part)] = self.input_boxes(box)
        held = data.view(part) if isinstance(data, DecodedWhole) else data.read(part)
        steps = tuple(axis.step * stride for axis, stride in zip(box, self._strides, strict=True))
        values: Array = np.ndarray(boxes.shape_of(box), self.dtype, held, 0, steps)
        return values.byteswap() if self._swapped else values.copy()

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        if not all(box):
            return []
        pairs = list(zip(box, self._strides, strict=True))
        first, last = (self._offset + sum(axis[end] * n for axis, n in pairs) for end in (0, -1))
        return [(self.inputs[0], (range(first, last + self.dtype.itemsize),))]

    def block_shape(self) -> Shape:
        is_addressable = self.inputs[0].block_shape() == (1,)
        return tuple(1 if is_addressable else length or 1 for length in self.shape)
