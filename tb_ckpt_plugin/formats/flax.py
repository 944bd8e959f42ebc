"""Flax msgpack: one file that holds a whole tree, as `flax.serialization.to_bytes` gives it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tb_ckpt_plugin.errors import Incomplete
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.formats.containers import flax_trees
from tb_ckpt_plugin.formats.conventions import shards, variables
from tb_ckpt_plugin.formats.conventions.pytrees import Leaves
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage.files import File, Folder

_INDEX = re.compile(r"(.*)\.msgpack\.index\.json")
#: `save_checkpoint` names the file after the step that it was given, and restores by that.
_SAVED_AT = re.compile(r"checkpoint_([0-9]{1,9})")


class FlaxFormat(Format):
    name = "Flax msgpack"
    file_types = (flax_trees.FILE_TYPE,)
    folder_model = shards.model_names("(?:flax_)?model", "msgpack")

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_type(folder, flax_trees.FILE_TYPE)
        models = (file for file in found if recognition.has_model_name(file.name))
        return shards.sources(self, shards.group(folder, models, _INDEX))

    def read(self, source: CheckpointFiles) -> Parsed:
        parsed = shards.read(source.files, _read_file)
        saved = _SAVED_AT.fullmatch(source.files[0].name)
        return replace(parsed, step=int(saved[1])) if saved else parsed


def _read_file(file: File) -> Parsed:
    if recognition.type_by_magic(recognition.read_head(file)) != flax_trees.FILE_TYPE:
        raise recognition.mismatch(file, "a Flax msgpack file")
    found = Leaves(file.path)
    for path, leaf in flax_trees.leaves(file):
        if (name := flax_trees.stored_apart(leaf)) is not None:
            absent = Incomplete(f"{file.path} needs the array {name!a}, which is not beside it")
            found.add(path, variables.unreadable(found.key(path), absent))
        elif flax_trees.is_plain(leaf):
            found.add_value(path, flax_trees.plain_value(leaf))
        else:
            found.add(path, flax_trees.variable(file, found.key(path), leaf))
    return found.parsed()
