"""Finds V1 checkpoints: one table with the values in it, or several numbered ones."""

import re
from collections.abc import Iterator

from tb_ckpt_plugin.formats import recognition, shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage.files import Folder

_SHARD_NUMBER = re.compile(r"-\d{5}-of-\d{5}$")


class V1Format:
    name = "TensorFlow V1"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        for tables in shards.group(folder, recognition.files_of_kind(folder, "tensorflow")):
            meta = folder.file(f"{_SHARD_NUMBER.sub('', tables[0].name)}.meta")
            prefix = _SHARD_NUMBER.sub("", tables[0].path)
            yield CheckpointFiles(self, prefix, (*tables, meta) if meta else tables)

    def read(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.tensorflow import v1_contents

        meta = next((file for file in source.files if file.path == f"{source.path}.meta"), None)
        return v1_contents.read([file for file in source.files if file != meta], meta)
