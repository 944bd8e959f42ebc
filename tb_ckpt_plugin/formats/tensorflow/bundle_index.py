"""The contents of a V2 bundle. Each member parses only the entries that it needs."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BeingWritten, CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.tensorflow import messages, naming, slices, steps, types
from tb_ckpt_plugin.formats.tensorflow.strings import Strings
from tb_ckpt_plugin.formats.tensorflow.table import Table
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model import dtypes, names, pieces, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.model.variable import Role, Variable, default_role
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File

_READER_VERSION = 1
#: How long a save may take to replace its index after its data.
_SWAP_SECONDS = 60


class _Entry(msgspec.Struct, gc=False):
    """A `BundleEntry`, whose own fields take several times as long to get at."""

    dtype: int
    shape: bytes
    shard_id: int
    offset: int
    size: int
    crc32c: int
    slices: Sequence[Any]


class _Kind(NamedTuple):
    """What follows from an entry's type and shape, of which a model has few."""

    shape: Shape
    dtype: DType
    role: Role
    #: None unless it holds numbers.
    nbytes: int | None


class BundleIndex:
    def __init__(self, source: CheckpointFiles) -> None:
        self._prefix = source.path
        self._files = {file.path: file for file in source.files}
        self._path = f"{source.path}.index"
        index = self._files.get(self._path)
        if index is None:
            raise Incomplete(f"{self._path} is missing, and the data cannot be read without it")
        _require_settled(source, index)
        limits.require(index.size, limits.HEADER_BYTES, f"{self._path}: the size")
        self._entries = dict(Table(index, ranges.read_bytes(index, 0, index.size)).records())
        limits.require(len(self._entries), limits.VARIABLES, f"{self._path}: the number of entries")
        if b"" not in self._entries:
            raise Damaged(f"{self._path} has no header")
        header = messages.parse("BundleHeader", self._entries.pop(b""), self._path)
        if header.version.min_consumer > _READER_VERSION:
            raise Unsupported(f"{self._path} is in a newer version of TensorFlow's format")
        if header.num_shards < 0 or header.endianness not in (0, 1):
            raise Damaged(f"{self._path} has a malformed header")
        self._shard_count: int = header.num_shards
        self._big_endian: bool = header.endianness == 1
        self._swapped = self._big_endian != (sys.byteorder == "big")
        self._keys = [key for key in self._entries if key[0]]
        self._shapes: dict[bytes, Shape] = {}
        self._kinds: dict[tuple[int, bytes], _Kind] = {}
        self._shards: dict[int, File] = {}

    def _parsed(self, records: Iterable[bytes]) -> list[_Entry]:
        entries = []
        for m in messages.parse_all("BundleEntry", records, self._path):
            size = m.size
            parts = () if size else m.slices  # A sliced variable has no bytes of its own.
            entries.append(_Entry(m.dtype, m.shape, m.shard_id, m.offset, size, m.crc32c, parts))
        return entries

    def _entry(self, key: bytes) -> _Entry:
        return self._parsed([self._entries[key]])[0]

    @cached_property
    def _all_entries(self) -> dict[bytes, _Entry]:
        return dict(zip(self._entries, self._parsed(self._entries.values()), strict=True))

    def _shape(self, stored: bytes) -> Shape:
        if stored not in self._shapes:
            message = messages.parse("Shape", stored, self._path)
            lengths = (dimension.size for dimension in message.dim)
            self._shapes[stored] = validation.checked_shape(lengths, f"{self._path}: a variable")
        return self._shapes[stored]

    def _kind(self, entry: _Entry) -> _Kind:
        key = entry.dtype, entry.shape
        if key not in self._kinds:
            shape, dtype = self._shape(entry.shape), dtypes.OPAQUE
            with suppress(Unsupported):
                dtype = types.dtype_of(entry.dtype)
            nbytes = math.prod(shape) * dtype.itemsize if dtypes.is_numeric(dtype) else None
            self._kinds[key] = _Kind(shape, dtype, default_role(dtype, shape), nbytes)
        return self._kinds[key]

    def _shard(self, number: int) -> File:
        if number not in self._shards:
            if not 0 <= number < self._shard_count:
                raise Damaged(f"{self._path} names shard {number} of {self._shard_count}")
            path = f"{self._prefix}.data-{number:05d}-of-{self._shard_count:05d}"
            if path not in self._files:
                raise Incomplete(f"{path} is missing")
            self._shards[number] = self._files[path]
        return self._shards[number]

    def shapes(self) -> dict[str, Shape]:
        records = [self._entries[key] for key in self._keys]
        found = messages.parse_all("BundleEntry", records, self._path)
        shapes = [self._shape(message.shape) for message in found]
        return dict(zip(map(names.text_of, self._keys), shapes, strict=True))

    @cached_property
    def problem(self) -> CheckpointError | None:
        ends: dict[int, int] = {}
        for entry in self._all_entries.values():
            end = entry.offset + entry.size
            if entry.size and end > ends.setdefault(entry.shard_id, 0):
                ends[entry.shard_id] = end
        try:
            for number, end in sorted(ends.items()):
                ranges.require_within(self._shard(number), 0, end)
        except CheckpointError as error:
            return error.with_traceback(None)
        return None

    @cached_property
    def step(self) -> int | None:
        return steps.stored_step(self._keys, self._intact)

    @cached_property
    def epoch(self) -> int | None:
        return steps.stored_epoch(self._keys, lambda key: self._variable(key, self._entry(key)))

    @property
    def details(self) -> dict[str, str]:
        return {"shards": str(self._shard_count)} if self._shard_count > 1 else {}

    @cached_property
    def variables(self) -> list[Variable]:
        entries = self._all_entries
        variables = [self._variable(key, entries[key]) for key in self._keys]
        return naming.named(variables, self._files.get(f"{self._prefix}.meta"))

    def _intact(self, key: bytes) -> Variable:
        """Raises for a damaged variable, so that a lost step is not mistaken for no step."""
        variable = self._variable(key, self._entry(key))
        if isinstance(variable.problem, Damaged):
            variable.tensor.require_readable()
        return variable

    def _variable(self, key: bytes, entry: _Entry) -> Variable:
        shape, dtype, role, nbytes = kind = self._kind(entry)
        try:
            if dtype is dtypes.OPAQUE:
                types.dtype_of(entry.dtype)  # It raises, and says why.
            if entry.slices or (not entry.size and 0 in shape):
                tensor = pieces.join(shape, dtype, self._parts(key, entry), self._path)
            else:
                tensor = self._tensor(entry, kind)
        except CheckpointError as error:
            tensor = Unreadable(shape, dtype, error, self._raw(entry))
        text = names.text_of(key)
        variable = Variable(text, text, tensor, role)
        if nbytes is not None:
            return variable
        opaque_type = types.type_name(entry.dtype) if dtype is dtypes.OPAQUE else None
        size = tensor.bytes_to_read() or max(entry.size, 0)
        return replace(variable, stored_bytes=size, opaque_type=opaque_type)

    def _raw(self, entry: _Entry) -> Tensor | None:
        """The checksum of a variant is not that of its stored bytes, so they go without one."""
        if entry.size <= 0:
            return None
        try:
            return RawTensor((entry.size,), dtypes.BYTE, self._shard(entry.shard_id), entry.offset)
        except CheckpointError:
            return None

    def _parts(self, key: bytes, entry: _Entry) -> Iterator[Piece]:
        for part in entry.slices:
            spans = slices.extents(part)
            part_key = slices.slice_key(key, spans)
            if part_key not in self._entries:
                raise Damaged(f"{self._path} lacks a part of the variable")
            stored = self._entry(part_key)
            origin, shape = slices.origin_and_shape(spans, self._shape(entry.shape))
            if (stored.dtype, self._shape(stored.shape)) != (entry.dtype, shape):
                raise Damaged(f"{self._path} gives a part of the variable another shape or type")
            if 0 not in shape:
                yield Piece(origin, self._tensor(stored, self._kind(stored)))

    def _tensor(self, entry: _Entry, kind: _Kind) -> Tensor:
        shape, dtype, _, nbytes = kind
        file, offset, size = self._shard(entry.shard_id), entry.offset, entry.size
        ranges.require_within(file, offset, size)
        checksum = Checksum(file, offset, size, "masked_crc32c", entry.crc32c)
        if dtype is dtypes.STRING:
            if size < math.prod(shape):
                raise Damaged(f"{self._path} gives the variable too few bytes for its shape")
            return Strings(shape, dtype, checksum, self._big_endian)
        if size != nbytes:
            raise Damaged(f"{self._path} gives a size that does not fit its shape and type")
        return RawTensor(shape, dtype, file, offset, None, self._swapped, checksum)


def _require_settled(source: CheckpointFiles, index: File) -> None:
    """Saving over a prefix replaces the shards one by one and the index last, all while a staging
    folder exists. Until then the old index would describe a mix of old and new values."""
    shards = [file for file in source.files if ".data-" in file.name]
    newest = max((file.modified_ns for file in shards), default=0)
    if newest <= index.modified_ns or time.time() - newest / 1e9 > _SWAP_SECONDS:
        return
    folder, prefix = files.split(source.path)
    listing = files.list_folder(folder)
    staging = (f"{prefix}_temp", f"{prefix}.index.tempstate", f"{prefix}.part")
    if any(name.startswith(staging) for name in listing.names + listing.subfolders):
        raise BeingWritten(f"{source.path} is being written")
