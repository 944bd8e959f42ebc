"""Byte ranges of one version of a file.

There is no mmap, since a trainer may truncate the file, and no handle outlives a read, so that a
trainer can delete or replace its files, on Windows too.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from tb_ckpt_plugin.errors import Damaged, Incomplete
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import Buffer, File

_PAGE = 4096
_ALIGNED_FROM = 128 << 10
#: macOS refuses to read 2 GiB at once.
_LONGEST_READ = 1 << 30


class ByteRange(NamedTuple):
    file: File
    offset: int
    size: int


class Reader(Protocol):
    #: Reading this many unwanted bytes costs less than another request.
    gap: int

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        """Fill each row of the uint8 matrix `rows` from its offset, or raise."""


def _read_by_seeking(descriptor: int, buffers: Sequence[memoryview], offset: int) -> int:
    with io.FileIO(descriptor, closefd=False) as handle:
        handle.seek(offset)
        return handle.readinto(buffers[0]) or 0


class _LocalReader:
    gap = 8 << 10

    def __init__(self, file: File, handle: io.FileIO) -> None:
        self._file = file
        self._handle = handle

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        read_at = getattr(os, "preadv", _read_by_seeking)  # Windows has no preadv.
        descriptor, width = self._handle.fileno(), rows.shape[1]
        flat, done = rows.reshape(-1).data, 0
        for offset in offsets:
            end, shift = done + width, offset - done
            while done < end:
                into = flat[done:end][:_LONGEST_READ]
                if not (count := read_at(descriptor, (into,), done + shift)):
                    self.check()
                    raise Incomplete(f"{self._file.path} ends before byte {offset + width:,}")
                done += count

    def check(self) -> None:
        status = os.fstat(self._handle.fileno())
        files.require_same(self._file, files.from_status(self._file.path, status))


@contextmanager
def reading(file: File) -> Iterator[Reader]:
    """Read from `file`. Leaving the block proves that all the bytes came from that version."""
    if files.is_remote(file.path):
        from tb_ckpt_plugin.storage import remote

        with remote.reading(file) as remote_reader:
            yield remote_reader
        return
    with files.explained(file.path), io.FileIO(file.path) as handle:
        reader = _LocalReader(file, handle)
        yield reader
        reader.check()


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
    """`file`, or a stretch of it, as a seekable file object for libraries that take one."""
    size = file.size - offset if size is None else size
    require_within(file, offset, size)
    with reading(file) as reader:
        yield io.BufferedReader(_Stream(reader, offset, size), buffer_size=reader.gap)
