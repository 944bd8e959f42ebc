"""Files behind an fsspec URL, read with as few requests as possible."""

from __future__ import annotations

import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

import cachetools
import numpy as np

from tb_ckpt_plugin.errors import CheckpointError, Gone, Incomplete
from tb_ckpt_plugin.storage import parsing, trees
from tb_ckpt_plugin.storage.backend import Buffer, File, Folder, Pruning, Reader, outdated
from tb_ckpt_plugin.storage.connections import Info, as_file, connected, scheme_of, traits_of
from tb_ckpt_plugin.storage.overlap import overlapped

#: Some backends open a connection for each thread.
THREADS = 8
_LISTING_SECONDS = 20

_listings: cachetools.TTLCache[str, Folder] = cachetools.TTLCache(
    200_000, _LISTING_SECONDS, getsizeof=lambda folder: min(len(folder.names) + 1, 200_000)
)
_trees: cachetools.TTLCache[str, Folder] = cachetools.TTLCache(1000, _LISTING_SECONDS)
_listings_lock = threading.Lock()


def look_up(url: str) -> File | None:
    try:
        with connected(url) as (filesystem, path):
            info = filesystem.info(path, **traits_of(url).info)
    except Gone:
        return None
    # A web server calls a folder's index page a file.
    is_page = info.get("mimetype") == "text/html"
    return as_file(url, info) if info["type"] == "file" and not is_page else None


def _files_below(url: str) -> list[File]:
    if _is_web(url):
        folder = list_folder(url, fresh=True)
        inner = (_files_below(posixpath.join(url, name)) for name in folder.subfolders)
        return [*filter(None, map(folder.file, folder.names)), *(f for each in inner for f in each)]
    with connected(url) as (filesystem, path):
        entries = filesystem.find(path, detail=True, **traits_of(url).listing)
    top = path.strip("/") + "/"
    inside = {name.lstrip("/").removeprefix(top): info for name, info in entries.items()}
    return [
        as_file(posixpath.join(url, name), info)
        for name, info in inside.items()
        if info["type"] == "file" and {"", ".", ".."}.isdisjoint(name.split("/"))
    ]


def _is_web(url: str) -> bool:
    return scheme_of(url) in ("http", "https")


def _name_in(url: str, path: str, info: Info) -> str:
    """The name of an entry of the folder at `url`, or nothing if the entry is no child of it."""
    above, _, name = info["name"].rstrip("/").rpartition("/")
    if _is_web(url):
        # An index page also links to other places, and to itself in other orders.
        if above.removesuffix("/.") != path.rstrip("/") or re.search("[?#]", name):
            return ""
        name = name if re.search("[?#%/]", unquote(name)) else unquote(name)
    # An object store lists a folder's own marker, and allows keys such as "..".
    return "" if info["name"].strip("/") == path.strip("/") or name in (".", "..") else name


def list_folder(url: str, *, fresh: bool) -> Folder:
    with _listings_lock:
        if not fresh and (cached := _listings.get(url)):
            return cached
    if url.endswith(("://", ":")):
        raise Gone(f"{url} is not a folder")
    with connected(url) as (filesystem, path):
        entries = filesystem.ls(path, detail=True, **traits_of(url).listing)
    known: dict[str, File | None] = {}
    subfolders = set()
    for info in entries:
        if (name := _name_in(url, path, info)) and info["type"] == "directory":
            subfolders.add(name)
        elif name:
            known[name] = None if info["size"] is None else as_file(posixpath.join(url, name), info)

    def look_up_in(name: str) -> File | None:
        """An index page gives no sizes, so its files are asked about one by one."""
        with suppress(CheckpointError):
            return known[name] or look_up(posixpath.join(url, name))
        return None

    names = sorted(known.keys() - subfolders if _is_web(url) else known)
    folder = Folder(url, names, sorted(subfolders), url, look_up_in, partial(_files_below, url))
    with _listings_lock:
        _listings[url] = folder
    return folder


def list_tree(url: str, pruning: Pruning, *, fresh: bool) -> Folder | None:
    if not trees.can_list(url, pruning):
        return None
    with _listings_lock:
        if not fresh and (cached := _trees.get(url)):
            return cached
    listed = [tree for tree in trees.list_tree(url, pruning).descendants() if tree.is_listed]
    folders: dict[str, Folder] = {}
    for tree in reversed(listed):
        inner = {name: folders[t.url] for name, t in tree.below.items() if t.is_listed}
        names = sorted(tree.files), sorted(tree.below)
        folders[tree.url] = Folder(
            tree.url, *names, tree.url, tree.files.get, partial(_files_in, tree), listed=inner
        )
    with _listings_lock:
        _listings.update(folders)
        if url in folders:
            _trees[url] = folders[url]
    return folders.get(url)


def _files_in(tree: trees.Tree) -> list[File]:
    if all(each.is_listed for each in tree.descendants()):
        return [file for each in tree.descendants() for file in each.files.values()]
    return _files_below(tree.url)


class _RemoteReader:
    gap = 256 << 10

    def __init__(self, file: File) -> None:
        self._file = file

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        width = rows.shape[1]
        with connected(self._file.path) as (filesystem, path):
            try:
                answers = self._fetch(filesystem, path, offsets, width)
                for row, answer, start in zip(rows, answers, offsets, strict=True):
                    if isinstance(answer, Exception):
                        raise answer
                    # A simple web server ignores the range, and sends the whole file.
                    data = answer[start : start + width] if len(answer) > width else answer
                    if len(data) != width or len(answer) not in (width, self._file.size):
                        raise Incomplete(f"{self._file.path} ends before byte {start + width:,}")
                    row[:] = np.frombuffer(data, np.uint8)
            except Exception:
                require_current(self._file)
                raise

    def _fetch(self, filesystem: Any, path: str, offsets: Sequence[int], width: int) -> Any:
        if not traits_of(self._file.path).reads_ahead:
            ends = [offset + width for offset in offsets]
            return filesystem.cat_ranges([path] * len(offsets), list(offsets), ends)
        read = partial(filesystem.cat_file, path, cache_type="none", size=self._file.size)
        return overlapped(lambda offset: read(offset, offset + width), offsets, THREADS)


def require_current(file: File) -> None:
    if (now := look_up(file.path)) != file:
        with _listings_lock:
            _listings.pop(posixpath.dirname(file.path), None)
            _trees.clear()
        raise outdated(file, now)


@contextmanager
def reading(file: File) -> Iterator[Reader]:
    if session := parsing.current.get():
        yield session.reader(file, _RemoteReader(file))
    else:
        yield _RemoteReader(file)
        require_current(file)
