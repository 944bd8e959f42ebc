"""Which format a file is in: by its name where that is enough, else by its first bytes."""

import re
import threading
from collections.abc import Iterator
from typing import Literal

import cachetools

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File, Folder

Kind = Literal[
    "pytorch", "safetensors", "hdf5", "keras", "npz", "tensorflow", "gguf", "msgpack", "unknown"
]

#: Verdicts to remember, which spares a rescan from opening any file twice.
REMEMBERED_FILES = 50_000
ZIP_MAGIC = b"PK\x03\x04"
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_LFS_POINTER = b"version https://git-lfs"
_HEAD_BYTES = 512

_BY_SUFFIX: dict[str, Kind] = {
    "pt": "pytorch",
    "safetensors": "safetensors",
    "keras": "keras",
    "npz": "npz",
    "gguf": "gguf",
}
_AMBIGUOUS_SUFFIXES = {
    *("ckpt", "pth", "bin", "th", "chkpt", "checkpoint", "model", "weights"),
    *("h5", "hdf5"),
}
#: These mostly hold other things, so the rest of the name has to speak for a model.
_GENERAL_SUFFIXES = {"tar", "pkl", "zip", "dat", "msgpack", "state", "params", "best", "hdf"}
_ORDINARY_SUFFIX = re.compile(r"[a-z][a-z0-9]*|data-\d{5}-of-\d{5}")
_MODEL_WORDS = re.compile(
    r"ckpt|checkpoint|model|weights|params|export|snapshot|epoch|\.pth?\.", re.IGNORECASE
)
_NUMBERED = re.compile(r"[-_]\d+$")
_TORCH_NAME = re.compile(r"\.(ckpt|pth|pth?\.tar)$|(^|_)model([-.][\w.-]+)?\.bin$")
_TEMPORARY = re.compile(
    r"^\.[_#]|^\.?te?mp[-_.]|[-_.]tmp(\.[a-z0-9.]+)?$|\.(tempstate|tmp)[0-9a-f]+$|tfevents"
)
#: A trainer's records, which are saved like models and are not.
_NOT_CHECKPOINTS = re.compile(
    r"(rng_state|random_states|scheduler|scaler|sampler|training_args)([-_]\d+)*\.(pth?|bin|pkl)"
)

_SIGNATURES: dict[Kind, bytes] = {
    # The legacy format starts with a pickled number, in any protocol.
    "pytorch": rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
    rb"|L119547037146038801333356L"
    rb"|(\./\./@PaxHeader|sys_info)\0.{240,248}ustar"
    rb"|PK\x03\x04.{26}[^\0]{0,255}?/(data\.pkl|data/|version|byteorder|\.format_version)",
    "keras": rb"PK\x03\x04.{26}metadata\.json",
    "npz": rb"PK\x03\x04.{26}[^\0]{1,255}?\.npy",
    "hdf5": re.escape(HDF5_MAGIC),
    "safetensors": rb'.{4}\0{4}\s*\{\s*["}]',
    "gguf": rb"GGUF",
    # The first record of a V1 table: an empty key, and a message that holds only metadata.
    "tensorflow": rb"\0\0[\x80-\xff]{0,4}[\x01-\x7f]\x0a[\x80-\xff]{0,4}[\x01-\x7f][\x0a\x12]",
    # A map whose first key is text.
    "msgpack": rb"([\x81-\x8f]|\xde..)([\xa1-\xbf]|\xd9.)\w",
}


def files_of_kind(folder: Folder, kind: Kind) -> Iterator[File]:
    """The files of `folder` that are, or were meant to be, in one format."""
    for name, named_kind in _candidates(folder):
        file = folder.file(name) if named_kind in (None, kind) else None
        if file and (named_kind or _kind_of(file)) == kind:
            yield file


def has_model_name(name: str) -> bool:
    return _MODEL_WORDS.search(name) is not None


def is_temporary(name: str) -> bool:
    return _TEMPORARY.search(name) is not None


# Every format asks about the same listing in turn, and it may hold 100,000 images.
_latest = threading.local()


def _candidates(folder: Folder) -> list[tuple[str, Kind | None]]:
    """The names that may be checkpoints, each with its kind if the name settles it."""
    if getattr(_latest, "names", None) is not folder.names:
        _latest.names, _latest.candidates = folder.names, list(_plausible(folder))
    candidates: list[tuple[str, Kind | None]] = _latest.candidates
    return candidates


def _plausible(folder: Folder) -> Iterator[tuple[str, Kind | None]]:
    for name in folder.names:
        _, dot, suffix = name.lower().rpartition(".")
        if dot and (suffix in _BY_SUFFIX or suffix in _AMBIGUOUS_SUFFIXES):
            plausible = True
        elif dot and suffix not in _GENERAL_SUFFIXES and _ORDINARY_SUFFIX.fullmatch(suffix):
            plausible = f"{name}.meta" in folder
        else:
            hints = (f"{name}.meta" in folder, "checkpoint" in folder, _NUMBERED.search(name))
            plausible = has_model_name(name) or (suffix not in _GENERAL_SUFFIXES and any(hints))
        is_prefix = plausible and f"{name}.index" in folder
        if plausible and not (is_prefix or is_temporary(name) or _NOT_CHECKPOINTS.fullmatch(name)):
            yield name, _BY_SUFFIX.get(suffix) if dot else None


def _kind_of(file: File) -> Kind:
    try:
        return _remembered_kind(file)
    except CheckpointError:  # Perhaps it is growing as we look, so this is not remembered.
        return _likely_kind(file.name)


def _likely_kind(name: str) -> Kind:
    if name.lower().endswith((".h5", ".hdf5")):
        return "hdf5"
    return "pytorch" if _TORCH_NAME.search(name) else "unknown"


@cachetools.cached(cachetools.LRUCache(REMEMBERED_FILES), lock=threading.Lock())
def _remembered_kind(file: File) -> Kind:
    head = read_head(file)
    kind = kind_by_content(head)
    # Python's own .pth files are text. Anything else under such a name is a damaged checkpoint.
    is_text = len(head) > 2 and re.fullmatch(rb"[\t\n\r -~]+", head) is not None
    is_other_file = is_text and not head.startswith(_LFS_POINTER)
    return _likely_kind(file.name) if kind == "unknown" and not is_other_file else kind


def read_head(file: File) -> bytes:
    return ranges.read_bytes(file, 0, min(file.size, _HEAD_BYTES))


def kind_by_content(head: bytes) -> Kind:
    matches = (kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL))
    return next(matches, "unknown")


def mismatch(file: File, expected: str) -> CheckpointError:
    """Why `file` does not start as `expected` ("a safetensors file") would."""
    head = read_head(file)
    if head.startswith(_LFS_POINTER):
        return Incomplete(f"{file.path} is only a Git LFS pointer; fetch it with `git lfs pull`")
    if file.size < 32:
        return Incomplete(f"{file.path} is cut short: it has only {file.size} bytes")
    if (kind := kind_by_content(head)) != "unknown":
        return Unsupported(f"{file.path} is not {expected}: its content is in the {kind} format")
    if re.match(rb"\x80[\x02-\x05][\x95}\](c]", head):
        return Unsupported(f"{file.path} is not {expected}, but a plain pickle")
    if head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        return Unsupported(f"{file.path} is compressed as a whole; decompress it first")
    if head[257:262] == b"ustar":
        return Unsupported(f"{file.path} is not {expected}, but a tar archive; unpack it first")
    return Damaged(f"{file.path} is not {expected}, or its first bytes are damaged")
