"""Zip archives: where each member's bytes lie, and how to read the compressed ones."""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, cast

import numpy as np

from tb_ckpt_plugin.core import boxes, limits, ranges, strided
from tb_ckpt_plugin.core.boxes import Box, Shape
from tb_ckpt_plugin.core.checksums import Checksum
from tb_ckpt_plugin.core.dtypes import Array, DType
from tb_ckpt_plugin.core.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.core.files import File
from tb_ckpt_plugin.core.pieces import Piece, WholeDecoder
from tb_ckpt_plugin.formats import recognition

_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _UTF_8 = 0x1, 0x800
_COMPARED_NAME_BYTES = 256
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_END, _END_MAGIC = struct.Struct("<10xH10x"), b"PK\x05\x06"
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


def whole(file: File) -> Member:
    """A plain file, for code that takes either that or a member."""
    return Member(file, "", 0, file.size, file.size)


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


def bytes_of(member: Member) -> Array:
    """A compressed member's bytes, from the cache that its tensors use."""
    return _Inflated(member).decode((range(member.size),))


class _Capped:
    """Keeps zipfile from loading a directory of any size that the archive claims."""

    def __init__(self, stream: IO[bytes], path: str) -> None:
        self._stream, self._path = stream, path
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        limits.require(size, limits.HEADER_BYTES, f"{self._path}: the size of its directory")
        return self._stream.read(size)


def members(file: File, expected: str) -> dict[str, Member]:
    """The files in the archive, by name. `expected` says what it should be, for messages."""
    entries = _directory(file, expected)
    limits.require(len(entries), limits.VARIABLES, f"{file.path}: the number of members")
    starts = sorted({entry.header_offset for entry in entries})
    longest_name = max((len(_stored_name(entry)) for entry in entries), default=0)
    width = _LOCAL_HEADER.size + min(longest_name, _COMPARED_NAME_BYTES)
    last_start = file.size - width
    if len(starts) < len(entries) or not all(0 <= start <= last_start for start in starts):
        raise Damaged(f"{file.path} is damaged: its directory gives impossible positions")
    # Only a member's own header tells where its data begins.
    headers = np.empty((len(starts), width), np.uint8)
    if starts:
        with ranges.reading(file) as reader:
            reader.fill(starts, headers)
    places = dict(zip(starts, zip(headers, [*starts[1:], file.size], strict=False), strict=True))
    found = {
        entry.filename: _member(file, entry, *places[entry.header_offset]) for entry in entries
    }
    return {name: m for name, m in found.items() if m.problem or not name.endswith("/")}


def _directory(file: File, expected: str) -> list[Any]:
    import zipfile

    with ranges.stream(file) as stream:
        if stream.read(4) not in (recognition.ZIP_MAGIC, _END_MAGIC):
            raise recognition.mismatch(file, expected)
        count = _member_count(stream, file)
        try:
            entries = zipfile.ZipFile(cast(IO[bytes], _Capped(stream, file.path))).infolist()
        except CheckpointError:
            raise
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, OverflowError) as e:
            raise Damaged(f"{file.path} has a damaged zip directory: {e}") from None
    # zipfile does not count, so one wrong length would make it skip members in silence.
    if count not in (len(entries) & 0xFFFF, 0xFFFF):
        raise Damaged(f"{file.path} has a damaged zip directory: it lacks some of its members")
    return entries


def _member_count(stream: IO[bytes], file: File) -> int:
    """From the record that ends an archive, after which only a comment may follow."""
    for comment_bytes in (0, 0xFFFF):
        stream.seek(max(0, file.size - _END.size - comment_bytes))
        tail = stream.read()
        if 0 <= (start := tail.rfind(_END_MAGIC)) <= len(tail) - _END.size:
            return int(_END.unpack_from(tail, start)[0])
    raise Incomplete(f"{file.path} is cut short: it does not end in a zip directory")


def _stored_name(entry: Any) -> bytes:
    return bytes(entry.orig_filename, "utf-8" if entry.flag_bits & _UTF_8 else "cp437")


def _member(file: File, entry: Any, header: Array, next_start: int) -> Member:
    magic, name_size, extra_size = _LOCAL_HEADER.unpack_from(header.data)
    name = header[_LOCAL_HEADER.size :][:name_size].tobytes()
    is_same = name_size == len(_stored_name(entry)) and _stored_name(entry).startswith(name)
    offset = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
    compressed = entry.compress_type != _STORED
    # PyTorch can be told to skip checksums, and then stores zero.
    crc = entry.CRC or None
    member = Member(
        file, entry.filename, offset, entry.file_size, entry.compress_size, compressed, crc
    )
    problem: CheckpointError | None = None
    if magic != recognition.ZIP_MAGIC or not is_same or offset + member.stored_size > next_start:
        problem = Damaged(f"{member.label} does not match its entry in the zip directory")
    elif entry.compress_type not in (_STORED, _DEFLATED) or entry.flag_bits & _ENCRYPTED:
        problem = Unsupported(f"{member.label} is encrypted, or compressed other than by deflate")
    elif member.size > member.stored_size * GREATEST_RATIO or not (
        compressed or member.size == member.stored_size
    ):
        problem = Damaged(f"{member.label} claims a size that it cannot have")
    return member._replace(problem=problem)
