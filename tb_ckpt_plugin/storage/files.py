"""Files and folders as they were when we looked. A path is local, or an fsspec URL."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import Changed, CheckpointError, Gone

#: Bytes in memory, as a uint8 array.
Buffer = np.ndarray[Any, np.dtype[Any]]

_URL = re.compile(r"([\w+.-]+::)*[A-Za-z][\w+.-]+://")


class File(NamedTuple):
    """One version of a file. Reads fail with `Changed` or `Gone` once the file is another."""

    path: str
    size: int
    modified_ns: int
    #: An etag, or the inode's change time: tells versions apart when a copy kept the date.
    tag: str = ""

    @property
    def name(self) -> str:
        return split(self.path)[1]


@dataclass
class Folder:
    """A listing. Local files are only examined on request, as most are not checkpoints."""

    path: str
    #: Sorted, and without the subfolders.
    names: list[str]
    subfolders: list[str]
    #: The same for every route to one folder.
    identity: object = None
    known: dict[str, File | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._names = frozenset(self.names)

    @property
    def name(self) -> str:
        return split(self.path)[1]

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def file(self, name: str) -> File | None:
        """The regular file called `name` here. No name can lead out of the folder."""
        if name not in self:
            return None
        if name not in self.known:
            self.known[name] = look_up(join(self.path, name))
        return self.known[name]


def is_remote(path: str) -> bool:
    return _URL.match(path) is not None


def normalize(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path).removeprefix("file://")
    if is_remote(text):
        return text if text.endswith("://") else text.rstrip("/")
    return os.path.abspath(os.path.expanduser(text))


def join(folder: str, name: str) -> str:
    return posixpath.join(folder, name) if is_remote(folder) else os.path.join(folder, name)


def split(path: str) -> tuple[str, str]:
    return posixpath.split(path) if is_remote(path) else os.path.split(path)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn what the operating system says about `path` into our errors."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise Gone(f"{path} is gone") from None
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror or error}") from error


def from_status(path: str, status: os.stat_result) -> File:
    return File(path, status.st_size, status.st_mtime_ns, str(status.st_ctime_ns))


def look_up(path: str) -> File | None:
    """The regular file at `path` now, if there is one."""
    if is_remote(path):
        from tb_ckpt_plugin.storage import remote

        return remote.look_up(path)
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return from_status(path, status) if stat.S_ISREG(status.st_mode) else None


def require_same(file: File, now: File | None) -> None:
    if now is None:
        raise Gone(f"{file.path} is gone")
    # A local tag also moves on chmod or a new hard link, which leave the bytes alone.
    compared = 4 if is_remote(file.path) else 3
    if now[:compared] != file[:compared]:
        raise Changed(f"{file.path} was rewritten after its checkpoint was opened")


def require_current(file: File) -> None:
    require_same(file, look_up(file.path))


def seems_current(file: File) -> bool:
    """A quick look, which for a remote file goes by the cached listing. Reads make sure."""
    if not is_remote(file.path):
        return look_up(file.path) == file
    try:
        return list_folder(split(file.path)[0], fresh=False).file(file.name) == file
    except Gone:
        return False


def list_folder(path: str, *, fresh: bool = True) -> Folder:
    """List `path`, following symlinks. Unless `fresh`, a remote listing may be seconds old."""
    if is_remote(path):
        from tb_ckpt_plugin.storage import remote

        return remote.list_folder(path, fresh=fresh)
    names: list[str] = []
    subfolders: list[str] = []
    with explained(path), os.scandir(path) as entries:
        status = os.stat(path)
        for entry in entries:
            # DirEntry.is_dir raises on a symlink to itself.
            is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
            (subfolders if is_folder else names).append(entry.name)
    identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
    return Folder(path, sorted(names), sorted(subfolders), identity)
