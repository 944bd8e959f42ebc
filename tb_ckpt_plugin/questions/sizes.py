"""What takes up a checkpoint's bytes on disk?"""

import posixpath

from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import StoredTensor
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import ROLES, Role
from tb_ckpt_plugin.storage.ranges import ByteRange


class Sizes(Record, frozen=True):
    """Bytes on disk, except for `missing`, which counts values that are listed but not there.

    `unused` is the rest of storages of which only a view was saved. `overhead` is whatever else the
    files with values hold, and `other_files` gives the files without values by name.
    """

    roles: dict[Role, int]
    unused: int
    overhead: int
    other_files: dict[str, int]
    missing: int


def sizes(checkpoint: Checkpoint) -> Sizes:
    roles, missing = dict.fromkeys(ROLES, 0), 0
    # Variables that share a storage are together charged no more than its size.
    unclaimed: dict[ByteRange, int] = {}
    for variable in checkpoint.variables:
        if variable.tied_to:
            continue
        parts = list(variable.tensor.stored())
        claimed = 0
        for part in parts:
            storage, used = _storage_of(part)
            share = min(used, unclaimed.setdefault(storage, storage.size))
            unclaimed[storage] -= share
            claimed += share
        if isinstance(variable.problem, Damaged):
            missing += max(0, variable.nbytes - claimed)
        elif not parts:  # Its type cannot be read, but its bytes are there.
            claimed = variable.nbytes
        roles[variable.role] += claimed

    with_values = {storage.file.path for storage in unclaimed}
    others = [file for file in checkpoint.source.files if file.path not in with_values]
    unused = sum(unclaimed.values())
    rest = max(0, checkpoint.nbytes - sum(roles.values()) - unused)
    if sum(file.size for file in others) > rest:  # One of them holds such unreadable values.
        others = []
    named = {posixpath.basename(file.path): file.size for file in others}
    return Sizes(roles, unused, rest - sum(named.values()), named, missing)


def _storage_of(part: StoredTensor) -> tuple[ByteRange, int]:
    """The bytes that were saved for the sake of `part`, and how many of them it uses."""
    own = part.byte_range
    if not isinstance(part, RawTensor):
        return own, own.size
    # PyTorch saves a view's whole storage, and that is what the checksum covers.
    whole = part.checksum or own
    used = min(own.size, part.size * part.dtype.itemsize)
    return ByteRange(whole.file, whole.offset, whole.size), used
