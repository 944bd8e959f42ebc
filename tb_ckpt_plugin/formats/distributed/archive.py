"""A range of a `.distcp` file, which is a whole `torch.save` archive, perhaps within zstd."""

from __future__ import annotations

import io
import struct
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.formats.containers import archives
from tb_ckpt_plugin.formats.containers.compressed import FrameReader
from tb_ckpt_plugin.formats.containers.decompression import Decompressor, Frame
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.pytorch import containers, pickles, storages
from tb_ckpt_plugin.storage import ranges, read_ahead
from tb_ckpt_plugin.storage.backend import Reader
from tb_ckpt_plugin.storage.files import Buffer, File
from tb_ckpt_plugin.storage.ranges import ByteRange

_SMALL_BYTES = 64 << 10


class Archive(NamedTuple):
    file: File
    offset: int
    size: int
    is_compressed: bool

    @property
    def label(self) -> str:
        return f"{self.file.path}: the archive at byte {self.offset:,}"

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, self.offset, self.size)

    @property
    def _frame(self) -> Frame:
        return Frame(self.file, self.offset, self.size, "zstd")

    @contextmanager
    def reading(self) -> Iterator[tuple[Reader, int]]:
        """A reader, and the position at which the archive starts in it."""
        if self.is_compressed:
            yield FrameReader(self._frame), 0
        elif (held := read_ahead.find(self.file, self.offset, self.size)) is not None:
            yield _HeldReader(held), 0
        else:
            with ranges.reading(self.file) as reader:
                yield reader, self.offset

    @contextmanager
    def from_start(self) -> Iterator[Callable[[int], bytes]]:
        """A function that gives the next bytes, and fewer than it was asked for only at the end."""
        decompressor = Decompressor(self._frame) if self.is_compressed else None
        position = 0

        def take(size: int) -> bytes:
            nonlocal position
            row = np.empty(size if decompressor else min(size, self.size - position), np.uint8)
            if decompressor:
                row = row[: decompressor.read_into(row)]
            elif row.size:
                reader.fill([start + position], row[None])
            position += row.size
            return row.tobytes()

        with self.reading() as (reader, start):
            yield take

    @property
    def is_small(self) -> bool:
        """Such an object is read in one request."""
        return self.size <= _SMALL_BYTES

    @property
    def _member(self) -> Member:
        name = f"the archive at byte {self.offset:,}"
        return Member(self.file, name, self.offset, self.size, self.size)

    def load(self, *, with_tensors: bool) -> storages.Saved:
        """The object that was saved. The tensors within a compressed one have no values."""
        if not self.is_compressed and (with_tensors or not self.is_small):
            return containers.load_zip(self.file, self._member)
        with as_damage(self.label):
            archive = zip_file(io.BytesIO(self._whole()))
            pickle = archive.read(archive.infolist()[0])
        value = pickles.load(pickle, self.label, self.size).value
        return storages.Saved(self.file, value, {}, swapped=False)

    def verify(self, advance: Callable[[int], None]) -> None:
        """Check the archive of an object."""
        if not (self.is_compressed or self.is_small):
            for stored in archives.members(self.file, "an object", self._member).values():
                stored.verify(advance)
            return
        with as_damage(self.label):
            archive = zip_file(io.BytesIO(self._whole()))
            for member in archive.infolist():
                archive.read(member)
        advance(self.size)

    def _whole(self) -> bytes:
        if self.is_compressed:
            return self._frame.read(limits.HEADER_BYTES)
        with self.from_start() as take:
            return take(self.size)


@dataclass
class _HeldReader:
    held: Buffer
    gap: int = 1 << 30

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        for offset, row in zip(offsets, rows, strict=True):
            row[:] = self.held[offset : offset + len(row)]


def zip_file(stream: io.RawIOBase | io.BytesIO) -> zipfile.ZipFile:
    """An archive in memory, whose members `read` verifies. Use it within `as_damage`."""
    archive = zipfile.ZipFile(stream)
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise zipfile.BadZipFile("a member is compressed")
    if len({member.header_offset for member in members}) < len(members):
        raise zipfile.BadZipFile("members overlap")
    for member in members:
        if not member.CRC:
            del member.CRC  # This makes zipfile skip the comparison.
    return archive


@contextmanager
def as_damage(label: str) -> Iterator[None]:
    """Turn the many errors that zipfile raises on bad input into `Damaged`."""
    try:
        yield
    except CheckpointError:
        raise
    except (
        *(zipfile.BadZipFile, ValueError, LookupError, OverflowError, OSError, EOFError),
        *(RuntimeError, struct.error),
    ) as error:
        raise Damaged(f"{label} is damaged: {ascii(str(error))[1:-1][:200]}") from None
