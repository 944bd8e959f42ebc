"""The arrays of a zarr store, as tensors with a piece for each stored chunk."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete, TooLarge
from tb_ckpt_plugin.formats.containers import zarr_metadata
from tb_ckpt_plugin.formats.containers.compressed import CompressedTensor
from tb_ckpt_plugin.formats.containers.decompression import Frame
from tb_ckpt_plugin.formats.containers.stores import Store, StoredValue
from tb_ckpt_plugin.formats.containers.zarr_metadata import Encoding, Metadata, Sharding
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.pieces import Piece, Tiled
from tb_ckpt_plugin.model.tensor import Computed, StoredTensor, Tensor, Unreadable, new_array
from tb_ckpt_plugin.storage import checksums, files
from tb_ckpt_plugin.storage.ranges import ByteRange

_METADATA_NAMES = (".zarray", "zarr.json")
#: zstd, which compresses best, spends at least 4 bytes on 128 KiB.
_GREATEST_RATIO = 32_768
_INDEX_ENTRY_BYTES = 16
_CHECKSUM_BYTES = 4
_NO_CHUNK = (1 << 64) - 1


class Arrays:
    def __init__(self, store: Store, *, omits_fill: bool) -> None:
        """With `omits_fill`, the writer left out the chunks that held only the fill value."""
        self._store = store.with_inline(_METADATA_NAMES)
        self._omits_fill = omits_fill and store.problem is None
        self._spare_chunks = len(store.values) + limits.ABSENT_CHUNKS
        #: The arrays of a model's layers are described by the same few documents.
        self._described: dict[bytes, Metadata] = {}

    def read(self, name: str) -> Tensor:
        """A chunk that is missing or short is its `problem`, and leaves the others readable."""
        store = self._store
        keys = [f"{name}/{leaf}" for leaf in _METADATA_NAMES]
        key = next((key for key in keys if key in store.values), keys[0])
        where = files.join(store.tree.path, key)
        if (document := store.require(key).read()) not in self._described:
            self._described[document] = zarr_metadata.parse(document, where)
        metadata = self._described[document]
        shape, cell = metadata.shape, metadata.cell
        count = math.prod(-(-n // size) for n, size in zip(shape, cell, strict=True))
        if count > self._spare_chunks:
            raise TooLarge(
                f"{where} needs {count:,} chunks, so the number that are absent"
                f" is over the limit of {limits.ABSENT_CHUNKS:,}"
            )
        self._spare_chunks -= count
        pieces = [
            Piece(origin, self._tensor(f"{name}/{metadata.key(position)}", metadata, part))
            for position, origin, part in (_cells(boxes.whole(shape), shape, cell) if count else ())
        ]
        return pieces[0].tensor if count == 1 else Tiled(shape, metadata.encoding.dtype, pieces)

    def _tensor(self, key: str, metadata: Metadata, shape: Shape) -> Tensor:
        encoding, fill = metadata.encoding, metadata.fill if self._omits_fill else None
        if fill is not None and key not in self._store.values:
            return _Filled(shape, encoding.dtype, fill)
        try:
            stored = self._store.require(key)
            if metadata.sharding is None:
                return _chunk(stored, encoding, shape)
            least = math.prod(metadata.sharding.counts) * _INDEX_ENTRY_BYTES
            least += metadata.sharding.index_has_checksum * _CHECKSUM_BYTES
            if fill is None:
                least += _least_bytes(shape, encoding)
            _require_size(stored, least)
        except Damaged as error:
            return Unreadable(shape, encoding.dtype, error)
        return _Shard(shape, encoding.dtype, stored, encoding, metadata.sharding, fill)


def _cells(box: Box, shape: Shape, cell: Shape) -> Iterable[tuple[Shape, Shape, Shape]]:
    """The cells of a grid that `box` spans: each one's position, origin, and shape in the array."""
    positions, origins, shapes = [], [], []
    for axis, length, size in zip(box, shape, cell, strict=True):
        positions.append(range(axis[0] // size, axis[-1] // size + 1))
        origins.append([n * size for n in positions[-1]])
        shapes.append([min(size, length - start) for start in origins[-1]])
    product = itertools.product
    return zip(product(*positions), product(*origins), product(*shapes), strict=True)


def _least_bytes(shape: Shape, encoding: Encoding) -> int:
    size = math.prod(shape) * encoding.dtype.itemsize
    return -(-size // _GREATEST_RATIO) if encoding.codec else size


def _require_size(stored: StoredValue, least: int) -> None:
    if stored.size < least:
        raise Incomplete(
            f"{stored.file.path} is cut short: {stored.size:,} bytes are too few for a chunk"
        )


def _chunk(stored: StoredValue, encoding: Encoding, shape: Shape) -> Tensor:
    file, offset, stored_size, inline = stored
    full_shape, dtype, strides, swapped, codec = encoding
    size = math.prod(full_shape) * dtype.itemsize
    _require_size(stored, _least_bytes(full_shape, encoding))
    if codec:
        frame = Frame(file, offset, stored_size, codec, size, inline)
        return CompressedTensor(shape, dtype, frame, 0, strides, swapped)
    if size != stored_size:
        raise Damaged(f"{file.path} holds a chunk of {stored_size:,} bytes in place of {size:,}")
    if inline is not None:
        return _Inline(shape, dtype, stored, encoding)
    is_packed = strides == boxes.row_major_strides(shape, dtype.itemsize)
    return RawTensor(shape, dtype, file, offset, None if is_packed else strides, swapped)


class _Filled(Computed):
    def __init__(self, shape: Shape, dtype: DType, value: complex) -> None:
        super().__init__(shape, dtype, (), value)

    def read(self, box: Box) -> Array:
        out = new_array(boxes.shape_of(box), self.dtype)
        with np.errstate(all="ignore"):
            out[...] = np.array(self.parameters()).astype(self.dtype)
        return out


@dataclass(frozen=True)
class _Inline(StoredTensor):
    """A small chunk without compression, which the store's index holds."""

    value: StoredValue
    encoding: Encoding

    @property
    def byte_range(self) -> ByteRange:
        return self.value.byte_range

    def fill(self, box: Box, out: Array) -> None:
        shape, dtype, strides, swapped, _ = self.encoding
        values: Array = np.ndarray(shape, dtype, self.value.read(), 0, strides)
        out[...] = boxes.part(values.byteswap() if swapped else values, boxes.as_slices(box))


@dataclass(frozen=True)
class _Shard(StoredTensor):
    """Its index is read with its values and not on listing, as that takes a request each."""

    value: StoredValue
    encoding: Encoding
    sharding: Sharding
    absent: complex | None

    @property
    def byte_range(self) -> ByteRange:
        return self.value.byte_range

    @property
    def has_checksum(self) -> bool:
        return self.encoding.codec in ("gzip", "zlib")

    @property
    def is_streamed(self) -> bool:
        return True

    def block_shape(self) -> Shape:
        is_raw = self.encoding.codec is None
        return super().block_shape() if is_raw else tuple(map(min, self.encoding.shape, self.shape))

    def fill(self, box: Box, out: Array) -> None:
        for origin, chunk in self._chunks(box):
            if overlap := boxes.overlap(box, origin, chunk.shape):
                chunk.read_into(overlap[1], boxes.part(out, overlap[0]))

    def verify(self, advance: Callable[[int], None]) -> None:
        for _, chunk in self._chunks(boxes.whole(self.shape)):
            for check in chunk.checks():
                check.verify(advance)

    def _chunks(self, box: Box) -> Iterator[Piece]:
        index, file = self._index(), self.value.file
        for position, origin, shape in _cells(box, self.shape, self.encoding.shape):
            offset, size = index[position].tolist()
            if offset != _NO_CHUNK:
                yield Piece(origin, _chunk(self.value.part(offset, size), self.encoding, shape))
            elif self.absent is not None:
                yield Piece(origin, _Filled(shape, self.dtype, self.absent))
            else:
                raise Incomplete(f"{file.path} lacks a shard's chunk at {boxes.describe(origin)}")

    def _index(self) -> Array:
        """The offset and size of each chunk."""
        counts, is_first, has_checksum = self.sharding
        size = math.prod(counts) * _INDEX_ENTRY_BYTES
        whole = size + _CHECKSUM_BYTES * has_checksum
        data = self.value.part(0 if is_first else self.value.size - whole, whole).read()
        if has_checksum and checksums.crc32c(data[:size]) != int.from_bytes(data[size:], "little"):
            raise Damaged(f"{self.value.file.path}: a shard's index does not match its checksum")
        return np.frombuffer(data[:size], "<u8").reshape(*counts, 2)
