"""Lists all the folders below a prefix at once: an object store gives a thousand keys a request."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.storage.backend import File, Parts, Pruning
from tb_ckpt_plugin.storage.connections import Info, as_file, connected, scheme_of, traits_of

#: It sorts after any name, so a listing that starts after it leaves a folder.
_LAST_CHARACTER = "\U0010ffff"


@dataclass
class Tree:
    """An empty one stands for a folder that was left out, or whose contents were withheld."""

    url: str
    files: dict[str, File] = field(default_factory=dict)
    below: dict[str, Tree] = field(default_factory=dict)

    @property
    def is_listed(self) -> bool:
        return bool(self.files or self.below)

    def descendants(self) -> Iterator[Tree]:
        waiting = [self]
        while waiting:
            yield (tree := waiting.pop())
            waiting += tree.below.values()


class _Builder:
    def __init__(self, url: str, pruning: Pruning) -> None:
        self.root, self._pruning = Tree(url), pruning
        self._trees: dict[Parts, Tree] = {(): self.root}

    def add(self, key: str, info: Info) -> Parts | None:
        """Returns the folder around the key that is left out, if there is one."""
        *folders, name = (f"{key.rstrip('/')}/" if info["type"] == "directory" else key).split("/")
        parts = tuple(folders)
        # An object store allows keys such as "..".
        if not {"", ".", ".."}.isdisjoint(parts) or name in (".", ".."):
            return None
        for depth in range(1, 0 if parts in self._trees else len(parts) + 1):
            if (inner := parts[:depth]) not in self._trees:
                above = self._trees[inner[:-1]]
                tree = above.below[inner[-1]] = Tree(posixpath.join(above.url, inner[-1]))
                if depth > limits.SCAN_DEPTH or self._pruning.skips(inner):
                    return inner
                self._trees[inner] = tree
                limits.require(len(self._trees), limits.SCAN_FOLDERS, "the number of folders")
        if name:  # Without one, it is a folder's marker.
            tree = self._trees[parts]
            tree.files[name] = as_file(posixpath.join(tree.url, name), info)
        return None


def can_list(url: str, pruning: Pruning) -> bool:
    """Only S3's listing can be made to jump over a folder."""
    return _is_s3(url) or (traits_of(url).lists_flat and not pruning.must_skip)


def list_tree(url: str, pruning: Pruning) -> Tree:
    builder = _Builder(url, pruning)
    with connected(url) as (filesystem, path):
        if _is_s3(url):
            _add_pages(builder, filesystem, path)
        else:
            top = path.strip("/") + "/"
            for name, info in filesystem.find(path, withdirs=True, detail=True).items():
                if name.lstrip("/").startswith(top):
                    builder.add(name.lstrip("/").removeprefix(top), info)
    return builder.root


def _is_s3(url: str) -> bool:
    return scheme_of(url) in ("s3", "s3a")


def _add_pages(builder: _Builder, filesystem: Any, path: str) -> None:
    bucket, _, prefix = f"{path.strip('/')}/".partition("/")
    request = {"Bucket": bucket, "Prefix": prefix, **filesystem.req_kw}
    position: dict[str, str] = {}
    while True:
        page, skipped = filesystem.call_s3("list_objects_v2", **request, **position), None
        for entry in page.get("Contents", ()):
            info = {**entry, "type": "file", "size": entry["Size"]}
            skipped = builder.add(entry["Key"].removeprefix(prefix), info)
        if not page.get("IsTruncated"):
            return
        jump = {"StartAfter": f"{prefix}{'/'.join(skipped or ())}/{_LAST_CHARACTER}"}
        is_jump = skipped and jump != position
        position = jump if is_jump else {"ContinuationToken": page["NextContinuationToken"]}
