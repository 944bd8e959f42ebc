"""The header of a GGUF file: its metadata, and each tensor's name, sizes, type and offset."""

from __future__ import annotations

import struct
import zlib
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_DEFAULT_ALIGNMENT = 32
_TEXT, _ARRAY = 8, 9
_NUMBERS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))
_FIRST_READ = 64 << 10
#: Of a longer array only these first items are decoded, as a vocabulary has 100,000 and more.
_KEPT_ITEMS = 16


class LongArray(NamedTuple):
    first: list[Any]
    length: int
    #: Of all of its bytes, which tells two vocabularies apart.
    crc32: int


class Entry(NamedTuple):
    name: str
    #: The slowest axis first, which is the reverse of the file's order.
    sizes: tuple[int, ...]
    type_id: int
    #: From the start of the file.
    offset: int


class Header(NamedTuple):
    metadata: dict[str, Any]
    entries: list[Entry]
    is_big_endian: bool
    alignment: int
    data_start: int


def read(file: File) -> Header:
    if file.size < 8 or not (head := ranges.read_bytes(file, 0, 8)).startswith(MAGIC):
        raise recognition.mismatch(file, "a GGUF file")
    is_big_endian = head[4:6] == b"\0\0"
    parser = _Parser(file, ">" if is_big_endian else "<")
    _, version, tensors, pairs = parser.unpack("IIQQ")
    if version not in _VERSIONS:
        raise Unsupported(f"{file.path} is in version {version} of GGUF; 2 and 3 can be read")
    limits.require(tensors, limits.VARIABLES, f"{file.path}: the number of variables")
    parser.count_values(pairs)
    metadata = {parser.text(): parser.value(parser.unpack("I")[0], 0) for _ in range(pairs)}
    entries = [parser.entry() for _ in range(tensors)]
    alignment = metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
    if type(alignment) is not int or alignment < 1:
        raise Damaged(f"{file.path} has an impossible general.alignment")
    start = parser.position + -parser.position % alignment
    entries = [entry._replace(offset=start + entry.offset) for entry in entries]
    return Header(metadata, entries, is_big_endian, alignment, start)


class _Parser:
    """Nothing states the header's size, so it is read in growing steps."""

    def __init__(self, file: File, byte_order: str) -> None:
        self._file, self._byte_order = file, byte_order
        self._data = bytearray()
        self.position = self._values = 0

    def _load(self, end: int) -> None:
        file, held = self._file, len(self._data)
        if end > held:
            ranges.require_within(file, 0, end)
            limits.require(end, limits.HEADER_BYTES, f"{file.path}: the size of the header")
            end = min(max(end, 2 * held, _FIRST_READ), file.size, limits.HEADER_BYTES)
            self._data += ranges.read_bytes(file, held, end - held)

    def _advance(self, size: int) -> int:
        start, self.position = self.position, self.position + size
        self._load(self.position)
        return start

    def count_values(self, count: int) -> None:
        self._values += count
        limits.require(self._values, limits.JSON_VALUES, f"{self._file.path}: the number of values")

    def unpack(self, codes: str) -> tuple[Any, ...]:
        layout = self._byte_order + codes
        return struct.unpack_from(layout, self._data, self._advance(struct.calcsize(layout)))

    def text(self) -> str:
        start = self._advance(*self.unpack("Q"))
        return self._data[start : self.position].decode(errors="backslashreplace")

    def entry(self) -> Entry:
        name, (rank,) = self.text(), self.unpack("I")
        limits.require(rank, limits.RANK, f"{self._file.path}: the number of axes")
        *sizes, type_id, offset = self.unpack(f"{rank}QIQ")
        return Entry(name, tuple(reversed(sizes)), type_id, offset)

    def value(self, kind: int, depth: int) -> Any:
        if kind == _TEXT:
            return self.text()
        if kind == _ARRAY:
            return self._array(depth + 1)
        if kind not in _NUMBERS:
            raise Damaged(f"{self._file.path} has a value of the unknown type {kind} in its header")
        (number,) = self.unpack(_NUMBERS[kind])
        # Seven digits give back what the author wrote: 1e-05 and not 9.999999747378752e-06.
        return float(f"{number:.7g}") if _NUMBERS[kind] == "f" else number

    def _array(self, depth: int) -> list[Any] | LongArray:
        limits.require(depth, limits.NESTING, f"{self._file.path}: the depth of its nesting")
        kind, length = self.unpack("IQ")
        start = self.position
        self.count_values(min(length, _KEPT_ITEMS) if kind in _NUMBERS else length)
        first = [self.value(kind, depth) for _ in range(min(length, _KEPT_ITEMS))]
        if not (rest := length - len(first)):
            return first
        if kind in _NUMBERS:
            self._advance(rest * struct.calcsize(_NUMBERS[kind]))
        elif kind == _TEXT:
            self._skip_texts(rest)
        else:
            for _ in range(rest):
                self._array(depth + 1)
        return LongArray(first, length, zlib.crc32(self._data[start : self.position]))

    def _skip_texts(self, count: int) -> None:
        """This loop is nearly all the time that opening a language model takes."""
        size_at = struct.Struct(self._byte_order + "Q").unpack_from
        data, at = self._data, self.position
        last = len(data) - 8
        for _ in range(count):
            if at > last:
                self._load(at + 8)
                last = len(data) - 8
            at += 8 + size_at(data, at)[0]
        self._advance(at - self.position)
