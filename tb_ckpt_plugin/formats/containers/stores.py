"""Key-value stores whose values lie in the files below one folder."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange

_SMALL_BYTES = 4096
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class FileTree:
    """The files that were listed below a folder. No path can lead to any other."""

    path: str
    #: By their paths from the folder, with `/` between the parts.
    files: Mapping[str, File]

    @classmethod
    def of(cls, path: str, listed: Iterable[File]) -> FileTree:
        start = len(files.join(path, ""))
        return cls(path, {file.path[start:].replace(os.sep, "/"): file for file in listed})

    def subtrees(self) -> dict[str, FileTree]:
        held: dict[str, dict[str, File]] = defaultdict(dict)
        for path, file in self.files.items():
            folder, _, rest = path.partition("/")
            if rest:
                held[folder][rest] = file
        return {name: FileTree(files.join(self.path, name), held[name]) for name in sorted(held)}

    def require(self, name: str) -> File:
        if name in self.files:
            return self.files[name]
        if name.startswith("/") or ".." in name.split("/"):
            raise Damaged(f"{self.path} refers to {name!a}, which is outside its folder")
        raise Incomplete(f"{files.join(self.path, name)} is missing")


class Value(NamedTuple):
    #: The file, within the tree.
    path: str
    offset: int
    size: int
    #: The bytes themselves, if the store's index holds them.
    inline: bytes | None = None


class StoredValue(NamedTuple):
    """A value whose file is there, and long enough."""

    file: File
    offset: int
    size: int
    inline: bytes | None = None

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, self.offset, self.size if self.inline is None else 0)

    def part(self, start: int, size: int) -> StoredValue:
        if start < 0 or start + size > self.size:
            raise Damaged(f"{self.file.path}: a part of the value at {self.offset:,} is outside it")
        if self.inline is not None:
            return self._replace(size=size, inline=self.inline[start : start + size])
        return self._replace(offset=self.offset + start, size=size)

    def read(self) -> bytes:
        limits.require(self.size, limits.HEADER_BYTES, f"{self.file.path}: the size of a header")
        if self.inline is not None:
            return self.inline
        return ranges.read_bytes(self.file, self.offset, self.size)


@dataclass(frozen=True)
class Store:
    tree: FileTree
    values: Mapping[str, Value]
    #: Why some of the keys are not known.
    problem: CheckpointError | None = None

    @classmethod
    def plain(cls, tree: FileTree) -> Store:
        """Each key is a file's path."""
        return cls(tree, {path: Value(path, 0, file.size) for path, file in tree.files.items()})

    def with_inline(self, endings: tuple[str, ...]) -> Store:
        """Fetch the small values of such keys all at once, if each one costs a request."""
        if not files.is_remote(self.tree.path):
            return self

        def fetched(key: str) -> Value:
            with suppress(CheckpointError):  # The read that needs it will report this.
                return self.values[key]._replace(inline=self.require(key).read())
            return self.values[key]

        keys = [
            key
            for key, value in self.values.items()
            if key.endswith(endings) and value.inline is None and value.size < _SMALL_BYTES
        ]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            held = dict(zip(keys, pool.map(fetched, keys), strict=True))
        return replace(self, values={**self.values, **held}) if held else self

    def require(self, key: str) -> StoredValue:
        value = self.values.get(key)
        if value is None:
            if self.problem:
                raise type(self.problem)(f"{key} cannot be found, as {self.problem}")
            self.tree.require(key)
            raise Incomplete(f"{self.tree.path} lacks {key}")
        file = self.tree.require(value.path)
        if value.inline is None:
            ranges.require_within(file, value.offset, value.size)
        return StoredValue(file, value.offset, value.size, value.inline)
