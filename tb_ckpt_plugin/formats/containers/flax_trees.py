"""Flax's encoding of a tree in msgpack, which Orbax and T5X also use for their small leaves."""

import math
import posixpath
import sys
from collections.abc import Iterator
from typing import Any

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.formats.base import FileType
from tb_ckpt_plugin.formats.containers import documents, msgpack
from tb_ckpt_plugin.formats.containers.msgpack import Bytes, Extension
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.model import boxes, pieces, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

#: A map whose first key is text.
FILE_TYPE = FileType(
    "msgpack",
    rb"([\x81-\x8f]|\xde..)([\xa1-\xbf]|\xd9.)\w",
    generic_suffixes=("msgpack",),
    usual_name=r"^flax_model.*\.msgpack$",
)
_ARRAY, _COMPLEX, _SCALAR = 1, 2, 3
#: Marks the map that stands for an array of over 1 GiB, which is cut into flat runs.
_CHUNKED = "__msgpack_chunked_array__"


def leaves(file: File) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each leaf with its path. T5X's description of a zarr array is one leaf."""
    return _leaves((), msgpack.read(file, {_ARRAY, _COMPLEX, _SCALAR}.__contains__))


def _leaves(path: tuple[str, ...], node: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, dict) and _CHUNKED not in node and node.get("driver") != "zarr":
        for name, child in node.items():
            yield from _leaves((*path, name), child)
    elif isinstance(node, list):
        for number, child in enumerate(node):
            yield from _leaves((*path, str(number)), child)
    else:
        yield path, node


def stored_apart(leaf: Any) -> str | None:
    """The name of the zarr array that a leaf stands for, if it does."""
    if isinstance(leaf, str) and leaf.startswith(("PLACEHOLDER://", "AGGREGATED://")):
        return leaf.partition("://")[2]
    if isinstance(leaf, dict) and _CHUNKED not in leaf:
        # T5X names the bucket and path at which it wrote an array. Only the last part still holds.
        path = leaf.get("path") or documents.object_at(leaf, "kvstore").get("path")
        return posixpath.basename(path.rstrip("/")) if isinstance(path, str) else ""
    return None


def is_plain(leaf: Any) -> bool:
    return leaf.code == _COMPLEX if isinstance(leaf, Extension) else not isinstance(leaf, dict)


def plain_value(leaf: Any) -> object:
    match leaf:
        case Extension(_, [float(real), float(imaginary)]):
            return complex(real, imaginary)
        case Bytes(_, size):
            return f"{size:,} bytes"
    return leaf


def variable(file: File, key: str, leaf: Any) -> Variable:
    """The array that a leaf of `file` holds."""
    where = f"{file.path}: {key}"
    try:
        shape, dtype, runs = (_chunked if isinstance(leaf, dict) else _whole)(leaf, where)
    except CheckpointError as error:
        return variables.unreadable(key, error)
    swapped = sys.byteorder == "big"
    flats = (RawTensor((n // dtype.itemsize,), dtype, file, at, None, swapped) for at, n in runs)
    tensor = pieces.join_flat(((flat, 0, flat.size) for flat in flats), shape, dtype, where)
    return Variable(key, key, tensor)


def _whole(leaf: Any, where: str) -> tuple[Shape, DType, list[Bytes]]:
    match leaf:
        case Extension(_, [list(lengths), str(type_name), Bytes() as data]):
            shape = validation.checked_shape(lengths, where)
            dtype = variables.numeric_type(type_name, where)
            if data.size != math.prod(shape) * dtype.itemsize:
                raise Damaged(f"{where} has a size that does not fit its shape and type")
            return shape, dtype, [data]
        case Extension(code, Bytes()) if code not in (_ARRAY, _SCALAR):
            raise Unsupported(f"{where} is of msgpack's extension type {code}, which is not Flax's")
    raise Damaged(f"{where} is a malformed array")


def _chunked(leaf: dict[str, Any], where: str) -> tuple[Shape, DType, list[Bytes]]:
    shape = validation.checked_shape(_numbered(leaf.get("shape"), where), where)
    chunks = [_whole(chunk, where) for chunk in _numbered(leaf.get("chunks"), where)]
    types = {dtype for _, dtype, _ in chunks}
    if len(types) != 1 or sum(math.prod(part) for part, _, _ in chunks) != math.prod(shape):
        raise Damaged(f"{where}: its chunks do not make up the shape {boxes.describe(shape)}")
    return shape, types.pop(), [data for _, _, [data] in chunks if data.size]


def _numbered(items: Any, where: str) -> list[Any]:
    """Flax writes a list as a map from "0", "1" and so on."""
    if not isinstance(items, dict) or list(items) != list(map(str, range(len(items)))):
        raise Damaged(f"{where} is a malformed array")
    return list(items.values())
