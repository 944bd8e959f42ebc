"""Walks a msgpack file and seeks over its bulk, which a library's decoder would load."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File


class Bytes(NamedTuple):
    """Binary data, left where it is in the file."""

    offset: int
    size: int


class Extension(NamedTuple):
    code: int
    #: A `Bytes`, or the decoded value for a type that holds msgpack itself.
    value: Any


_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
#: For each first byte, what follows it: a number, or the size of what comes next.
_HEADS = {
    first + place: (kind, struct.Struct(f">{code}"))
    for first, kind, codes in (
        (0xC4, "bytes", "BHI"),
        (0xC7, "extension", "BHI"),
        (0xCA, "number", "fdBHIQbhiq"),
        (0xD9, "text", "BHI"),
        (0xDC, "list", "HI"),
        (0xDE, "map", "HI"),
    )
    for place, code in enumerate(codes)
}
#: The first bytes that hold a number or size themselves.
_SHORT = {
    **{byte: ("number", byte) for byte in range(0x80)},
    **{0x80 + size: ("map", size) for size in range(16)},
    **{0x90 + size: ("list", size) for size in range(16)},
    **{0xA0 + size: ("text", size) for size in range(32)},
    **{0xD4 + power: ("extension", 1 << power) for power in range(5)},
    **{byte: ("number", byte - 0x100) for byte in range(0xE0, 0x100)},
}


def read(file: File, holds_msgpack: Callable[[int], bool]) -> Any:
    """The file's one value. `holds_msgpack` tells the extension types to decode in turn."""
    with ranges.stream(file) as stream:
        walker = _Walker(file, stream, holds_msgpack)
        value = walker.value(0)
    if walker.position != file.size:
        raise Damaged(f"{file.path} goes on after its end, at byte {walker.position:,}")
    return value


class _Walker:
    def __init__(self, file: File, stream: IO[bytes], holds_msgpack: Callable[[int], bool]) -> None:
        self._file, self._stream, self._holds_msgpack = file, stream, holds_msgpack
        self.position = self._values = self._text_bytes = 0

    def _advance(self, size: int) -> None:
        self.position += size
        if self.position > self._file.size:
            raise Incomplete(
                f"{self._file.path} is cut short: it has {self._file.size:,} bytes"
                f" and needs at least {self.position:,}"
            )

    def _take(self, size: int) -> bytes:
        self._advance(size)
        return self._stream.read(size)

    def _skip(self, size: int) -> Bytes:
        self._advance(size)
        self._stream.seek(self.position)
        return Bytes(self.position - size, size)

    def _malformed(self) -> Damaged:
        return Damaged(f"{self._file.path} holds malformed msgpack before byte {self.position:,}")

    def value(self, depth: int) -> Any:
        first = self._take(1)[0]
        if first in _SHORT:
            kind, number = _SHORT[first]
        elif first in _HEADS:
            kind, layout = _HEADS[first]
            (number,) = layout.unpack(self._take(layout.size))
        elif first in _CONSTANTS:
            return _CONSTANTS[first]
        else:
            raise self._malformed()
        if kind == "number":
            return number
        if kind == "text":
            return self._text(number)
        if kind == "bytes":
            return self._skip(number)
        limits.require(depth + 1, limits.NESTING, f"{self._file.path}: the depth of its nesting")
        if kind == "extension":
            return self._extension(number, depth + 1)
        self._values += number
        limits.require(self._values, limits.JSON_VALUES, f"{self._file.path}: the number of values")
        if kind == "list":
            return [self.value(depth + 1) for _ in range(number)]
        return {self._key(depth + 1): self.value(depth + 1) for _ in range(number)}

    def _text(self, size: int) -> str:
        self._text_bytes += size
        if self._text_bytes > limits.HEADER_BYTES and self.position + size <= self._file.size:
            limits.require(self._text_bytes, limits.HEADER_BYTES, f"{self._file.path}: its text")
        return self._take(size).decode(errors="backslashreplace")

    def _key(self, depth: int) -> str:
        key = self.value(depth)
        if not isinstance(key, str | int | float):
            raise self._malformed()
        return str(key)

    def _extension(self, size: int, depth: int) -> Extension:
        code = self._take(1)[0]
        if not self._holds_msgpack(code):
            return Extension(code, self._skip(size))
        end = self.position + size
        value = self.value(depth)
        if self.position != end:
            raise self._malformed()
        return Extension(code, value)
