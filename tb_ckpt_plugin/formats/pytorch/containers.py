"""The three containers of `torch.save`: each gives a pickle, and the bytes that it refers to."""

import sys

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.containers import archives
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.pytorch import pickles, tar
from tb_ckpt_plugin.formats.pytorch.format import FILE_TYPE
from tb_ckpt_plugin.formats.pytorch.storages import Saved, reference
from tb_ckpt_plugin.formats.pytorch.streams import Stream
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File

_EXPECTED = "a file from torch.save"
#: Outside a zip archive, each storage follows the count of its elements.
_COUNT_BYTES = 8
_TAR_STARTS = (b".", b"sys_info")


def load(file: File) -> Saved:
    head = recognition.read_head(file)
    if head.startswith(recognition.ZIP_MAGIC):
        return load_zip(file)
    if recognition.type_by_magic(head) != FILE_TYPE:
        raise recognition.mismatch(file, _EXPECTED)
    if head.startswith(_TAR_STARTS):
        return tar.load(file)
    return _load_legacy(file, by_layout=files.is_remote(file.path))


def unlisted_damage(file: File) -> CheckpointError | None:
    """Reads the small header before each storage, which listing a remote file skips."""
    head = recognition.read_head(file)
    if head.startswith(recognition.ZIP_MAGIC):
        return archives.damage(file)
    if recognition.type_by_magic(head) != FILE_TYPE or head.startswith(_TAR_STARTS):
        return None
    storages = _load_legacy(file, by_layout=False).storages
    wrong = (Damaged(f"{file.path}: {m.problem}") for m in storages.values() if m.problem)
    return next(wrong, None)


def load_zip(file: File, within: Member | None = None) -> Saved:
    # In a bucket each member's header would cost a request, so those are left to an audit.
    by_layout = within is None and files.is_remote(file.path)
    members = archives.members(file, _EXPECTED, within, by_layout=by_layout)
    main = min((name for name in members if name.endswith("/data.pkl")), key=len, default=None)
    if main is None:
        raise Unsupported(f"{file.path} is a zip archive without the data.pkl of torch.save")
    root = main.removesuffix("data.pkl")
    loaded = _unpickled(members[main])
    order = members[f"{root}byteorder"].read(16) if f"{root}byteorder" in members else b"little"
    if order not in (b"little", b"big"):
        raise Damaged(f"{file.path} names an unknown byte order")
    inside = {name.removeprefix(root): m for name, m in members.items() if name.startswith(root)}
    storages = {name.removeprefix("data/"): member for name, member in inside.items()}
    constants = _constants(inside["constants.pkl"]) if "constants.pkl" in inside else None
    return Saved(file, loaded.value, storages, order.decode() != sys.byteorder, None, constants)


def _unpickled(member: Member) -> pickles.Loaded:
    return pickles.load(member.read(limits.HEADER_BYTES), member.label, member.file.size)


def _constants(member: Member) -> object:
    """Their storages are numbered like the model's, but lie in a folder of their own."""
    loaded = _unpickled(member)
    for persistent in loaded.references:
        if found := reference(persistent):
            record = persistent.record
            persistent.record = (*record[:2], f"constants/{found.key}", *record[3:5])
    return loaded.value


def _load_legacy(file: File, *, by_layout: bool) -> Saved:
    """Five pickles (a magic number, a version, the machine, the object, a list of keys), then the
    storages in the order of that list, always little-endian.

    With `by_layout`, the storages' own counts are not read if they fill the file exactly."""
    stream = Stream(Member.whole(file))
    *_, loaded, listed = (stream.pickle() for _ in range(5))
    known = {found.key: found for found in map(reference, loaded.references) if found}
    keys = listed.value
    if not isinstance(keys, list) or not all(isinstance(k, str) and k in known for k in keys):
        raise Damaged(f"{file.path} lists storages that its pickle does not have")
    storages, position = {}, stream.position
    for key in keys:
        try:
            size = known[key].elements * known[key].dtype.itemsize
        except Unsupported as error:
            raise Unsupported(f"{file.path}: {error}") from None
        storages[key] = Member(file, "", position + _COUNT_BYTES, size, size)
        position += _COUNT_BYTES + size
        if position >= 1 << 62:
            raise Damaged(f"{file.path} gives a storage an impossible size")
    # With no checksum and no offsets, these counts are the only sign that a size is wrong.
    is_proven = by_layout and position == file.size
    present = [] if is_proven else [key for key in keys if storages[key].offset <= file.size]
    counts = np.zeros((len(present), _COUNT_BYTES), np.uint8)
    if present:
        with ranges.reading(file) as reader:
            reader.fill([storages[key].offset - _COUNT_BYTES for key in present], counts)
    for key, count in zip(present, counts.view("<i8").ravel().tolist(), strict=True):
        if count != known[key].elements:
            shifted = Damaged("its storage is not of the size that the pickle gives")
            storages[key] = storages[key]._replace(problem=shifted)
    problem = None
    if position > file.size:
        problem = Incomplete(
            f"{file.path} is cut short: it has {file.size:,} bytes and needs {position:,}"
        )
    return Saved(file, loaded.value, storages, sys.byteorder == "big", problem)
