"""Files behind an fsspec URL, where every request counts."""

from __future__ import annotations

import bisect
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

import cachetools
import fsspec
import numpy as np

from tb_ckpt_plugin.core import files
from tb_ckpt_plugin.core.dtypes import Array
from tb_ckpt_plugin.core.errors import CheckpointError, Gone, Incomplete, Unsupported
from tb_ckpt_plugin.core.files import File, Folder

_GAP_BYTES = 256 << 10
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

#: For each file, sorted offsets and the bytes found there.
_Fetched = dict[File, tuple[list[int], list[Array]]]
_fetched: ContextVar[_Fetched | None] = ContextVar("fetched", default=None)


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
        with files.explained(url):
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


def list_folder(url: str, *, fresh: bool) -> Folder:
    with _listings_lock:
        if not fresh and (cached := _listings.get(url)):
            return cached
    if url.endswith(("://", ":")):
        raise Gone(f"{url} is not a folder")
    with _connected(url) as (filesystem, path):
        entries = filesystem.ls(path, detail=True)
    known: dict[str, File | None] = {}
    subfolders = []
    for info in entries:
        name = info["name"].rstrip("/").rpartition("/")[2]
        # An object store lists a folder's own marker, and allows keys such as "..".
        if info["name"].strip("/") == path.strip("/") or name in ("", ".", ".."):
            continue
        if info["type"] == "directory":
            subfolders.append(name)
        else:
            known[name] = _as_file(files.join(url, name), info)
    folder = Folder(url, sorted(known), sorted(subfolders), url, known)
    with _listings_lock:
        _listings[url] = folder
    return folder


class _RemoteReader:
    gap = _GAP_BYTES

    def __init__(self, file: File) -> None:
        self._file = file
        self.has_fetched = False

    def fetch(self, spans: Sequence[tuple[int, int]]) -> list[Array]:
        self.has_fetched = True
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        with _connected(self._file.path) as (filesystem, path):
            answers = filesystem.cat_ranges([path] * len(spans), starts, ends)
            for answer, (start, end) in zip(answers, spans, strict=True):
                if isinstance(answer, Exception) or len(answer) != end - start:
                    self.check()
                    if isinstance(answer, Exception):
                        raise answer
                    raise Incomplete(f"{self._file.path} ends before byte {end:,}")
        return [np.frombuffer(answer, np.uint8) for answer in answers]

    def fill(self, offsets: Sequence[int], rows: Array) -> None:
        width = rows.shape[1]
        starts, held = (_fetched.get() or {}).get(self._file, ([], []))
        missing = []
        for row, offset in enumerate(offsets):
            at = bisect.bisect_right(starts, offset) - 1
            if at >= 0 and offset + width <= starts[at] + len(held[at]):
                rows[row] = held[at][offset - starts[at] :][:width]
            else:
                missing.append(row)
        if missing:
            answers = self.fetch([(offsets[row], offsets[row] + width) for row in missing])
            for row, answer in zip(missing, answers, strict=True):
                rows[row] = answer

    def check(self) -> None:
        now = look_up(self._file.path)
        if now != self._file:
            with _listings_lock:
                _listings.pop(files.split(self._file.path)[0], None)
        files.require_same(self._file, now)


@contextmanager
def reading(file: File) -> Iterator[_RemoteReader]:
    reader = _RemoteReader(file)
    yield reader
    if reader.has_fetched:
        reader.check()


@contextmanager
def prefetched(extents: Iterable[tuple[File, int, int]]) -> Iterator[None]:
    """Fetch each (file, offset, size) in merged requests, to serve this thread's reads."""
    merged: dict[File, list[tuple[int, int]]] = defaultdict(list)
    for file, offset, size in sorted(extents):
        spans = merged[file]
        if spans and offset - spans[-1][1] <= _GAP_BYTES:
            spans[-1] = spans[-1][0], max(spans[-1][1], offset + size)
        else:
            spans.append((offset, offset + size))
    fetched: _Fetched = {}
    for file, spans in merged.items():
        try:
            with reading(file) as reader:
                answers = reader.fetch(spans)
        except CheckpointError:
            continue  # The reads themselves will meet it, and blame the right variable.
        fetched[file] = [start for start, _ in spans], answers
    token = _fetched.set(fetched)
    try:
        yield
    finally:
        _fetched.reset(token)
