"""Finds PyTorch files, single or sharded."""

import re
from collections.abc import Iterator

from tb_ckpt_plugin.formats import recognition, shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage.files import Folder

_INDEX = re.compile(r"(.*)\.(?:bin|pt|pth)\.index(\.\w+)?\.json")


class PyTorchFormat:
    name = "PyTorch"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_kind(folder, "pytorch")
        return shards.sources(self, shards.group(folder, found, _INDEX))

    def read(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.pytorch import contents

        return shards.read(source.files, lambda file: contents.read(file).parsed)
