"""Files behind an fsspec URL, read with as few requests as possible."""

from __future__ import annotations

import posixpath
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

import cachetools
import fsspec
import numpy as np

from tb_ckpt_plugin.errors import CheckpointError, Gone, Incomplete, Unsupported
from tb_ckpt_plugin.storage.backend import Buffer, File, Folder, explained, outdated

_LISTING_SECONDS = 20
_PACKAGES = {
    "s3": "s3fs",
    "s3a": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
}

_listings: cachetools.TTLCache[str, Folder] = cachetools.TTLCache(
    200_000, _LISTING_SECONDS, getsizeof=lambda folder: min(len(folder.names) + 1, 200_000)
)
_listings_lock = threading.Lock()


@contextmanager
def _connected(url: str) -> Iterator[tuple[Any, str]]:
    scheme = url.partition(":")[0]
    try:
        # fsspec's own cache of listings never expires, and would hide new checkpoints.
        filesystem, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        advice = f"pip install {_PACKAGES[scheme]}" if scheme in _PACKAGES else error
        raise Unsupported(f"reading {scheme}:// needs another package: {advice}") from None
    except ValueError as error:
        raise Unsupported(f"{url}: {error}") from None
    try:
        with explained(url):
            yield filesystem, path
    except CheckpointError:
        raise
    except Exception as error:  # Each backend has exceptions of its own.
        raise CheckpointError(f"{url}: {error or type(error).__name__}") from error


def _as_file(url: str, info: dict[str, Any]) -> File:
    def first(*keys: str) -> Any:
        return next((info[key] for key in keys if info.get(key)), None)

    when = first("LastModified", "mtime", "last_modified", "created")
    # Whole seconds, since S3 is more exact in a listing than for a single file.
    seconds = when.timestamp() if isinstance(when, datetime) else when
    modified = int(seconds) * 10**9 if isinstance(seconds, int | float) else 0
    tag = first("ETag", "generation", "etag", "md5Hash", "blob_id") or seconds or ""
    return File(url, int(info["size"] or 0), modified, str(tag))


def look_up(url: str) -> File | None:
    try:
        with _connected(url) as (filesystem, path):
            info = filesystem.info(path)
    except Gone:
        return None
    return _as_file(url, info) if info["type"] == "file" else None


def _files_below(url: str) -> list[File]:
    """An object store lists a thousand keys in one request, however many folders they are in."""
    with _connected(url) as (filesystem, path):
        entries = filesystem.find(path, detail=True)
    top = path.strip("/") + "/"
    inside = {name.lstrip("/").removeprefix(top): info for name, info in entries.items()}
    return [
        _as_file(posixpath.join(url, name), info)
        for name, info in inside.items()
        if info["type"] == "file" and {"", ".", ".."}.isdisjoint(name.split("/"))
    ]


def list_folder(url: str, *, fresh: bool) -> Folder:
    with _listings_lock:
        if not fresh and (cached := _listings.get(url)):
            return cached
    if url.endswith(("://", ":")):
        raise Gone(f"{url} is not a folder")
    with _connected(url) as (filesystem, path):
        entries = filesystem.ls(path, detail=True)
    known: dict[str, File] = {}
    subfolders = []
    for info in entries:
        name = info["name"].rstrip("/").rpartition("/")[2]
        # An object store lists a folder's own marker, and allows keys such as "..".
        if info["name"].strip("/") == path.strip("/") or name in ("", ".", ".."):
            continue
        if info["type"] == "directory":
            subfolders.append(name)
        else:
            known[name] = _as_file(posixpath.join(url, name), info)
    folder = Folder(
        url, sorted(known), sorted(subfolders), url, known.get, partial(_files_below, url)
    )
    with _listings_lock:
        _listings[url] = folder
    return folder


class _RemoteReader:
    gap = 256 << 10

    def __init__(self, file: File) -> None:
        self._file = file

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        width = rows.shape[1]
        with _connected(self._file.path) as (filesystem, path):
            ends = [offset + width for offset in offsets]
            answers = filesystem.cat_ranges([path] * len(offsets), list(offsets), ends)
            for row, answer, end in zip(rows, answers, ends, strict=True):
                if isinstance(answer, Exception) or len(answer) != width:
                    require_current(self._file)
                    if isinstance(answer, Exception):
                        raise answer
                    raise Incomplete(f"{self._file.path} ends before byte {end:,}")
                row[:] = np.frombuffer(answer, np.uint8)


def require_current(file: File) -> None:
    if (now := look_up(file.path)) != file:
        with _listings_lock:
            _listings.pop(posixpath.dirname(file.path), None)
        raise outdated(file, now)


@contextmanager
def reading(file: File) -> Iterator[_RemoteReader]:
    yield _RemoteReader(file)
    require_current(file)
