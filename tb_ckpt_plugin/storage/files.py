"""Paths, and the files and folders at them. A path is local, or an fsspec URL."""

import os
import posixpath
import re

from tb_ckpt_plugin.errors import Gone
from tb_ckpt_plugin.storage import local
from tb_ckpt_plugin.storage.backend import Backend
from tb_ckpt_plugin.storage.backend import Buffer as Buffer
from tb_ckpt_plugin.storage.backend import File as File
from tb_ckpt_plugin.storage.backend import Folder as Folder

_URL = re.compile(r"([\w+.-]+::)*[A-Za-z][\w+.-]+://")


def is_remote(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def normalize(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path).removeprefix("file://")
    if is_remote(text):
        return text if text.endswith("://") else text.rstrip("/")
    return os.path.abspath(os.path.expanduser(text))


def join(folder: str, name: str) -> str:
    return posixpath.join(folder, name) if is_remote(folder) else os.path.join(folder, name)


def split(path: str) -> tuple[str, str]:
    return posixpath.split(path) if is_remote(path) else os.path.split(path)


def backend_for(path: str) -> Backend:
    if not is_remote(path):
        return local
    from tb_ckpt_plugin.storage import remote  # It imports fsspec, which is slow.

    return remote


def look_up(path: str) -> File | None:
    """The regular file at `path` now, if there is one."""
    return backend_for(path).look_up(path)


def list_folder(path: str, *, fresh: bool = True) -> Folder:
    """List `path`, following symlinks. Unless `fresh`, a remote listing may be seconds old."""
    return backend_for(path).list_folder(path, fresh=fresh)


def list_subfolder(folder: Folder, name: str) -> Folder:
    return folder.listed.get(name) or list_folder(join(folder.path, name))


def require_current(file: File) -> None:
    """Raise `Changed` or `Gone` unless the file still has this version's bytes."""
    backend_for(file.path).require_current(file)


def seems_current(file: File) -> bool:
    """Like `require_current` but cheaper, as a remote file is checked in the cached listing."""
    if not is_remote(file.path):
        return look_up(file.path) == file
    try:
        return list_folder(split(file.path)[0], fresh=False).file(file.name) == file
    except Gone:
        return False
