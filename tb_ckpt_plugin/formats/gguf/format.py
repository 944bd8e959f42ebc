"""A GGUF file, or the files of a split one, as a checkpoint."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.conventions import details, shards, variables
from tb_ckpt_plugin.formats.gguf import header, naming, types
from tb_ckpt_plugin.formats.gguf.header import Entry, Header, LongArray
from tb_ckpt_plugin.model import dtypes, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.model.tensor import StoredTensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File, Folder

_GGUF = FileType("gguf", header.MAGIC, suffixes=("gguf",))


class GgufFormat(Format):
    name = "GGUF"
    file_types = (_GGUF,)

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        return shards.sources(self, shards.group(folder, recognition.files_of_type(folder, _GGUF)))

    def read(self, source: CheckpointFiles) -> Parsed:
        metadata: dict[str, Any] = {}

        def read_one(file: File) -> Parsed:
            found = header.read(file)
            metadata.update(found.metadata)  # Only the first of a split has the model's.
            return _contents(file, found)

        parsed = shards.read(source.files, read_one)
        if not (parsed.variables or metadata) and parsed.problem:
            raise parsed.problem
        found = [replace(v, original=naming.original(v, metadata)) for v in parsed.variables]
        problem = parsed.problem or _shortage(source, metadata, len(found))
        return dataclasses.replace(parsed, variables=found, problem=problem)


def _shortage(source: CheckpointFiles, metadata: dict[str, Any], count: int) -> Incomplete | None:
    """A part of a split model that was renamed is still only a part."""
    promised = metadata.get("split.tensors.count")
    if isinstance(promised, int) and promised > count:
        return Incomplete(f"{source.path} has {count:,} of its split model's {promised:,} tensors")
    return None


def _contents(file: File, found: Header) -> Parsed:
    claims = [_variable(file, entry, found) for entry in found.entries]
    # Tensors do not share bytes, which is the only check that the format allows.
    placed = variables.without_overlaps(claims, file.path)
    if len({variable.key for variable in placed}) < len(placed):
        raise Damaged(f"{file.path} lists a tensor twice")
    # How a model is split is no setting of the model.
    values = {k: _shown(v) for k, v in found.metadata.items() if not k.startswith("split.")}
    return Parsed(
        placed,
        details.counter(details.STEP_NAMES, found.metadata),
        details.counter(details.EPOCH_NAMES, found.metadata),
        details.shown(values),
        variables.first_damage(placed),
    )


def _shown(value: object) -> object:
    if not isinstance(value, LongArray):
        return value
    first = details.describe(value.first)[:200].removesuffix("]")
    return f"{first}, … ({value.length:,} in all, CRC32 {value.crc32:08x})]"


def _variable(file: File, entry: Entry, found: Header) -> tuple[Variable, range]:
    """The variable, and the bytes of the file that it claims."""
    key, where = entry.name, f"{file.path}: {entry.name}"
    blocks = types.QUANTISED.get(entry.type_id)
    type_name = blocks.name if blocks else types.PLAIN.get(entry.type_id, f"type {entry.type_id}")
    shape: Shape = ()
    try:
        shape = validation.checked_shape(entry.sizes, where)
        if (entry.offset - found.data_start) % found.alignment:
            raise Damaged(f"{where} is not aligned to {found.alignment} bytes")
        tensor = _tensor(file, entry, shape, found.is_big_endian, where)
    except CheckpointError as error:
        return variables.unreadable(key, error, shape, type_name), range(0)
    variable, size = variables.within_file(variables.flat(key, tensor)), tensor.byte_range.size
    if blocks:
        variable = replace(variable, opaque_type=type_name, stored_bytes=size)
    return variable, range(0) if variable.problem else range(entry.offset, entry.offset + size)


def _tensor(
    file: File, entry: Entry, shape: Shape, is_big_endian: bool, where: str
) -> StoredTensor:
    if entry.type_id in types.PLAIN:
        swapped = is_big_endian != (sys.byteorder == "big")
        dtype = dtypes.named(types.PLAIN[entry.type_id])
        return RawTensor(shape, dtype, file, entry.offset, None, swapped)
    blocks = types.QUANTISED.get(entry.type_id)
    if blocks is None:
        raise Unsupported(f"{where} has the type {entry.type_id}, which cannot be shown")
    if is_big_endian:
        raise Unsupported(f"{where} is quantised and big-endian, which cannot be read")
    if not shape or shape[-1] % blocks.values:
        raise Damaged(f"{where} has rows that are not whole blocks of {blocks.name}")
    return types.Quantised(shape, np.dtype(np.float32), file, entry.offset, blocks)
