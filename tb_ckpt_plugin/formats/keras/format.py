"""Finds Keras's files: `.weights.h5` (also sharded), `.keras`, and legacy `.h5` or `.hdf5`."""

import re
import threading
from collections.abc import Iterator

import cachetools

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File, Folder

_INDEX = re.compile(r"(.*)\.weights\.json")
_WEIGHTS = (".weights.h5", ".weights.hdf5")
#: Keras writes these near the start, so they tell a model's file even when it is cut short.
_MARKS = re.compile(rb"keras_version|layer_names|model_weights|model_config")
_MARKED_BYTES = 16 << 10
_ARCHIVE = FileType("keras", rb"PK\x03\x04.{26}metadata\.json", suffixes=("keras",))
_HDF5 = FileType(
    "hdf5",
    rb"\x89HDF\r\n\x1a\n",
    shared_suffixes=("h5", "hdf5"),
    generic_suffixes=("hdf",),
    usual_name=r"(?i)\.(h5|hdf5)$",
)


class KerasFormat(Format):
    name = "Keras"
    file_types = (_ARCHIVE, _HDF5)
    other_suffixes = ("weights", "json")
    folder_model = shards.model_names("(?:tf_)?model", "h5|weights|keras")

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = [*recognition.files_of_type(folder, _ARCHIVE)]
        found += filter(_is_model, recognition.files_of_type(folder, _HDF5))
        # Other tools write a `.weights.json` too, but not shards in HDF5 beside it.
        groups = shards.group(folder, found, _INDEX if found else None)
        return shards.sources(self, (g for g in groups if g[1:] or not _INDEX.fullmatch(g[0].name)))

    def read(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.keras import contents

        return contents.read(source.files)


def _is_model(file: File) -> bool:
    try:
        return file.name.endswith(_WEIGHTS) or _holds_model(file)
    except CheckpointError:  # Errors are not cached: the file may still be growing.
        return recognition.has_model_name(file.name)


@cachetools.cached(cachetools.LRUCache(recognition.REMEMBERED_FILES), lock=threading.Lock())
def _holds_model(file: File) -> bool:
    from tb_ckpt_plugin.formats.keras import hdf5

    try:
        return hdf5.holds_model(Member.whole(file))
    except (Damaged, Unsupported):  # The library cannot tell, or is not installed.
        start = ranges.read_bytes(file, 0, min(file.size, _MARKED_BYTES))
        return recognition.has_model_name(file.name) or _MARKS.search(start) is not None
