"""safetensors: a length, a JSON header of types, shapes and offsets, then the bytes."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.conventions import details, shards, trainer, variables
from tb_ckpt_plugin.model import dtypes, names, validation
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File, Folder

_INDEX = re.compile(r"(.*)\.safetensors\.index(\.\w+)?\.json")
_LENGTH_BYTES, _HEAD_BYTES = 8, 512
_TYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


FILE_TYPE = FileType("safetensors", rb'.{4}\0{4}\s*\{\s*["}]', suffixes=("safetensors",))


class SafetensorsFormat(trainer.TrainerFormat):
    name = "safetensors"
    file_types = (FILE_TYPE,)
    other_suffixes = ("index", "json")
    folder_model = shards.model_names(trainer.MODEL_STEMS, "safetensors")

    def find_models(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_type(folder, FILE_TYPE)
        return shards.sources(self, shards.group(folder, found, _INDEX))

    def read_model(self, source: CheckpointFiles) -> Parsed:
        parsed = shards.read(source.files, _read_file)
        # The writer sorts by type and then as text, so the model's own order is lost.
        order = names.natural_order([variable.key for variable in parsed.variables])
        return replace(parsed, variables=[parsed.variables[position] for position in order])


class _Entry(msgspec.Struct):
    dtype: str
    shape: list[object]
    data_offsets: tuple[int, int]

    def __post_init__(self) -> None:
        if not 0 <= self.data_offsets[0] <= self.data_offsets[1] < 1 << 62:
            raise ValueError("impossible offsets")


class Header(NamedTuple):
    variables: list[Variable]
    metadata: dict[str, object]
    problem: CheckpointError | None


def _read_file(file: File) -> Parsed:
    found, metadata, problem = read_header(file)
    return Parsed(
        found,
        details.counter(details.STEP_NAMES, metadata, found),
        details.counter(details.EPOCH_NAMES, metadata, found),
        details.shown(metadata),
        problem,
    )


def read_header(file: File, offset: int = 0) -> Header:
    """The safetensors that fill `file` from `offset` on."""
    head = ranges.read_bytes(file, offset, min(file.size - offset, _HEAD_BYTES))
    length = int.from_bytes(head[:_LENGTH_BYTES], "little")
    if not head[_LENGTH_BYTES:].lstrip().startswith(b"{"):
        raise recognition.mismatch(file, "a safetensors file")
    limits.require(length, limits.HEADER_BYTES, f"{file.path}: the size of the header")
    stored = ranges.read_bytes(file, offset + _LENGTH_BYTES, length)
    header = documents.parse_object(stored, file.path, unique_keys=True)
    metadata = documents.object_at(header, "__metadata__")
    header.pop("__metadata__", None)
    limits.require(len(header), limits.VARIABLES, f"{file.path}: the number of variables")

    start = offset + _LENGTH_BYTES + length
    placed = [_variable(file, start, documents.valid_text(k), entry) for k, entry in header.items()]
    found = variables.without_overlaps(placed, file.path)
    problem = variables.first_damage(found)
    # The tensors must fill the file without overlapping, which is the format's only self-check.
    filled = start + sum(len(claimed) for _, claimed in placed)
    end = max((claimed.stop for _, claimed in placed if claimed), default=start)
    if not (problem or filled == end == file.size):
        problem = Damaged(
            f"{file.path} has {file.size:,} bytes, which its header does not account for"
        )
    return Header(found, metadata, problem)


def _variable(file: File, start: int, key: str, entry: object) -> tuple[Variable, range]:
    """The variable, and the bytes of the file that it claims."""
    where = f"{file.path}: {key}"
    try:
        described = msgspec.convert(entry, _Entry)
    except msgspec.ValidationError:
        return variables.unreadable(key, Damaged(f"{where} has a malformed entry")), range(0)
    type_name, lengths, (begin, end) = described.dtype, described.shape, described.data_offsets
    claimed = range(start + begin, start + end)
    shape: tuple[int, ...] = ()
    try:
        shape = validation.checked_shape(lengths, where)
        if type_name not in _TYPES:
            raise Unsupported(f"{where} has the type {type_name!a}, which cannot be shown yet")
        dtype = dtypes.named(_TYPES[type_name])
        if len(claimed) != math.prod(shape) * dtype.itemsize:
            raise Damaged(f"{where} has a size that does not fit its shape and type")
    except CheckpointError as error:
        raw = RawTensor((len(claimed),), dtypes.BYTE, file, claimed.start)
        return variables.unreadable(key, error, shape, details.describe(type_name), raw), claimed
    tensor = RawTensor(shape, dtype, file, claimed.start, swapped=sys.byteorder == "big")
    variable = variables.flat(key, tensor)
    return variable if claimed.stop <= file.size else variables.within_file(variable), claimed
