"""Files on a disk.

There is no mmap, since a trainer may truncate the file. No handle outlives a read, so that a
trainer can delete or replace its files.
"""

import io
import os
import stat
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cachetools

from tb_ckpt_plugin.errors import Incomplete
from tb_ckpt_plugin.storage import windows
from tb_ckpt_plugin.storage.backend import Buffer, File, Folder, Pruning, explained, outdated

try:
    from tb_ckpt_plugin.storage import _rows
except ImportError:  # It is not built on Windows, or without a compiler.
    _rows = None  # type: ignore[assignment]

THREADS = 32
#: Some file systems keep dates this coarsely, so a second change may not move a folder's date.
_DATE_STEP_SECONDS = 2
#: macOS refuses to read 2 GiB at once.
_LONGEST_READ = 1 << 30

#: For a file whose mode, links or owner changed after it was found: how it was last seen.
_last_seen = cachetools.LRUCache[File, File](10_000)
_last_seen_lock = threading.Lock()


def _as_file(path: str, status: os.stat_result) -> File:
    inode = status.st_ino, status.st_mode, status.st_nlink, status.st_uid, status.st_gid
    return File(path, status.st_size, status.st_mtime_ns, str(status.st_ctime_ns), inode)


def look_up(path: str) -> File | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return _as_file(path, status) if stat.S_ISREG(status.st_mode) else None


def _files_below(folder: str) -> Iterator[File]:
    paths = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)
    return filter(None, map(look_up, paths))


def list_folder(path: str, *, fresh: bool) -> Folder:
    names: list[str] = []
    subfolders: list[str] = []
    dangling: list[str] = []
    has_links = False
    with explained(path), os.scandir(path) as entries:
        status = os.stat(path)
        is_still = time.time() - status.st_mtime > _DATE_STEP_SECONDS
        for entry in entries:
            has_links |= (is_link := entry.is_symlink())
            # DirEntry.is_dir raises on a symlink to itself.
            is_folder = os.path.isdir(entry.path) if is_link else entry.is_dir()
            (subfolders if is_folder else names).append(entry.name)
            if is_link and not is_folder and not os.path.exists(entry.path):
                dangling.append(entry.name)
    identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
    inside = os.path.join(path, "")
    look_up_in, list_all = (lambda name: look_up(inside + name)), partial(_files_below, path)
    folder = Folder(
        path, sorted(names), sorted(subfolders), identity, look_up_in, list_all, sorted(dangling)
    )
    # What a link leads to can change without a trace in the link's folder.
    if is_still and not has_links:
        folder.has_same_names = partial(_is_same, path, _stamp(status))
    return folder


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _is_same(path: str, stamp: tuple[int, ...]) -> bool:
    try:
        return _stamp(os.stat(path)) == stamp
    except OSError:
        return False


def list_tree(path: str, pruning: Pruning, *, fresh: bool) -> None:
    """A disk lists one folder at a time."""


def require_current(file: File) -> None:
    _require_same(file, look_up(file.path))


def _require_same(file: File, now: File | None) -> None:
    if now is None or (now.size, now.modified_ns) != (file.size, file.modified_ns):
        raise outdated(file, now)
    if now.tag == file.tag:
        return
    # A writer can restore the date but not the change time. That also moves on chmod, chown or a
    # new hard link, so a new change time is accepted only along with one of those.
    with _last_seen_lock:
        before = _last_seen.get(file, file)
        is_explained = now.inode[0] == before.inode[0] and now.inode != before.inode
        if now != before and not is_explained:
            raise outdated(file, now)
        _last_seen[file] = now


def _read_by_seeking(descriptor: int, buffers: Sequence[memoryview], offset: int) -> int:
    with io.FileIO(descriptor, closefd=False) as handle:
        handle.seek(offset)
        return handle.readinto(buffers[0]) or 0


class _LocalReader:
    gap = 8 << 10

    def __init__(self, file: File, handle: io.FileIO) -> None:
        self._file = file
        self._handle = handle

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        read_at = getattr(os, "preadv", _read_by_seeking)  # Windows has no preadv.
        descriptor, width = self._handle.fileno(), rows.shape[1]
        flat, filled = rows.reshape(-1).data, 0
        if _rows and len(offsets) > 1:
            filled = _rows.read_rows(descriptor, array("q", offsets), flat)
        done = filled * width
        for offset in offsets[filled:]:
            end, shift = done + width, offset - done
            while done < end:
                into = flat[done:end][:_LONGEST_READ]
                if not (count := read_at(descriptor, (into,), done + shift)):
                    self.check()
                    raise Incomplete(f"{self._file.path} ends before byte {offset + width:,}")
                done += count

    def check(self) -> None:
        _require_same(self._file, _as_file(self._file.path, os.fstat(self._handle.fileno())))


@contextmanager
def reading(file: File) -> Iterator[_LocalReader]:
    with explained(file.path), io.FileIO(file.path, opener=windows.opener) as handle:
        reader = _LocalReader(file, handle)
        yield reader
        reader.check()
