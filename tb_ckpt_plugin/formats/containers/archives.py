"""Zip archives: where each member's bytes lie."""

from __future__ import annotations

import struct
from typing import IO, TYPE_CHECKING, cast

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.containers.members import GREATEST_RATIO, Member
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

if TYPE_CHECKING:
    from zipfile import ZipInfo

_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _UTF_8 = 0x1, 0x800
_COMPARED_NAME_BYTES = 256
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_END, _END_MAGIC = struct.Struct("<10xH10x"), b"PK\x05\x06"


class _Capped:
    """A stream that limits the size of the directory that zipfile will load."""

    def __init__(self, stream: IO[bytes], path: str) -> None:
        self._stream, self._path = stream, path
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        limits.require(size, limits.HEADER_BYTES, f"{self._path}: the size of its directory")
        return self._stream.read(size)


def members(file: File, expected: str, within: Member | None = None) -> dict[str, Member]:
    """The files in the archive, by name. `expected` says what it should be, for messages.

    The archive is the whole file, unless it lies `within` a stored member of another.
    """
    whole = within or Member.whole(file)
    entries, end = _directory(whole, expected), whole.offset + whole.size
    for entry in entries:
        entry.header_offset += whole.offset
    limits.require(len(entries), limits.VARIABLES, f"{file.path}: the number of members")
    starts = sorted({entry.header_offset for entry in entries})
    longest_name = max((len(_stored_name(entry)) for entry in entries), default=0)
    width = _LOCAL_HEADER.size + min(longest_name, _COMPARED_NAME_BYTES)
    last_start = end - width
    if len(starts) < len(entries) or not all(whole.offset <= n <= last_start for n in starts):
        raise Damaged(f"{file.path} is damaged: its directory gives impossible positions")
    # Only a member's own header tells where its data begins.
    headers = np.empty((len(starts), width), np.uint8)
    if starts:
        with ranges.reading(file) as reader:
            reader.fill(starts, headers)
    places = dict(zip(starts, zip(headers, [*starts[1:], end], strict=False), strict=True))
    found = {
        entry.filename: _member(file, entry, *places[entry.header_offset]) for entry in entries
    }
    return {name: m for name, m in found.items() if m.problem or not name.endswith("/")}


def _directory(whole: Member, expected: str) -> list[ZipInfo]:
    import zipfile

    file = whole.file
    with ranges.stream(file, whole.offset, whole.size) as stream:
        if stream.read(4) not in (recognition.ZIP_MAGIC, _END_MAGIC):
            inner = Damaged(f"{whole.label} is not {expected}")
            raise inner if whole.name else recognition.mismatch(file, expected)
        count = _member_count(stream, whole)
        try:
            entries = zipfile.ZipFile(cast(IO[bytes], _Capped(stream, file.path))).infolist()
        except CheckpointError:
            raise
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, OverflowError) as e:
            raise Damaged(f"{file.path} has a damaged zip directory: {e}") from None
    # zipfile does not count, so one wrong length would make it skip members silently.
    if count not in (len(entries) & 0xFFFF, 0xFFFF):
        raise Damaged(f"{file.path} has a damaged zip directory: it lacks some of its members")
    return entries


def _member_count(stream: IO[bytes], whole: Member) -> int:
    """The count in the end record, which only a comment may follow."""
    for comment_bytes in (0, 0xFFFF):
        stream.seek(max(0, whole.size - _END.size - comment_bytes))
        tail = stream.read()
        if 0 <= (start := tail.rfind(_END_MAGIC)) <= len(tail) - _END.size:
            return int(_END.unpack_from(tail, start)[0])
    raise Incomplete(f"{whole.label} is cut short: it does not end in a zip directory")


def _stored_name(entry: ZipInfo) -> bytes:
    return bytes(entry.orig_filename, "utf-8" if entry.flag_bits & _UTF_8 else "cp437")


def _member(file: File, entry: ZipInfo, header: Array, next_start: int) -> Member:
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
