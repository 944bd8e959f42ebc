"""Byte ranges of one version of a file."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import Damaged, Incomplete
from tb_ckpt_plugin.storage import files, parsing
from tb_ckpt_plugin.storage.backend import Reader
from tb_ckpt_plugin.storage.files import Buffer, File

_PAGE = 4096
_ALIGNED_FROM = 128 << 10

#: Called with the file and the number of bytes before each read. It may raise, to fail the read.
Observer = Callable[[File, int], None]
_observers: list[Observer] = []


class ByteRange(NamedTuple):
    file: File
    offset: int
    size: int


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Report the reads that any thread of this process starts within the block."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


class _ObservedReader:
    def __init__(self, file: File, reader: Reader) -> None:
        self._file, self._reader, self.gap = file, reader, reader.gap

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        for observer in _observers:
            observer(self._file, rows.size)
        self._reader.fill(offsets, rows)


@contextmanager
def reading(file: File) -> Iterator[Reader]:
    """Read from `file`. Leaving the block proves that all the bytes came from that version."""
    with files.backend_for(file.path).reading(file) as reader:
        yield _ObservedReader(file, reader) if _observers else reader


def new_buffer(size: int) -> Buffer:
    """Bytes to read into. A large block from malloc starts 16 bytes into a page, and the kernel's
    copy to such an address is four times slower on AMD's processors."""
    if size < _ALIGNED_FROM:
        return np.empty(size, np.uint8)
    spare = np.empty(size + _PAGE, np.uint8)
    return spare[-spare.ctypes.data % _PAGE :][:size]


def require_within(file: File, offset: int, size: int) -> None:
    if offset < 0 or size < 0:
        raise Damaged(f"{file.path}: a stored position or length is negative")
    if size and offset + size > file.size:
        raise Incomplete(
            f"{file.path} is cut short: it has {file.size:,} bytes and needs {offset + size:,}"
        )


def read_bytes(file: File, offset: int, size: int) -> bytes:
    """Exactly `size` bytes. The caller caps `size`; this checks only that the file has them."""
    require_within(file, offset, size)
    if not size:
        return b""
    row = new_buffer(size)[None]
    with reading(file) as reader:
        reader.fill([offset], row)
    return row.tobytes()


class _Stream(io.RawIOBase):
    def __init__(self, reader: Reader, start: int, size: int) -> None:
        self._reader, self._start, self._size = reader, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        row = np.frombuffer(buffer, np.uint8)[: max(0, self._size - self._position)]
        if row.size:
            self._reader.fill([self._start + self._position], row.reshape(1, -1))
        self._position += row.size
        return int(row.size)


@contextmanager
def stream(file: File, offset: int = 0, size: int | None = None) -> Iterator[io.BufferedReader]:
    """`file`, or a range of it, as a seekable file object for libraries that take one."""
    size = file.size - offset if size is None else size
    require_within(file, offset, size)
    with reading(file) as reader:
        in_blocks = parsing.current.get() and files.is_remote(file.path)
        ahead = parsing.STREAM_BUFFER if in_blocks else reader.gap
        yield io.BufferedReader(_Stream(reader, offset, size), ahead)
