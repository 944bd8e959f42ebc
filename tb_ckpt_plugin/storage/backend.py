"""What local and remote storage have in common: files, listings, and the calls that give them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from tb_ckpt_plugin.errors import Changed, CheckpointError, Gone
from tb_ckpt_plugin.locks import cached_property

#: Bytes in memory, as a uint8 array.
Buffer = np.ndarray[Any, np.dtype[Any]]
#: A path below some folder.
Parts = tuple[str, ...]


class File(NamedTuple):
    """One version of a file. Reads fail with `Changed` or `Gone` once that version is no more."""

    path: str
    size: int
    modified_ns: int
    #: An etag, or the inode's change time. It tells versions apart when a copy kept the date.
    tag: str = ""
    #: A local file's inode number, mode, link count, owner and group.
    inode: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def __repr__(self) -> str:
        # This goes into cache keys, and some file systems number their inodes anew at each mount.
        return f"File{self[:4]}"


@dataclass
class Folder:
    """A listing. Local files are only examined on request, as most are not checkpoints."""

    path: str
    #: Sorted, and without the subfolders.
    names: list[str]
    subfolders: list[str]
    #: The same for every path that leads to this folder.
    identity: object = None
    #: Gives the regular file for one of `names`.
    look_up: Callable[[str], File | None] = field(
        default=lambda name: None, repr=False, compare=False
    )
    #: Gives the regular files here and at any depth below.
    list_all: Callable[[], Iterable[File]] = field(default=tuple, repr=False, compare=False)
    #: Those of `names` that are links to nothing.
    dangling: Sequence[str] = ()
    #: The subfolders that came in the same listing, by name.
    listed: Mapping[str, Folder] = field(default_factory=dict, repr=False, compare=False)
    #: Whether one quick call shows that no entry has been added, removed or renamed since.
    has_same_names: Callable[[], bool] = field(default=lambda: False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.name = os.path.basename(self.path)
        self._names = frozenset(self.names)
        self._files: dict[str, File | None] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def file(self, name: str) -> File | None:
        """The regular file called `name` here. No name can lead out of the folder."""
        if name not in self._files and name in self._names:
            self._files[name] = self.look_up(name)
        return self._files.get(name)

    def failed_look_ups(self) -> list[str]:
        """The names that were asked for and gave no file, such as dangling links."""
        return [name for name, file in self._files.items() if file is None]

    @cached_property
    def event_files(self) -> list[str]:
        """The names that TensorBoard would read, less the stubs that macOS leaves beside them."""
        return [name for name in self.names if "tfevents" in name and not name.startswith("._")]

    @cached_property
    def all_files(self) -> tuple[File, ...]:
        """For a folder that is one checkpoint. Links to other folders are not followed."""
        return tuple(sorted(self.list_all()))


class Pruning(NamedTuple):
    """Which folders a listing of a whole tree leaves out."""

    skips: Callable[[Parts], bool]
    #: Whether the user asked for that, so that a backend that cannot skip must not list the tree.
    must_skip: bool


class Reader(Protocol):
    #: Reading this many unwanted bytes costs less than another request.
    gap: int

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        """Fill each row of the uint8 matrix `rows` from its offset, or raise."""


class Backend(Protocol):
    """The modules `local` and `remote` each implement this."""

    #: How many listings are worth waiting for at once.
    THREADS: int

    def look_up(self, path: str, /) -> File | None:
        """The regular file at `path` now, if there is one."""

    def list_folder(self, path: str, /, *, fresh: bool) -> Folder:
        """Unless `fresh`, the listing may be seconds old."""

    def list_tree(self, path: str, pruning: Pruning, /, *, fresh: bool) -> Folder | None:
        """The folder with those below it `listed`, if that is cheaper than listing each."""

    def require_current(self, file: File) -> None:
        """Raise `Changed` or `Gone` unless the file still has this version's bytes."""

    def reading(self, file: File) -> AbstractContextManager[Reader]:
        """Leaving the block proves that all the bytes came from this version."""


def outdated(file: File, now: File | None) -> CheckpointError:
    """The error for a file that has been replaced by `now`."""
    if now is None:
        return Gone(f"{file.path} is gone")
    return Changed(f"{file.path} was rewritten after its checkpoint was opened")


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn what the operating system says about `path` into our errors."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise Gone(f"{path} is gone") from None
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror or error}") from error
