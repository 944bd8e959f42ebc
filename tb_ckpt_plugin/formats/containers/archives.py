"""Zip archives: where each member's bytes lie."""

from __future__ import annotations

import struct
from typing import IO, TYPE_CHECKING, cast

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.containers.members import GREATEST_RATIO, Member
from tb_ckpt_plugin.storage import ranges, read_ahead
from tb_ckpt_plugin.storage.files import File

if TYPE_CHECKING:
    from zipfile import ZipInfo

_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _DESCRIBED, _UTF_8 = 0x1, 0x8, 0x800
_ALIGNMENT, _EXTRA_HEADER, _ZIP64_FROM = 64, 4, 0xFFFFFFFF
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


def members(
    file: File, expected: str, within: Member | None = None, *, by_layout: bool = False
) -> dict[str, Member]:
    """The files in the archive, by name. `expected` says what it should be, for messages.

    The archive is the whole file, unless it lies `within` a stored member of another.
    With `by_layout`, a member's own header is not read if the directory shows that it lies just
    as PyTorch would write it. Damage to such a header then goes unnoticed.
    """
    whole = within or Member.whole(file)
    entries, directory_start = _directory(whole, expected)
    end = whole.offset + whole.size
    for entry in entries:
        entry.header_offset += whole.offset
    limits.require(len(entries), limits.VARIABLES, f"{file.path}: the number of members")
    starts = sorted({entry.header_offset for entry in entries})
    longest_name = max((len(_stored_name(entry)) for entry in entries), default=0)
    width = _LOCAL_HEADER.size + min(longest_name, _COMPARED_NAME_BYTES)
    last_start = end - width
    if len(starts) < len(entries) or not all(whole.offset <= n <= last_start for n in starts):
        raise Damaged(f"{file.path} is damaged: its directory gives impossible positions")
    ends = dict(zip(starts, [*starts[1:], whole.offset + directory_start], strict=False))
    offsets = {
        entry.header_offset: _offset_by_layout(entry, ends[entry.header_offset])
        for entry in (entries if by_layout else ())
    }
    # Otherwise, only a member's own header tells where its data begins.
    if unknown := [entry for entry in entries if offsets.get(entry.header_offset) is None]:
        wanted = [(entry.header_offset, entry.header_offset + width) for entry in unknown]
        for entry, header in zip(unknown, read_ahead.fetch(file, wanted), strict=True):
            offsets[entry.header_offset] = _offset_in_header(entry, header)
    found = {
        entry.filename: _member(
            file, entry, offsets[entry.header_offset], ends[entry.header_offset]
        )
        for entry in entries
    }
    return {name: m for name, m in found.items() if m.problem or not name.endswith("/")}


def damage(file: File) -> CheckpointError | None:
    """What `by_layout` may have missed."""
    problems = (member.problem for member in members(file, "a zip archive").values())
    return next((problem for problem in problems if isinstance(problem, Damaged)), None)


def _directory(whole: Member, expected: str) -> tuple[list[ZipInfo], int]:
    """Its entries, and where it starts."""
    import zipfile

    file = whole.file
    with ranges.stream(file, whole.offset, whole.size) as stream:
        if stream.read(4) not in (recognition.ZIP_MAGIC, _END_MAGIC):
            inner = Damaged(f"{whole.label} is not {expected}")
            raise inner if whole.name else recognition.mismatch(file, expected)
        count = _member_count(stream, whole)
        try:
            archive = zipfile.ZipFile(cast(IO[bytes], _Capped(stream, file.path)))
        except CheckpointError:
            raise
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, OverflowError) as e:
            raise Damaged(f"{file.path} has a damaged zip directory: {e}") from None
    entries = archive.infolist()
    # zipfile does not count, so one wrong length would make it skip members silently.
    if count not in (len(entries) & 0xFFFF, 0xFFFF):
        raise Damaged(f"{file.path} has a damaged zip directory: it lacks some of its members")
    return entries, archive.start_dir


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


def _offset_by_layout(entry: ZipInfo, next_start: int) -> int | None:
    """PyTorch pads each header so that the data is aligned, and puts a descriptor after the data.
    The offset counts only if reckoning from the member's start and from its end agree."""
    if entry.compress_type != _STORED or bool(entry.flag_bits & _DESCRIBED) != bool(
        entry.file_size
    ):
        return None
    wide_fields = 2 * (entry.file_size >= _ZIP64_FROM) + (entry.header_offset >= _ZIP64_FROM)
    extra = _EXTRA_HEADER + (_EXTRA_HEADER + 8 * wide_fields if wide_fields else 0)
    header_end = entry.header_offset + _LOCAL_HEADER.size + len(_stored_name(entry)) + extra
    offset = header_end + -header_end % _ALIGNMENT
    descriptor = (24 if wide_fields else 16) if entry.file_size else 0
    return offset if offset + entry.compress_size + descriptor == next_start else None


def _offset_in_header(entry: ZipInfo, header: bytes) -> int | None:
    magic, name_size, extra_size = _LOCAL_HEADER.unpack_from(header)
    name = header[_LOCAL_HEADER.size :][:name_size]
    is_same = name_size == len(_stored_name(entry)) and _stored_name(entry).startswith(name)
    offset = int(entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size)
    return offset if magic == recognition.ZIP_MAGIC and is_same else None


def _member(file: File, entry: ZipInfo, offset: int | None, next_start: int) -> Member:
    start = entry.header_offset if offset is None else offset
    compressed = entry.compress_type != _STORED
    # PyTorch can be told to skip checksums, and then stores zero.
    crc = entry.CRC or None
    member = Member(
        file, entry.filename, start, entry.file_size, entry.compress_size, compressed, crc
    )
    problem: CheckpointError | None = None
    if offset is None or offset + member.stored_size > next_start:
        problem = Damaged(f"{member.label} does not match its entry in the zip directory")
    elif entry.compress_type not in (_STORED, _DEFLATED) or entry.flag_bits & _ENCRYPTED:
        problem = Unsupported(f"{member.label} is encrypted, or compressed other than by deflate")
    elif member.size > member.stored_size * GREATEST_RATIO or not (
        compressed or member.size == member.stored_size
    ):
        problem = Damaged(f"{member.label} claims a size that it cannot have")
    return member._replace(problem=problem)
