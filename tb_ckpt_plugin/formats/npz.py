"""NumPy's .npz: a zip of .npy files, each a short header and then the bytes."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.containers.members import InMember, Member
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.model import boxes, dtypes, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.encodings import DecodedWhole
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import Folder

#: NumPy itself refuses a longer header. Nearly all fit in the shorter read.
_HEADER_BYTES = 10_012
_USUAL_HEADER_BYTES = 256
#: What Python spends on each string beside its bytes.
_OBJECT_BYTES = 41
_NPZ = FileType("npz", rb"PK\x03\x04.{26}[^\0]{1,255}?\.npy", suffixes=("npz",))


class NpzFormat(Format):
    name = "NumPy"
    file_types = (_NPZ,)

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        for file in recognition.files_of_type(folder, _NPZ):
            yield CheckpointFiles(self, file.path, (file,))

    def read(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.containers import archives

        members = archives.members(source.files[0], "a NumPy archive")
        found = []
        with ranges.stream(source.files[0]) as stream:
            for name, member in members.items():
                key = name.removesuffix(".npy")
                found.append(_variable(name if key in members else key, member, stream))
        step = details.counter(details.STEP_NAMES, {}, found)
        epoch = details.counter(details.EPOCH_NAMES, {}, found)
        return Parsed(found, step, epoch, problem=variables.first_damage(found))


def _variable(key: str, member: Member, archive: IO[bytes]) -> Variable:
    shape: Shape = ()
    type_name = "unknown"
    try:
        shape, column_major, stored, start = _header(member, archive)
        type_name = stored.name
        if stored.hasobject:
            raise Unsupported(f"{member.label} holds pickled Python objects, which are not loaded")
        if start + math.prod(shape) * stored.itemsize != member.size:
            raise Damaged(f"{member.label} has a size that does not fit its shape and type")
        if stored.kind in "SU" and stored.itemsize:
            text = _Text(shape, dtypes.STRING, member, start, stored, column_major)
            return Variable(key, key, text, "other", stored_bytes=member.size)
        dtype = variables.native_type(stored, member.label)
        strides = (
            boxes.row_major_strides(shape[::-1], dtype.itemsize)[::-1] if column_major else None
        )
        tensor = member.tensor(shape, dtype, start, strides, swapped=not stored.isnative)
    except (Changed, Gone):
        raise
    except CheckpointError as error:
        raw = None
        with suppress(CheckpointError):
            raw = member.tensor((member.size,), dtypes.BYTE)
        return variables.unreadable(key, error, shape, type_name, raw)
    return variables.flat(key, tensor)


def _header(member: Member, archive: IO[bytes]) -> tuple[Shape, bool, DType, int]:
    """The shape, whether it is column-major, the type, and where the values start."""
    head = member.head(archive, _USUAL_HEADER_BYTES)
    if not head.startswith(np.lib.format.MAGIC_PREFIX):
        fault = Damaged if member.name.endswith(".npy") else Unsupported
        raise fault(f"{member.label} is not a NumPy array")
    stream = io.BytesIO(head if b"\n" in head[12:] else member.head(archive, _HEADER_BYTES))
    try:
        if np.lib.format.read_magic(stream) == (1, 0):
            lengths, column_major, stored = np.lib.format.read_array_header_1_0(stream)
        else:
            lengths, column_major, stored = np.lib.format.read_array_header_2_0(stream)
    except Exception:  # NumPy passes on whatever Python's tokenizer and parser raise.
        raise Damaged(f"{member.label} has a malformed header") from None
    return validation.checked_shape(lengths, member.label), column_major, stored, stream.tell()


@dataclass(frozen=True)
class _Text(InMember, DecodedWhole):
    start: int
    text_type: DType
    column_major: bool

    def decode(self) -> Array:
        count = math.prod(self.shape)
        size = self.member.size + count * _OBJECT_BYTES
        limits.require(size, limits.DECODED_BYTES, f"{self.member.label}: the size of its text")
        data = self.member.read(limits.DECODED_BYTES)
        width = self.text_type.itemsize
        items = (data[at : at + width] for at in range(self.start, len(data), width))
        if self.text_type.kind == "U":
            encoding = "utf-32-be" if self.text_type.str.startswith(">") else "utf-32-le"
            items = (item.decode(encoding, "replace").encode() for item in items)
        values = np.fromiter((item.rstrip(b"\0") for item in items), object, count)
        return values.reshape(self.shape, order="F" if self.column_major else "C")
