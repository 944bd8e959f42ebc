"""From a save's metadata to its tensors, with what is missing from each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Incomplete, Unsupported
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.formats.distributed import rank_safetensors
from tb_ckpt_plugin.formats.distributed.archive import Archive
from tb_ckpt_plugin.formats.distributed.chunks import Chunk
from tb_ckpt_plugin.formats.distributed.metadata import Metadata, TensorEntry
from tb_ckpt_plugin.formats.distributed.records import Location
from tb_ckpt_plugin.formats.pytorch import storages
from tb_ckpt_plugin.model import boxes, pieces
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.deferred import Deferred
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File

_ZSTD = "stream.zstd/1"
_NOWHERE: Location = ("", 0, 0, "")


class Layout:
    """`absent` is the error for a rank without metadata. `version` identifies the files."""

    def __init__(
        self,
        folder: str,
        present: Mapping[str, File],
        metadata: Metadata,
        absent: CheckpointError | None,
        version: str,
    ) -> None:
        self._folder, self._present, self.metadata = folder, present, metadata
        self._absent, self._version = absent, version
        self._sizes = {name: file.size for name, file in present.items()}
        self._safetensors: dict[tuple[File, int], dict[str, Piece] | CheckpointError] = {}

    def archive(self, location: Location | None, key: str) -> Archive:
        """Raises unless the bytes are there."""
        if location is None:
            raise Damaged(f"{self._folder}: its metadata does not say where all of {key} lies")
        name, offset, size, transform = location
        if name not in self._present:
            if "/" in name or "\\" in name:
                raise Damaged(f"{self._folder} names {name[:200]!a}, which is not a file in it")
            raise Incomplete(f"{files.join(self._folder, name[:200])} is missing")
        file = self._present[name]
        ranges.require_within(file, offset, size)
        if transform not in ("", _ZSTD):
            raise Unsupported(f"{file.path} went through {transform!a}, which we cannot undo")
        return Archive(file, offset, size, transform == _ZSTD)

    def require_whole(self) -> None:
        """Raise unless every file is there, and as long as the metadata says."""
        for name, end in self.metadata.ends.items():
            self.archive((name, 0, end, ""), name)
        for key, entry in self.metadata.entries.items():
            if entry is None and None not in self.metadata.locations.get(key, ()):
                self.archive(None, key)

    def variable(self, key: str, stored: TensorEntry) -> Variable:
        where = f"{self._folder}: {key}"
        try:
            dtype = storages.named_type(stored.type_name)
        except Unsupported as error:
            cause = Unsupported(f"{where}: {error}")
            return variables.unreadable(key, cause, stored.shape, stored.type_name)
        locations = self.metadata.locations.get(key, {})
        sizes, itemsize, covered = self._sizes, dtype.itemsize, 0
        # The chunks that are not plain archives, by origin. This loop runs for every chunk.
        unusual: dict[Shape, Tensor] = {}
        for origin, shape in stored.boxes:
            if count := math.prod(shape):
                covered += count
                name, offset, size, transform = locations.get(origin) or _NOWHERE
                is_there = offset + size <= sizes.get(name, -1) and transform in ("", _ZSTD)
                if not is_there or size == count * itemsize:
                    unusual[origin] = self._chunk(key, origin, shape, dtype, locations.get(origin))
        gap: CheckpointError | None = None
        if covered != (total := math.prod(stored.shape)):
            kind = Incomplete if covered < total else Damaged
            gap = self._absent or kind(f"{where}: its chunks hold {covered:,} of {total:,} values")
        problem = next(filter(None, (chunk.problem for chunk in unusual.values())), gap)
        chunks = _Chunks(where, stored, self._present, locations, unusual, gap)
        tensor = Deferred(stored.shape, dtype, chunks.join, (self._version, key), problem)
        return variables.flat(key, tensor)

    def _chunk(
        self, key: str, origin: Shape, shape: Shape, dtype: DType, location: Location | None
    ) -> Tensor:
        try:
            archive = self.archive(location, key)
            if archive.is_compressed:
                return Chunk(shape, dtype, archive)
            # An archive is longer than its values. Only in the safetensors item format is a
            # chunk's length that of its values, and its offset is then that of the header.
            found = self._in_safetensors(archive.file, archive.offset).get(key)
            if not found or (found.origin, found.tensor.shape) != (origin, shape):
                chunk = f"the chunk of {key} at {boxes.describe(origin)}"
                raise Damaged(f"{archive.file.path} lacks {chunk}")
            found.tensor.require_readable()
            return found.tensor
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            return Unreadable(shape, dtype, error)

    def _in_safetensors(self, file: File, offset: int) -> dict[str, Piece]:
        if (file, offset) not in self._safetensors:
            try:
                self._safetensors[file, offset] = rank_safetensors.read_pieces(file, offset)[0]
            except CheckpointError as error:
                self._safetensors[file, offset] = error
        found = self._safetensors[file, offset]
        if isinstance(found, CheckpointError):
            raise type(found)(str(found))
        return found


class _Chunks(NamedTuple):
    """Where the chunks of one tensor lie."""

    where: str
    stored: TensorEntry
    present: Mapping[str, File]
    locations: Mapping[Shape | None, Location]
    unusual: Mapping[Shape, Tensor]
    #: Why they do not cover the tensor.
    gap: CheckpointError | None

    def join(self, shape: Shape, dtype: DType) -> Tensor:
        found = (Piece(at, self._chunk(at, n, dtype)) for at, n in self.stored.boxes if all(n))
        return pieces.join(shape, dtype, found, self.where, self.gap)

    def _chunk(self, origin: Shape, shape: Shape, dtype: DType) -> Tensor:
        if origin in self.unusual:
            return self.unusual[origin]
        name, offset, size, transform = self.locations[origin]
        return Chunk(shape, dtype, Archive(self.present[name], offset, size, bool(transform)))
