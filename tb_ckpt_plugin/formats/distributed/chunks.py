"""A chunk of a tensor, which is saved as an archive of its own.

A compressed archive can only be read from its start, and a remote one should take few requests, so
reading goes by the members' own headers. Only verifying looks at the directory that ends it.
"""

from __future__ import annotations

import io
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.distributed.archive import Archive, as_damage, zip_file
from tb_ckpt_plugin.formats.pytorch import pickles, storages, tensors
from tb_ckpt_plugin.formats.recognition import ZIP_MAGIC
from tb_ckpt_plugin.model import strided
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import StoredTensor
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange

_LOCAL_HEADER = struct.Struct("<4s22xHH")
#: What follows a member's data: a signature, and the CRC32.
_DESCRIPTOR, _DESCRIPTOR_MAGIC = struct.Struct("<4sI"), b"PK\x07\x08"
#: The values start within the first of these, unless PyTorch was told to align them to pages.
_HEAD_BYTES = (1024, 64 << 10)
_TAIL_BYTES = 64 << 10
_STEP_BYTES = 4 << 20
#: For a smaller chunk, the order of its axes is not worth a read.
_ORDER_MATTERS_FROM = 1 << 18


class _Layout(NamedTuple):
    #: The tensor, with an offset that counts from the start of the archive.
    tensor: RawTensor
    storage: range
    has_checksum: bool


@dataclass(frozen=True)
class Chunk(StoredTensor):
    """The archive is not opened until the values are needed."""

    archive: Archive

    @property
    def byte_range(self) -> ByteRange:
        return self.archive.byte_range

    @property
    def has_checksum(self) -> bool:
        with suppress(CheckpointError):  # Verifying will report it.
            return self._layout.has_checksum
        return False

    @property
    def is_streamed(self) -> bool:
        return self.archive.is_compressed

    def block_shape(self) -> Shape:
        return self.shape if self.archive.is_compressed else super().block_shape()

    def fast_axes(self) -> Shape:
        with suppress(CheckpointError):  # The read that follows will report it.
            if self.size >= _ORDER_MATTERS_FROM:
                return self._layout.tensor.fast_axes()
        return super().fast_axes()

    @cached_property
    def _layout(self) -> _Layout:
        for size in _HEAD_BYTES:
            with self.archive.from_start() as take:
                head = take(size)
            if (length := _head_length(head)) is not None:
                break
        else:
            raise Damaged(f"{self.archive.label} does not start like a saved tensor")
        try:
            layout = _parse_head(head[:length])
        except CheckpointError as error:
            raise type(error)(f"{self.archive.label}{error}") from None
        if (layout.tensor.shape, layout.tensor.dtype) != (self.shape, self.dtype):
            raise Damaged(f"{self.archive.label} has another shape or type than the metadata gives")
        is_inside = layout.storage.stop + _DESCRIPTOR.size <= self.archive.size
        if not (is_inside or self.archive.is_compressed):
            raise Damaged(f"{self.archive.label} is too small for its tensor")
        return layout

    def fill(self, box: Box, out: Array) -> None:
        tensor, storage, _ = self._layout
        first, steps = strided.locate(box, self.shape, tensor.strides, out.itemsize)
        with self.archive.reading() as (reader, start):
            strided.gather(reader, start + tensor.offset + first, steps, out)
            if tensor.strides is None and out.nbytes == len(storage):
                descriptor = np.empty((1, _DESCRIPTOR.size), np.uint8)
                reader.fill([start + storage.stop], descriptor)
                crc = zlib.crc32(out.ravel().view(np.uint8).data)
                _require_crc(descriptor.tobytes(), crc, self.archive.label)
        if tensor.swapped:
            out.byteswap(inplace=True)

    def verify(self, advance: Callable[[int], None]) -> None:
        storage, label, crc = self._layout.storage, self.archive.label, 0
        with self.archive.from_start() as take:
            head = take(storage.start)
            for position in range(storage.start, storage.stop, _STEP_BYTES):
                if not (part := take(min(_STEP_BYTES, storage.stop - position))):
                    raise Damaged(f"{label} ends early")
                crc = zlib.crc32(part, crc)
                advance(len(part))
            tail = take(_TAIL_BYTES)
        _require_crc(tail, crc, label)
        with as_damage(label):
            archive = zip_file(_Hollow(head, len(storage), tail))
            for member in archive.infolist():
                if not member.filename.endswith("/data/0"):
                    archive.read(member)
                elif member.file_size != len(storage) or getattr(member, "CRC", crc) != crc:
                    raise Damaged(f"{label} does not match the checksum in its directory")
                else:
                    archive.open(member).close()


def _members(head: bytes) -> Iterator[tuple[bytes, int]]:
    """The name of each member whose header is in `head`, and where its data starts."""
    at = 0 if head.startswith(ZIP_MAGIC) else -1
    while 0 <= at <= len(head) - _LOCAL_HEADER.size:
        _, name_size, extra_size = _LOCAL_HEADER.unpack_from(head, at)
        at += _LOCAL_HEADER.size
        name, at = head[at : at + name_size], at + name_size + extra_size
        yield name.partition(b"/")[2], at
        at = head.find(ZIP_MAGIC, at)


def _head_length(head: bytes) -> int | None:
    return next((at for name, at in _members(head) if name == b"data/0" and at <= len(head)), None)


@lru_cache(maxsize=1024)
def _parse_head(head: bytes) -> _Layout:
    """All chunks of one shape and type start alike. Messages lack the archive's label."""
    starts = dict(_members(head))
    if b"data.pkl" not in starts:
        raise Damaged(" has no pickle")
    loaded = pickles.load(head, "", len(head), starts[b"data.pkl"])
    _require_crc(head[loaded.end :], zlib.crc32(head[starts[b"data.pkl"] : loaded.end]), "")
    node, _ = tensors.unwrap(loaded.value)
    references = list(filter(None, map(storages.reference, loaded.references)))
    if not tensors.is_tensor(node) or len(references) != 1:
        raise Unsupported(" holds a subclass of tensor that cannot be shown")
    order = "little"
    if (at := starts.get(b"byteorder")) is not None:
        order = "big" if head.startswith(b"big", at) else order
        _require_crc(head[at + len(order) :], zlib.crc32(head[at : at + len(order)]), "")
    size = references[0].elements * references[0].dtype.itemsize
    limits.require(size, limits.ELEMENTS, ": the size of its storage")
    file = File("", len(head) + size, 0)
    storage = {references[0].key: Member(file, "", len(head), size, size)}
    saved = storages.Saved(file, node, storage, order != sys.byteorder)
    tensor = tensors.Tensors(saved).variable("its tensor", node, None).tensor
    tensor.require_readable()
    if not isinstance(tensor, RawTensor):
        raise Unsupported(" holds a negated or conjugated view, which cannot be shown")
    has_checksum = not head.startswith(_DESCRIPTOR.pack(_DESCRIPTOR_MAGIC, 0), loaded.end)
    return _Layout(tensor, range(len(head), len(head) + size), has_checksum)


def _require_crc(descriptor: bytes, crc: int, label: str) -> None:
    # PyTorch can be told to skip checksums, and then stores zero.
    if not descriptor.startswith(tuple(_DESCRIPTOR.pack(_DESCRIPTOR_MAGIC, n) for n in (crc, 0))):
        raise Damaged(f"{label} does not match its checksum")


class _Hollow(io.RawIOBase):
    """An archive without the `gap` bytes of values that lie between its head and its tail."""

    def __init__(self, head: bytes, gap: int, tail: bytes) -> None:
        self._head, self._tail, self._tail_start = head, tail, len(head) + gap
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._tail_start + len(self._tail))[whence]
        if position < 0:
            raise OSError("a position before the start of the archive")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        at = self._position
        data = self._head[at:] if at < self._tail_start else self._tail[at - self._tail_start :]
        data = data if size < 0 else data[:size]
        self._position += len(data)
        return data
