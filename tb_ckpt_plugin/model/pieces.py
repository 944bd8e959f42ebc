"""Where a tensor's values lie. Formats describe pieces, and only this module reads them."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import cachetools
import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.model import boxes, strided
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.storage import ranges, read_ahead
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File


class Decoder(Protocol):
    """Reads values that cannot be addressed by byte.

    It is an immutable value: it is pickled for a cluster, and its repr is part of a cache key.
    """

    def decode(self, box: Box) -> Array:
        """The values in `box`, which is relative to the piece. Raises only `CheckpointError`."""


class WholeDecoder(ABC):
    """A decoder that has to decode everything. Subclasses are frozen dataclasses."""

    @abstractmethod
    def decode_all(self) -> Array:
        """The piece's values in its shape. Checks `limits.DECODED_BYTES` before allocating."""

    def decode(self, box: Box) -> Array:
        return boxes.part(_decoded(self), boxes.as_slices(box))


def _weight(values: Array) -> int:
    text = sum(len(item) + 40 for item in values.flat) if values.dtype == object else 0
    # An outsize tensor evicts all others, so that a scan decodes it once and not once a block.
    return min(values.nbytes + text + 500, _DECODED_CACHE_BYTES // 2)


_DECODED_CACHE_BYTES = 128 * limits.MIB


@cachetools.cached(
    cachetools.LRUCache(_DECODED_CACHE_BYTES, getsizeof=_weight), condition=threading.Condition()
)
def _decoded(decoder: WholeDecoder) -> Array:
    return decoder.decode_all()


class Piece(NamedTuple):
    """The part of a tensor that starts at index `origin`."""

    origin: Shape
    shape: Shape
    file: File
    offset: int = 0
    #: In bytes and never negative; None is row-major.
    strides: Shape | None = None
    #: The bytes are in the opposite order to this machine's.
    swapped: bool = False
    #: In place of `offset`, `strides` and `swapped`. It verifies its own checksum, if it has one.
    decoder: Decoder | None = None
    checksum: Checksum | None = None

    def extent(self, itemsize: int) -> int:
        """The bytes from `offset` to the end of the last element."""
        if self.strides is None or 0 in self.shape:
            return math.prod(self.shape) * itemsize
        return strided.span(self.shape, self.strides, itemsize)

    def contiguous_range(self, box: Box, itemsize: int) -> tuple[File, int] | None:
        """As `Tensor.contiguous_range`, for a box that is relative to the piece and not empty."""
        is_verified = self.checksum and boxes.shape_of(box) == self.shape
        if self.decoder or self.strides or self.swapped or is_verified:
            return None
        steps = boxes.row_major_strides(self.shape, itemsize)
        first, last = (sum(a[end] * n for a, n in zip(box, steps, strict=True)) for end in (0, -1))
        is_packed = last - first == (boxes.size_of(box) - 1) * itemsize
        return (self.file, self.offset + first) if is_packed else None

    def read(self, box: Box, out: Array) -> None:
        """Fill `out` with the values in `box`, which is relative to the piece and not empty."""
        if self.decoder is not None:
            out[...] = self.decoder.decode(box)
            return
        is_whole = self.strides is None and out.shape == self.shape
        steps = self.strides or boxes.row_major_strides(self.shape, out.itemsize)
        start, span = self.offset, out.nbytes
        if not is_whole:
            start += sum(axis.start * stride for axis, stride in zip(box, steps, strict=True))
            steps = tuple(axis.step * stride for axis, stride in zip(box, steps, strict=True))
            span = strided.span(out.shape, steps, out.itemsize)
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
