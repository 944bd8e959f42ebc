"""What a zarr array's `.zarray` (version 2) or `zarr.json` (version 3) says about it."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.decompression import Codec
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.model import boxes, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import DType

_CODECS: dict[str, Codec] = {"zstd": "zstd", "gzip": "gzip", "zlib": "zlib"}
_NUMPY_CODE = re.compile(r"[<>|](b1|[iu][1248]|f[248]|c8|c16)")


class Encoding(NamedTuple):
    """How one chunk's values become bytes. A chunk at an edge is stored at full size too."""

    shape: Shape
    dtype: DType
    strides: Shape
    swapped: bool
    codec: Codec | None


class Sharding(NamedTuple):
    """Each stored value is a shard: several chunks, and an index of where they lie."""

    #: How many chunks it has along each axis.
    counts: Shape
    index_is_first: bool
    index_has_checksum: bool


class Metadata(NamedTuple):
    shape: Shape
    #: The part of the array that one stored value holds.
    cell: Shape
    encoding: Encoding
    sharding: Sharding | None
    #: What the keys of the values start with, and what stands between their numbers.
    key_start: tuple[str, ...]
    separator: str
    #: What an absent chunk stands for, if it stands for anything.
    fill: complex | None

    def key(self, position: Sequence[int]) -> str:
        return self.separator.join((*self.key_start, *map(str, position))) or "0"


def parse(data: bytes, where: str) -> Metadata:
    match document := documents.parse_object(data, where):
        case {"zarr_format": 2, "shape": list(shape), "chunks": list(cell), "dtype": type_name}:
            found = _version_2(document, *_shapes(shape, cell, where), type_name, where)
        case {
            "zarr_format": 3,
            "shape": list(shape),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(cell)}},
            "data_type": type_name,
        }:
            found = _version_3(document, *_shapes(shape, cell, where), type_name, where)
        case _:
            raise Damaged(f"{where} does not describe a zarr array")
    if found.separator not in (".", "/"):
        raise Damaged(f"{where} has an impossible separator")
    return found


def _shapes(whole: Sequence[object], part: Sequence[object], where: str) -> tuple[Shape, Shape]:
    shape, cell = validation.checked_shape(whole, where), validation.checked_shape(part, where)
    if len(cell) != len(shape) or 0 in cell:
        raise Damaged(f"{where} has an impossible shape of chunks")
    return shape, cell


def _unsupported(where: str, what: str, value: object) -> Unsupported:
    return Unsupported(f"{where} has the {what} {details.describe(value)}, which cannot be read")


def _codec(name: object, where: str) -> Codec:
    if not isinstance(name, str) or name not in _CODECS:
        raise _unsupported(where, "codec", name)
    return _CODECS[name]


def _fill(value: object) -> complex | None:
    match value:
        case bool() | float() | "NaN" | "Infinity" | "-Infinity":
            return float(value)
        case int() if abs(value) < 1 << 63:
            return value
        case [0, 0]:
            return 0
    return None


def _version_2(
    document: dict[str, Any], shape: Shape, cell: Shape, type_name: object, where: str
) -> Metadata:
    swapped = False
    if isinstance(type_name, str) and _NUMPY_CODE.fullmatch(type_name):
        type_name, swapped = np.dtype(type_name).name, not np.dtype(type_name).isnative
    dtype = variables.numeric_type(type_name, where)
    if document.get("filters"):
        raise Unsupported(f"{where} has filters, which cannot be read")
    order, compressor = document.get("order"), document.get("compressor")
    if order not in ("C", "F"):
        raise Damaged(f"{where} has an impossible order")
    turn = slice(None, None, 1 if order == "C" else -1)
    strides = boxes.row_major_strides(cell[turn], dtype.itemsize)[turn]
    codec = None if compressor is None else _codec(documents.object_at(compressor).get("id"), where)
    encoding = Encoding(cell, dtype, strides, swapped, codec)
    separator = document.get("dimension_separator", ".")
    return Metadata(shape, cell, encoding, None, (), separator, _fill(document.get("fill_value")))


def _version_3(
    document: dict[str, Any], shape: Shape, cell: Shape, type_name: object, where: str
) -> Metadata:
    dtype = variables.numeric_type(type_name, where)
    codecs, chunk, sharding = _steps(document.get("codecs"), where), cell, None
    match codecs:
        case [("sharding_indexed", {"chunk_shape": list(inner)} as options)]:
            chunk = _shapes(cell, inner, where)[1]
            if any(outer % size for outer, size in zip(cell, chunk, strict=True)):
                raise Damaged(f"{where} has chunks that do not divide its shards")
            sharding = _sharding(tuple(map(int.__floordiv__, cell, chunk)), options, where)
            codecs = _steps(options.get("codecs"), where)
    match codecs:
        case [("bytes", options), *rest] if len(rest) < 2:
            swapped = options.get("endian", sys.byteorder) != sys.byteorder
            codec = _codec(rest[0][0], where) if rest else None
        case _:
            raise _unsupported(where, "codecs", [name for name, _ in codecs])
    strides = boxes.row_major_strides(chunk, dtype.itemsize)
    encoding = Encoding(chunk, dtype, strides, swapped, codec)
    keys = documents.object_at(document, "chunk_key_encoding")
    start, usual = ((), ".") if keys.get("name") == "v2" else (("c",), "/")
    separator = documents.object_at(keys, "configuration").get("separator", usual)
    fill = _fill(document.get("fill_value"))
    return Metadata(shape, cell, encoding, sharding, start, separator, fill)


def _steps(codecs: object, where: str) -> list[tuple[object, dict[str, Any]]]:
    if not isinstance(codecs, list):
        raise Damaged(f"{where} lists no codecs")
    return [
        (documents.object_at(codec).get("name"), documents.object_at(codec, "configuration"))
        for codec in codecs
    ]


def _sharding(counts: Shape, options: dict[str, Any], where: str) -> Sharding:
    match steps := _steps(options.get("index_codecs"), where):
        case [("bytes", {"endian": "little"})] | [("bytes", {"endian": "little"}), ("crc32c", _)]:
            return Sharding(counts, options.get("index_location") == "start", len(steps) == 2)
    raise _unsupported(where, "index codecs", [name for name, _ in steps])
