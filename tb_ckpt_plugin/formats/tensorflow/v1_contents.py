"""The variables of a V1 checkpoint. Each shard describes only the parts that it holds."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Unsupported
from tb_ckpt_plugin.formats.conventions import shards, variables
from tb_ckpt_plugin.formats.tensorflow import messages, naming, slices, steps, types, v1_records
from tb_ckpt_plugin.formats.tensorflow.v1_records import Records, Values
from tb_ckpt_plugin.model import dtypes, names, pieces, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import DecodedWhole, RawTensor
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.source import Parsed
from tb_ckpt_plugin.model.tensor import Unreadable
from tb_ckpt_plugin.model.variable import Variable, default_role
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange

_READER_VERSION = 1
#: Type -> its field, and the type of the numbers in that field. Smaller integers share `ints`.
_FIELDS = {
    "float32": ("floats", "float32"),
    "float64": ("doubles", "float64"),
    "complex64": ("complex_floats", "float32"),
    "complex128": ("complex_doubles", "float64"),
    "float16": ("halves", "uint16"),
    "bfloat16": ("halves", "uint16"),
    "bool": ("bools", "bool"),
    "int64": ("longs", "int64"),
    "uint32": ("unsigned_ints", "uint32"),
    "uint64": ("unsigned_longs", "uint64"),
    "object": ("strings", "object"),
}
#: Type -> the number of its field, for the types that protobuf packs as raw values.
_PLAIN = {"float32": 5, "float64": 6, "complex64": 9, "bool": 11, "complex128": 12}
#: The memory that a decoded value takes in protobuf's list, and a string in Python.
_VALUE_BYTES, _STRING_BYTES = 8, 57


def read(tables: Sequence[File], meta: File | None) -> Parsed:
    declared: dict[bytes, Variable] = {}
    parts: dict[bytes, list[Piece]] = {}
    problems: list[CheckpointError | None] = [shards.first_missing(tables, 0)]
    for table in tables:
        try:
            problems.append(_add(declared, parts, table))
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            if len(tables) == 1:
                raise
            problems.append(error.with_traceback(None))
    problem = next(filter(None, problems), None)
    if problem and not declared:
        raise problem
    found = declared | {
        key: _joined(declared[key], own, tables[0].path, problem) for key, own in parts.items()
    }
    return Parsed(
        naming.named(list(found.values()), meta),
        steps.stored_step(found, found.__getitem__),
        steps.stored_epoch(found, found.__getitem__),
        {"shards": str(len(tables))} if len(tables) > 1 else {},
        problem or variables.first_damage(found.values()),
    )


def _joined(
    variable: Variable, parts: list[Piece], path: str, problem: CheckpointError | None
) -> Variable:
    try:
        tensor = pieces.join(variable.shape, variable.dtype, parts, f"{path}: {variable.key}")
    except Damaged as error:
        tensor = Unreadable(variable.shape, variable.dtype, problem or error)
    size = tensor.bytes_to_read() if variable.dtype is dtypes.STRING else None
    return replace(variable, tensor=tensor, stored_bytes=size)


def _add(
    found: dict[bytes, Variable], parts: dict[bytes, list[Piece]], table: File
) -> Damaged | None:
    """Add the table's variables to `found`, without values, and their pieces to `parts`.

    A damaged variable has no entry in `parts`. Returns any damage that is not one variable's.
    """
    records = v1_records.read(table)
    header = messages.parse("V1Header", records.header, table.path).meta
    if header.version.min_consumer > _READER_VERSION:
        raise Unsupported(f"{table.path} is in a newer version of TensorFlow's format")
    count = len(found) + len(header.tensors)
    limits.require(count, limits.VARIABLES, f"{table.path}: the number of variables")
    for tensor in header.tensors:
        key = names.text_of(tensor.name)
        where = f"{table.path}: {key}"
        shape: Shape = ()
        try:
            shape = validation.checked_shape((axis.size for axis in tensor.shape.dim), where)
            dtype = types.dtype_of(tensor.dtype)
        except CheckpointError as error:
            cause = type(error)(str(error) if where in str(error) else f"{where}: {error}")
            found[tensor.name] = variables.unreadable(
                key, cause, shape, types.type_name(tensor.dtype)
            )
            parts.pop(tensor.name, None)
            continue
        if tensor.name not in found:
            pending = Unreadable(shape, dtype, Damaged(f"{where} has no values"))
            found[tensor.name] = Variable(key, key, pending, default_role(dtype, shape))
            parts[tensor.name] = []
        variable = found[tensor.name]
        try:
            if (variable.shape, variable.dtype) != (shape, dtype):
                raise Damaged(f"{where} has parts of different shapes or types")
            own = [_piece(tensor, part, variable, records, where) for part in tensor.slices]
            parts.get(tensor.name, []).extend(own)
        except Damaged as error:
            lost = Unreadable(variable.shape, variable.dtype, error)
            found[tensor.name] = replace(variable, tensor=lost)
            parts.pop(tensor.name, None)
    if records.values and len(parts) == len(found):
        return records.damage or Damaged(f"{table.path} holds values that its header does not list")
    return records.damage


def _piece(tensor: Any, part: Any, variable: Variable, records: Records, where: str) -> Piece:
    spans = slices.extents(part)
    values = records.values.pop(slices.slice_key(tensor.name, spans), None)
    if values is None or len(spans) != len(variable.shape):
        raise Damaged(f"{where} is listed, but its values are not in the file")
    origin, shape = slices.origin_and_shape(spans, variable.shape)
    count, dtype, file = math.prod(shape), variable.dtype, values.block.file
    if values.packed and values.packed[0] == _PLAIN.get(dtype.name):
        if len(values.packed[1]) == count * dtype.itemsize:
            swapped = sys.byteorder == "big"
            offset = values.packed[1].start
            return Piece(origin, RawTensor(shape, dtype, file, offset, None, swapped, values.block))
    # Every value takes a byte at least, and an empty tensor is never decoded to be checked.
    elif count <= len(values.message) and (count or not values.packed or not values.packed[1]):
        return Piece(origin, _ProtobufValues(shape, dtype, values))
    raise Damaged(f"{where} has a size that does not fit its shape and type")


@dataclass(frozen=True)
class _ProtobufValues(DecodedWhole):
    """Integers, half floats and strings, whose values vary in length."""

    values: Values
    has_checksum = True

    @property
    def byte_range(self) -> ByteRange:
        message, _, block = self.values
        return ByteRange(block.file, message.start, len(message))

    def decode(self) -> Array:
        message, _, block = self.values
        path, count = block.file.path, math.prod(self.shape)
        each = _STRING_BYTES if self.dtype == dtypes.STRING else _VALUE_BYTES
        limits.require(
            len(message) + count * each, limits.DECODED_BYTES, f"{path}: a tensor's size"
        )
        block.verify()
        field, stored = _FIELDS.get(self.dtype.name, ("ints", "int32"))
        data = ranges.read_bytes(block.file, message.start, len(message))
        listed = getattr(messages.parse("V1Values", data, path), field)
        if len(listed) != count * (2 if self.dtype.kind == "c" else 1):
            raise Damaged(f"{path}: the values at byte {message.start:,} do not fit their shape")
        if field in ("ints", "halves"):
            values = np.fromiter(listed, np.int32, len(listed)).astype(stored)
        else:
            values = np.fromiter(listed, stored, len(listed))
        decoded = (
            values.astype(self.dtype) if field in ("ints", "strings") else values.view(self.dtype)
        )
        return decoded.reshape(self.shape)
