"""A stretch of a file, stored or deflated, and the tensors that lie in it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.model import boxes, strided
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.pieces import Piece, WholeDecoder
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File

#: Deflate cannot do better.
GREATEST_RATIO = 1032
_STEP_BYTES = 1 << 20


class Member(NamedTuple):
    """A stretch of a file that holds `size` bytes, as they are or compressed."""

    file: File
    name: str
    offset: int
    size: int
    stored_size: int
    compressed: bool = False
    crc: int | None = None
    #: Why its bytes cannot be had.
    problem: CheckpointError | None = None

    @classmethod
    def whole(cls, file: File) -> Member:
        """A plain file, for code that takes either that or a member."""
        return cls(file, "", 0, file.size, file.size)

    @property
    def label(self) -> str:
        return f"{self.file.path} ({self.name})" if self.name else self.file.path

    @property
    def checksum(self) -> Checksum | None:
        """That of a compressed member is over the decompressed bytes, so its decoder checks it."""
        if self.crc is None:
            return None
        return Checksum(self.file, self.offset, self.stored_size, "crc32", self.crc)

    def require_readable(self) -> None:
        if self.problem:
            raise type(self.problem)(str(self.problem))

    def read(self, limit: int) -> bytes:
        """All of its bytes, checked against their checksum."""
        limits.require(self.size, limit, f"{self.label}: the size")
        with ranges.stream(self.file) as stream:
            return self.head(stream, self.size)

    def inflated(self) -> Array:
        """A compressed member's bytes, from the cache that its tensors use."""
        return _Inflated(self).decode((range(self.size),))

    def head(self, stream: IO[bytes], size: int) -> bytes:
        """Its first `size` bytes, or all of them if it has fewer. `stream` is the whole file."""
        self.require_readable()
        size = min(size, self.size)
        stream.seek(self.offset)
        data = self._inflate(stream, size) if self.compressed else stream.read(size)
        if size == self.size and self.crc is not None and zlib.crc32(data) != self.crc:
            raise Damaged(f"{self.label} does not match its checksum")
        return data

    def _inflate(self, stream: IO[bytes], size: int) -> bytes:
        inflater, parts = zlib.decompressobj(-zlib.MAX_WBITS), []
        unread = self.stored_size
        try:
            while size and unread and not inflater.eof:
                step = min(unread, size + 256, _STEP_BYTES)
                parts.append(inflater.decompress(stream.read(step), size))
                size, unread = size - len(parts[-1]), unread - step
        except zlib.error as error:
            raise Damaged(f"{self.label} cannot be decompressed: {error}") from None
        if size:
            raise Damaged(f"{self.label} decompresses to fewer bytes than it should")
        return b"".join(parts)

    def piece(
        self,
        shape: Shape,
        dtype: DType,
        start: int = 0,
        strides: Shape | None = None,
        swapped: bool = False,
    ) -> Piece:
        """A whole tensor that lies `start` bytes into this member. Raises if it does not fit."""
        self.require_readable()
        origin = (0,) * len(shape)
        at = self.offset + start
        piece = Piece(origin, shape, self.file, at, strides, swapped, checksum=self.checksum)
        extent = piece.extent(dtype.itemsize)
        if extent and not 0 <= start <= self.size - extent:
            raise Damaged(f"{self.label} is too small for a tensor that is said to lie in it")
        if not self.compressed:
            ranges.require_within(self.file, at, extent)
            return piece
        limits.require(self.size, limits.DECODED_BYTES, f"{self.label}: the decompressed size")
        strides = strides or boxes.row_major_strides(shape, dtype.itemsize)
        decoder = _InflatedTensor(_Inflated(self), shape, dtype, start, strides, swapped)
        return Piece(origin, shape, self.file, self.offset, decoder=decoder, checksum=self.checksum)


@dataclass(frozen=True)
class _Inflated(WholeDecoder):
    """A member's bytes, which all the tensors in it share."""

    member: Member

    def decode_all(self) -> Array:
        return np.frombuffer(self.member.read(limits.DECODED_BYTES), np.uint8)


@dataclass(frozen=True)
class _InflatedTensor:
    inflated: _Inflated
    shape: Shape
    dtype: DType
    start: int
    strides: Shape
    swapped: bool

    def decode(self, box: Box) -> Array:
        end = self.start + strided.span(self.shape, self.strides, self.dtype.itemsize)
        data = self.inflated.decode((range(self.start, end),))
        values: Array = np.ndarray(self.shape, self.dtype, data, 0, self.strides)
        chosen = np.asarray(values[boxes.as_slices(box)])
        return chosen.byteswap() if self.swapped else chosen
