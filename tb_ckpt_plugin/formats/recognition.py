"""Which format a file is in: by its name where that is enough, else by its first bytes."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import cachetools

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File, Folder

#: How many files' types are cached, so that a rescan opens no file twice.
REMEMBERED_FILES = 50_000
ZIP_MAGIC = b"PK\x03\x04"
_LFS_POINTER = b"version https://git-lfs"
_HEAD_BYTES = 512

#: People save checkpoints of any format under these. `FileType` says how each kind is treated.
_SHARED_SUFFIXES = ("ckpt", "chkpt", "checkpoint", "model", "weights")
_GENERIC_SUFFIXES = ("zip", "dat", "state", "params", "best")
_ORDINARY_SUFFIX = re.compile(r"[a-z][a-z0-9]*")
_MODEL_WORDS = re.compile(
    r"ckpt|checkpoint|model|weights|params|export|snapshot|epoch", re.IGNORECASE
)
_NUMBERED = re.compile(r"[-_]\d+$")
_TEMPORARY = re.compile(
    r"^\.[_#]|^\.?te?mp[-_.]|[-_.]tmp(\.[a-z0-9.]+)?$|\.(tempstate|tmp)[0-9a-f]+$|tfevents"
)


class Declarations:
    """What all the formats declare, merged."""

    def __init__(self, formats: Sequence[Format]) -> None:
        self.formats = formats
        self.types = [kind for known in formats for kind in known.file_types]
        self.by_suffix = {s: kind for kind in reversed(self.types) for s in kind.suffixes}
        self.shared = {*_SHARED_SUFFIXES, *(s for t in self.types for s in t.shared_suffixes)}
        self.generic = {*_GENERIC_SUFFIXES, *(s for t in self.types for s in t.generic_suffixes)}
        #: Every suffix that some format declares.
        self.suffixes = {s for known in formats for s in known.other_suffixes} | {
            s for t in self.types for s in t.suffixes + t.shared_suffixes + t.generic_suffixes
        }
        self.marker_files = {name for known in formats for name in known.marker_files}
        self.weight_folders = {name for known in formats for name in known.weight_folders}
        self.folder_model = _any_of(known.folder_model for known in formats)
        self.ignored_files = _any_of(known.ignored_files for known in formats)
        self.staging_folders = _any_of(known.staging_folders for known in formats)
        self.unfinished_endings = _any_of(known.unfinished_ending for known in formats)


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(dict.fromkeys(filter(None, patterns))) or "(?!)")


_registered: list[Format] = []


def register(formats: Iterable[Format]) -> None:
    """Called as the package is imported. The formats import this module, so it cannot list them."""
    _registered.extend(formats)
    declared.cache_clear()


@cache
def declared() -> Declarations:
    return Declarations(tuple(_registered))


def files_of_type(folder: Folder, kind: FileType) -> Iterator[File]:
    """The files of `folder` that are of one type, or were meant to be."""
    for name, by_name in _candidates(folder):
        file = folder.file(name) if by_name in (None, kind) else None
        if file and (by_name or _type_of(file)) == kind:
            yield file


def has_model_name(name: str) -> bool:
    """Whether a word in the name suggests a model, or an inner suffix does, as in `a.pt.tar`."""
    inner = name.lower().split(".")[1:-1]
    known = (suffix in declared().by_suffix or suffix in declared().shared for suffix in inner)
    return _MODEL_WORDS.search(name) is not None or any(known)


def has_suffix(name: str) -> bool:
    """`model.ckpt-100` and `net-0.25` have none."""
    _, dot, suffix = name.lower().rpartition(".")
    return bool(dot and _ORDINARY_SUFFIX.fullmatch(suffix))


def is_temporary(name: str) -> bool:
    return _TEMPORARY.search(name) is not None


# Every format asks about the same listing in turn, and it may hold 100,000 images.
_latest = threading.local()


def _candidates(folder: Folder) -> list[tuple[str, FileType | None]]:
    """The names that may be checkpoints, each with its type if the name settles it."""
    if getattr(_latest, "names", None) is not folder.names:
        _latest.names, _latest.candidates = folder.names, list(_plausible(folder))
    candidates: list[tuple[str, FileType | None]] = _latest.candidates
    return candidates


def _plausible(folder: Folder) -> Iterator[tuple[str, FileType | None]]:
    rules = declared()
    likely = {name for known in rules.formats for name in known.likely_files(folder)}
    unlikely = {name for known in rules.formats for name in known.unlikely_files(folder)}
    for name in folder.names:
        _, dot, suffix = name.lower().rpartition(".")
        if dot and (suffix in rules.by_suffix or suffix in rules.shared):
            plausible = True
        elif suffix in rules.generic:
            plausible = has_model_name(name) or name in likely
        else:
            is_bare = not has_suffix(name)
            is_named = is_bare and bool(_NUMBERED.search(name) or has_model_name(name))
            plausible = is_named or name in likely
        if plausible and not (
            name in unlikely or is_temporary(name) or rules.ignored_files.fullmatch(name)
        ):
            yield name, rules.by_suffix.get(suffix) if dot else None


#: Remote paths, less their numbers, at which a file has proved to be what its name suggests.
_confirmed = cachetools.LRUCache[str, FileType](REMEMBERED_FILES)
_confirmed_lock = threading.Lock()


def _type_of(file: File) -> FileType | None:
    """In a bucket, one file answers for its series, as each look costs requests."""
    series = re.sub(r"\d+", "0", file.path) if files.is_remote(file.path) else None
    with _confirmed_lock:
        if series and (kind := _confirmed.get(series)):
            return kind
    try:
        kind = _cached_type(file)
    except CheckpointError:  # Errors are not cached: the file may still be growing.
        return _type_by_usual_name(file.name)
    if series and kind and kind == _type_by_usual_name(file.name):
        with _confirmed_lock:
            _confirmed[series] = kind
    return kind


def _type_by_usual_name(name: str) -> FileType | None:
    types = declared().types
    return next((t for t in types if t.usual_name and re.search(t.usual_name, name)), None)


@cachetools.cached(cachetools.LRUCache(REMEMBERED_FILES), lock=threading.Lock())
def _cached_type(file: File) -> FileType | None:
    head = read_head(file)
    # Text under a checkpoint's usual name is another kind of file, such as Python's own .pth.
    is_text = len(head) > 2 and re.fullmatch(rb"[\t\n\r -~]+", head) is not None
    is_other_file = is_text and not head.startswith(_LFS_POINTER)
    return type_by_magic(head) or (None if is_other_file else _type_by_usual_name(file.name))


def read_head(file: File) -> bytes:
    return ranges.read_bytes(file, 0, min(file.size, _HEAD_BYTES))


def type_by_magic(head: bytes) -> FileType | None:
    return next((kind for kind in declared().types if re.match(kind.magic, head, re.DOTALL)), None)


def mismatch(file: File, expected: str) -> CheckpointError:
    """The error for a file that does not start like `expected`, such as "a safetensors file"."""
    head = read_head(file)
    if head.startswith(_LFS_POINTER):
        return Incomplete(f"{file.path} is only a Git LFS pointer; fetch it with `git lfs pull`")
    if file.size < 32:
        return Incomplete(f"{file.path} is cut short: it has only {file.size} bytes")
    if kind := type_by_magic(head):
        return Unsupported(
            f"{file.path} is not {expected}: its content is in the {kind.name} format"
        )
    if re.match(rb"\x80[\x02-\x05][\x95}\](c]", head):
        return Unsupported(f"{file.path} is not {expected}, but a plain pickle")
    if head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        return Unsupported(f"{file.path} is compressed as a whole; decompress it first")
    if head[257:262] == b"ustar":
        return Unsupported(f"{file.path} is not {expected}, but a tar archive; unpack it first")
    return Damaged(f"{file.path} is not {expected}, or its first bytes are damaged")
