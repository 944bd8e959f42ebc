"""OCDBT, TensorStore's key-value store: a manifest, and a B+tree whose nodes are checksummed.

Numbers are varints, and lists are stored by column: every entry's first field, then every second.
"""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.containers.decompression import Frame
from tb_ckpt_plugin.formats.containers.stores import FileTree, Store, Value
from tb_ckpt_plugin.storage import checksums, ranges
from tb_ckpt_plugin.storage.files import File

MANIFEST = "manifest.ocdbt"
_MANIFEST_MAGIC = b"\x0c\xdb\x3a\x2a"
_NODE_MAGIC = b"\x0c\xdb\x20\xde"
#: The magic, the total length, the version and the compression.
_HEADER_BYTES = 14
_CHECKSUM_BYTES = 4
_ID_BYTES = 16
_LONGEST_VARINT = 10
_NO_ROOT = (1 << 64) - 1


def read(tree: FileTree) -> Store:
    """The newest version of the store whose manifest lies at the top of `tree`."""
    manifest = tree.require(MANIFEST)
    body = _Body(_unwrap(manifest, 0, manifest.size, _MANIFEST_MAGIC), manifest.path)
    body.take(_ID_BYTES)
    if body.number():
        raise Unsupported(f"{manifest.path} refers to numbered manifests, which cannot be read")
    body.numbers(2)  # The sizes up to which values are inline, and nodes are not split.
    body.take(1)
    if body.number():
        body.take(4)  # The level of compression.
    reader = _TreeReader(tree)
    paths = reader.paths(body, b"")
    versions = body.number()
    body.numbers(versions)
    heights = body.take(versions)
    places = body.places(versions, paths)
    if places and places[-1].offset != _NO_ROOT:
        reader.visit(places[-1], heights[-1], b"")
    return Store(tree, reader.values, reader.problem)


class _Path(NamedTuple):
    #: The paths in the node that this leads to are relative to `base`.
    base: bytes
    whole: str


class _Place(NamedTuple):
    path: _Path
    offset: int
    size: int


class _Body:
    """The decompressed bytes of a manifest or node, read from front to back."""

    def __init__(self, data: bytes, where: str) -> None:
        self.where = where
        self._data, self._at = data, 0

    def malformed(self) -> Damaged:
        return Damaged(f"{self.where} holds a malformed OCDBT index")

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise self.malformed()
        self._at += size
        return self._data[self._at - size : self._at]

    def number(self) -> int:
        return self.numbers(1)[0]

    def numbers(self, count: int) -> list[int]:
        if count <= 0:
            return []
        limits.require(count, limits.CHUNKS, f"{self.where}: the number of keys")
        ahead = np.frombuffer(self._data, np.uint8)[self._at : self._at + count * _LONGEST_VARINT]
        if len(ahead) >= count and ahead[:count].max() < 0x80:
            return list(self.take(count))
        ends = np.flatnonzero(ahead < 0x80)[:count] + 1
        sizes = np.diff(ends, prepend=0)
        if len(ends) < count or sizes.max() > _LONGEST_VARINT:
            raise self.malformed()
        values = np.zeros(count, np.uint64)
        for place in range(int(sizes.max())):
            digits = np.where(sizes > place, ahead.take(ends - sizes + place, mode="clip"), 0)
            values |= (digits & 0x7F).astype(np.uint64) << np.uint64(7 * place)
        self._at += int(ends[-1])
        numbers: list[int] = values.tolist()
        return numbers

    def strings(
        self, count: int, charge: Callable[[int], None], *, with_column: bool
    ) -> tuple[list[bytes], list[int]]:
        """Strings that each share a start with the one before, and the column stored among them."""
        shared = [0, *self.numbers(count - 1)][:count]
        sizes = self.numbers(count)
        column = self.numbers(count if with_column else 0)
        suffixes = self.take(sum(sizes))
        charge(sum(shared) + len(suffixes))
        strings, last, at = [], b"", 0
        for kept, size in zip(shared, sizes, strict=True):
            if kept > len(last):
                raise self.malformed()
            last = last[:kept] + suffixes[at : at + size]
            strings.append(last)
            at += size
        return strings, column

    def paths_of(self, count: int, paths: list[_Path]) -> list[_Path]:
        numbers = self.numbers(count)
        if numbers and max(numbers) >= len(paths):
            raise self.malformed()
        return [paths[number] for number in numbers]

    def places(self, count: int, paths: list[_Path]) -> list[_Place]:
        columns = self.paths_of(count, paths), self.numbers(count), self.numbers(count)
        return list(map(_Place, *columns))


def _unwrap(file: File, offset: int, size: int, magic: bytes) -> bytes:
    limits.require(size, limits.HEADER_BYTES, f"{file.path}: the size of an index node")
    data = ranges.read_bytes(file, offset, size)
    if not magic.startswith(data[:4]):
        raise Damaged(f"{file.path} has no OCDBT index at byte {offset:,}")
    if size < _HEADER_BYTES + _CHECKSUM_BYTES or size < int.from_bytes(data[4:12], "little"):
        raise Incomplete(f"{file.path} is cut short: its index has only {size:,} bytes")
    covered, stored = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    if checksums.crc32c(covered) != int.from_bytes(stored, "little"):
        raise Damaged(f"{file.path}: the index at byte {offset:,} does not match its checksum")
    version, compression, body = data[12], data[13], covered[_HEADER_BYTES:]
    if version or compression > 1:
        raise Unsupported(f"{file.path} is in a newer version of OCDBT than can be read")
    if not compression:
        return body
    return Frame(file, offset, len(body), "zstd", inline=body).read(limits.HEADER_BYTES)


@dataclass
class _TreeReader:
    tree: FileTree
    values: dict[str, Value] = field(default_factory=dict)
    #: The error of the first unreadable node. The keys below the other nodes are still listed.
    problem: CheckpointError | None = None
    _visited: set[tuple[str, int]] = field(default_factory=set)
    _name_bytes: int = 0
    _node_bytes: int = 0

    def _charge(self, size: int) -> None:
        self._name_bytes += size
        limits.require(self._name_bytes, limits.NAME_BYTES, f"{self.tree.path}: the size of keys")

    def paths(self, body: _Body, base: bytes) -> list[_Path]:
        paths, base_sizes = body.strings(body.number(), self._charge, with_column=True)
        self._charge(2 * len(base) * len(paths))
        return [
            _Path(base + path[:size], posixpath.normpath((base + path).decode(errors="replace")))
            for path, size in zip(paths, base_sizes, strict=True)
        ]

    def visit(self, place: _Place, height: int, prefix: bytes) -> None:
        try:
            file = self.tree.require(place.path.whole)
            if (file.path, place.offset) in self._visited:
                raise Damaged(f"{file.path}: the index node at {place.offset:,} has two parents")
            self._visited.add((file.path, place.offset))
            data = _unwrap(file, place.offset, place.size, _NODE_MAGIC)
            self._node_bytes += len(data)
            limits.require(self._node_bytes, limits.INDEX_BYTES, f"{file.path}: the index's size")
            self._read_node(_Body(data, file.path), file, place, height, prefix)
        except Damaged as error:
            self.problem = self.problem or error.with_traceback(None)

    def _read_node(
        self, body: _Body, file: File, place: _Place, height: int, prefix: bytes
    ) -> None:
        if body.take(1)[0] != height:
            raise body.malformed()
        paths = self.paths(body, place.path.base)
        count = body.number()
        keys, prefix_sizes = body.strings(count, self._charge, with_column=height > 0)
        self._charge(len(prefix) * count)
        if height:
            children = body.places(count, paths)
            for key, size, child in zip(keys, prefix_sizes, children, strict=True):
                self.visit(child, height - 1, prefix + key[:size])
            return
        limits.require(len(self.values) + count, limits.CHUNKS, f"{file.path}: the number of keys")
        sizes, in_file = body.numbers(count), body.take(count)
        if in_file.strip(b"\0\1"):
            raise body.malformed()
        outside = in_file.count(1)
        places = zip(body.paths_of(outside, paths), body.numbers(outside), strict=True)
        names = [(prefix + key).decode(errors="backslashreplace") for key in keys]
        for name, size, (path, offset) in zip(
            itertools.compress(names, in_file),
            itertools.compress(sizes, in_file),
            places,
            strict=True,
        ):
            self.values[name] = Value(path.whole, offset, size)
        for name, size, is_in_file in zip(names, sizes, in_file, strict=True):
            if not is_in_file:
                self.values[name] = Value(place.path.whole, place.offset, size, body.take(size))
