"""NumPy arrays and scalars, whose bytes lie in the pickle itself."""

import hashlib
import math
import re
from dataclasses import dataclass, field

import numpy as np

from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats.pytorch.records import Instance
from tb_ckpt_plugin.model import boxes, validation
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import StoredTensor
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange


@dataclass(frozen=True)
class Embedded(StoredTensor):
    """An array that was read along with the pickle."""

    file: File
    digest: str
    values: Array = field(repr=False, compare=False)

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, 0, 0)

    def fill(self, box: Box, out: Array) -> None:
        self.require_current()
        out[...] = self.values[boxes.as_slices(box)]


def is_array(made: Instance) -> bool:
    """Whether it is an array of numbers. One of objects is only another container."""
    return _array_parts(made) is not None


def _array_parts(made: Instance) -> tuple[tuple[object, ...], DType, bool, object] | None:
    if not made.module.startswith("numpy"):
        return None
    match made.kind, made.state, made.args:
        case "_reconstruct", (_, tuple(lengths), stored, column_major, data), _:
            dtype = _dtype(stored)
        case "_frombuffer", _, (data, stored, tuple(lengths), "C" | "F" as order):
            dtype, column_major = _dtype(stored), order == "F"
        case _:
            return None
    return None if dtype is None else (lengths, dtype, bool(column_major), data)


def array(made: Instance, file: File, where: str) -> Embedded:
    parts = _array_parts(made)
    if parts is None:
        raise Unsupported(f"{where} is not an array of numbers")
    lengths, dtype, column_major, stored = parts
    shape = validation.checked_shape(lengths, where)
    data = _bytes(stored, math.prod(shape) * dtype.itemsize)
    if data is None:
        raise Damaged(f"{where} has a size that does not fit its shape and type")
    values = np.frombuffer(data, dtype).reshape(shape, order="F" if column_major else "C")
    digest = f"{dtype.str}{column_major}{hashlib.sha256(data).hexdigest()}"
    return Embedded(shape, np.dtype(dtype.name), file, digest, values)


def number(value: float, file: File) -> Embedded:
    values = np.array(value, np.float64 if isinstance(value, float) else np.int64)
    return Embedded((), values.dtype, file, repr(value), values)


def scalar(made: Instance) -> object:
    """The Python number that a NumPy scalar stands for, or None."""
    if made.kind == "scalar" and made.module.startswith("numpy") and len(made.args) == 2:
        dtype = _dtype(made.args[0])
        if dtype is not None and (data := _bytes(made.args[1], dtype.itemsize)):
            return np.frombuffer(data, dtype)[0].item()
    return None


def _dtype(stored: object) -> DType | None:
    match stored:
        case Instance(args=(str(code), *_), state=(_, "<" | ">" | "|" as order, *_)):
            if re.fullmatch(r"b1|[iu][1248]|f[248]|c8|c16", code):
                return np.dtype(f"{order}{code}")
    return None


def _bytes(stored: object, size: int) -> bytes | None:
    """Protocol 2 has no bytes, and spells them as a call to encode some Latin-1 text."""
    if isinstance(stored, Instance) and stored.kind in ("encode", "bytes"):
        stored = stored.args[0] if stored.args else b""
    if not isinstance(stored, str | bytes) or len(stored) != size:
        return None
    try:
        return stored.encode("latin-1") if isinstance(stored, str) else stored
    except UnicodeError:
        return None
