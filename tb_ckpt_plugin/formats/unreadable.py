"""Formats that are recognised but not read yet, so that they are neither missed nor misread."""

from collections.abc import Iterator

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.model.source import CheckpointFiles, Contents
from tb_ckpt_plugin.storage.files import Folder


class UnreadableFormat(Format):
    advice = ""

    def read(self, source: CheckpointFiles) -> Contents:
        raise Unsupported(
            f"{source.path} is in the {self.name} format, which cannot be read yet{self.advice}"
        )


class DistributedFormat(UnreadableFormat):
    name = "PyTorch distributed"
    advice = "; `python -m torch.distributed.checkpoint.format_utils dcp_to_torch` converts it"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        parts = [name for name in folder.names if name.endswith(".distcp")]
        if parts and (found := tuple(filter(None, map(folder.file, [".metadata", *parts])))):
            yield CheckpointFiles(self, folder.path, found)
