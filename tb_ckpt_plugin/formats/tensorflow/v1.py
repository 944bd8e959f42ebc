"""Finds V1 checkpoints: one table with the values in it, or several numbered ones."""

import re
from collections.abc import Iterator

from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.conventions import shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage.files import Folder

_SHARD_NUMBER = re.compile(r"-\d{5}-of-\d{5}$")
#: The first record of a table has an empty key, and a message that holds only metadata.
_TABLE = FileType(
    "tensorflow", rb"\0\0[\x80-\xff]{0,4}[\x01-\x7f]\x0a[\x80-\xff]{0,4}[\x01-\x7f][\x0a\x12]"
)


class V1Format(Format):
    name = "TensorFlow V1"
    file_types = (_TABLE,)

    def likely_files(self, folder: Folder) -> Iterator[str]:
        """A table may have any name, but a graph or a state file usually lies beside it."""
        yield from (name.removesuffix(".meta") for name in folder.names if name.endswith(".meta"))
        if "checkpoint" in folder:
            yield from (name for name in folder.names if not recognition.has_suffix(name))

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        for tables in shards.group(folder, recognition.files_of_type(folder, _TABLE)):
            meta = folder.file(f"{_SHARD_NUMBER.sub('', tables[0].name)}.meta")
            prefix = _SHARD_NUMBER.sub("", tables[0].path)
            yield CheckpointFiles(self, prefix, (*tables, meta) if meta else tables)

    def read(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.tensorflow import v1_contents

        meta = next((file for file in source.files if file.path == f"{source.path}.meta"), None)
        return v1_contents.read([file for file in source.files if file != meta], meta)
