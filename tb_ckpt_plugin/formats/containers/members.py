"""A byte range of a file, stored or deflated, and the tensors that lie in it."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.model import strided
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.encodings import DecodedWhole, FromBytes, RawTensor
from tb_ckpt_plugin.model.tensor import StoredTensor, Tensor
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange

#: The best compression that deflate can reach.
GREATEST_RATIO = 1032
_STEP_BYTES = 1 << 20


class Member(NamedTuple):
    """A byte range that holds `size` bytes, such as a member of a zip archive."""

    file: File
    name: str
    offset: int
    size: int
    stored_size: int
    compressed: bool = False
    crc: int | None = None
    #: Why its bytes cannot be read.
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
        """For a stored member. The CRC of a compressed one is checked as it is decompressed."""
        if self.crc is None:
            return None
        return Checksum(self.file, self.offset, self.stored_size, "crc32", self.crc)

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, self.offset, self.stored_size)

    def require_readable(self) -> None:
        if self.problem:
            raise type(self.problem)(str(self.problem))

    def read(self, limit: int) -> bytes:
        """All of its bytes, checked against their checksum."""
        limits.require(self.size, limit, f"{self.label}: the size")
        with ranges.stream(self.file) as stream:
            return self.head(stream, self.size)

    def verify(self, advance: Callable[[int], None]) -> None:
        self.require_readable()
        if self.compressed:
            advance(len(self.read(limits.DECODED_BYTES)))
        elif self.checksum:
            self.checksum.verify(advance)

    def inflated(self) -> Array:
        """A compressed member's bytes, from the cache that its tensors use."""
        return self._inflated().view((range(self.size),))

    def _inflated(self) -> _Inflated:
        return _Inflated((self.size,), np.dtype(np.uint8), self)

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

    def tensor(
        self,
        shape: Shape,
        dtype: DType,
        start: int = 0,
        strides: Shape | None = None,
        swapped: bool = False,
    ) -> Tensor:
        """A whole tensor that lies `start` bytes into this member. Raises if it does not fit."""
        self.require_readable()
        extent = strided.span(shape, strides, dtype.itemsize)
        if extent and not 0 <= start <= self.size - extent:
            raise Damaged(f"{self.label} is too small for a tensor that is said to lie in it")
        if not self.compressed:
            offset = self.offset + start
            ranges.require_within(self.file, offset, extent)
            return RawTensor(shape, dtype, self.file, offset, strides, swapped, self.checksum)
        limits.require(self.size, limits.DECODED_BYTES, f"{self.label}: the decompressed size")
        return FromBytes(self._inflated(), shape, dtype, start, strides, swapped)


@dataclass(frozen=True)
class InMember(StoredTensor):
    """The base of encodings that are decoded from a member."""

    member: Member
    reads_ahead = False

    @property
    def byte_range(self) -> ByteRange:
        return self.member.byte_range

    @property
    def has_checksum(self) -> bool:
        return self.member.crc is not None


@dataclass(frozen=True)
class _Inflated(InMember, DecodedWhole):
    """A member's bytes, which all the tensors in it share."""

    def decode(self) -> Array:
        return np.frombuffer(self.member.read(limits.DECODED_BYTES), np.uint8)
