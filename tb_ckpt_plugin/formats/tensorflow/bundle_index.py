"""The contents of a V2 bundle. Each question costs only what its answer needs."""

from __future__ import annotations

import math
import sys
import time
from functools import cached_property
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BeingWritten, CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.tensorflow import messages, naming, slices, steps, types
from tb_ckpt_plugin.formats.tensorflow.strings import StringDecoder
from tb_ckpt_plugin.formats.tensorflow.table import Table
from tb_ckpt_plugin.model import dtypes, names, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.model.variable import Variable, default_role
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File

_READER_VERSION = 1
#: How long a save may take to replace its index after its data.
_SWAP_SECONDS = 60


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
        self._keys = [key for key in self._entries if key[0]]
        self._shapes: dict[bytes, Shape] = {}
        self._shards: dict[int, File] = {}

    def _entry(self, key: bytes) -> Any:
        return messages.parse("BundleEntry", self._entries[key], self._path)

    def _shape(self, entry: Any) -> Shape:
        stored = entry.shape
        if stored not in self._shapes:
            message = messages.parse("Shape", stored, self._path)
            lengths = (dimension.size for dimension in message.dim)
            self._shapes[stored] = validation.checked_shape(lengths, f"{self._path}: a variable")
        return self._shapes[stored]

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
        return {names.text_of(key): self._shape(self._entry(key)) for key in self._keys}

    @cached_property
    def problem(self) -> CheckpointError | None:
        ends: dict[int, int] = {}
        for key in self._entries:
            entry = self._entry(key)
            if entry.size and not entry.slices:
                ends[entry.shard_id] = max(ends.get(entry.shard_id, 0), entry.offset + entry.size)
        try:
            for number, end in sorted(ends.items()):
                ranges.require_within(self._shard(number), 0, end)
        except CheckpointError as error:
            return error.with_traceback(None)
        return None

    @cached_property
    def step(self) -> int | None:
        return steps.stored_step(self._keys, self._present)

    @cached_property
    def epoch(self) -> int | None:
        return steps.stored_epoch(self._keys, self._variable)

    @property
    def details(self) -> dict[str, str]:
        return {"shards": str(self._shard_count)} if self._shard_count > 1 else {}

    @cached_property
    def variables(self) -> list[Variable]:
        variables = [self._variable(key) for key in self._keys]
        if len({variable.key for variable in variables}) < len(variables):
            raise Damaged(f"{self._path} has two keys that read the same")
        return naming.named(variables, self._files.get(f"{self._prefix}.meta"))

    def _present(self, key: bytes) -> Variable:
        """A step whose file is lost must not pass for none having been stored."""
        variable = self._variable(key)
        if isinstance(variable.problem, Damaged):
            variable.require_readable()
        return variable

    def _variable(self, key: bytes) -> Variable:
        entry, text = self._entry(key), names.text_of(key)
        variable = Variable(text, text, self._shape(entry), dtypes.OPAQUE)
        try:
            variable.dtype = types.dtype_of(entry.dtype)
            if entry.slices:
                variable.pieces = self._parts(key, entry, variable)
            elif 0 not in variable.shape or entry.size:
                origin = (0,) * len(variable.shape)
                variable.pieces = (self._piece(entry, origin, variable.shape, variable.dtype),)
        except CheckpointError as error:
            variable.problem = error.with_traceback(None)
        if variable.dtype is dtypes.OPAQUE:
            variable.opaque_type = types.type_name(entry.dtype)
        if not dtypes.is_numeric(variable.dtype):
            parts = sum(piece.checksum.size for piece in variable.pieces if piece.checksum)
            variable.stored_bytes = parts or max(entry.size, 0)
        variable.role = default_role(variable.dtype, variable.shape)
        return variable

    def _parts(self, key: bytes, entry: Any, variable: Variable) -> tuple[Piece, ...]:
        pieces = []
        for part in entry.slices:
            spans = slices.extents(part)
            part_key = slices.slice_key(key, spans)
            if part_key not in self._entries:
                raise Damaged(f"{self._path} lacks a part of the variable")
            stored = self._entry(part_key)
            origin, shape = slices.origin_and_shape(spans, variable.shape)
            if (stored.dtype, self._shape(stored)) != (entry.dtype, shape):
                raise Damaged(f"{self._path} gives a part of the variable another shape or type")
            if 0 not in shape:
                pieces.append(self._piece(stored, origin, shape, variable.dtype))
        validation.require_tiling(pieces, variable.shape, self._path)
        return tuple(pieces)

    def _piece(self, entry: Any, origin: Shape, shape: Shape, dtype: DType) -> Piece:
        file, offset, size = self._shard(entry.shard_id), entry.offset, entry.size
        ranges.require_within(file, offset, size)
        checksum = Checksum(file, offset, size, "masked_crc32c", entry.crc32c)
        if dtype is dtypes.STRING:
            if size < math.prod(shape):
                raise Damaged(f"{self._path} gives the variable too few bytes for its shape")
            decoder = StringDecoder(checksum, shape, self._big_endian)
            return Piece(origin, shape, file, offset, decoder=decoder, checksum=checksum)
        if size != math.prod(shape) * dtype.itemsize:
            raise Damaged(f"{self._path} gives a size that does not fit its shape and type")
        swapped = self._big_endian != (sys.byteorder == "big")
        return Piece(origin, shape, file, offset, None, swapped, None, checksum)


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
