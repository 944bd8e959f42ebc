"""Formats that are recognised but not read yet, so that they are neither missed nor misread."""

from collections.abc import Iterator

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.conventions import shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Contents
from tb_ckpt_plugin.storage.files import Folder

_ORBAX_MARKS = ("_CHECKPOINT_METADATA", "_METADATA", "manifest.ocdbt", "_sharding")
#: A map whose first key is text.
_MSGPACK = FileType(
    "msgpack", rb"([\x81-\x8f]|\xde..)([\xa1-\xbf]|\xd9.)\w", generic_suffixes=("msgpack",)
)
_GGUF = FileType("gguf", rb"GGUF", suffixes=("gguf",))


class UnreadableFormat(Format):
    advice = ""

    def read(self, source: CheckpointFiles) -> Contents:
        raise Unsupported(
            f"{source.path} is in the {self.name} format, which cannot be read yet{self.advice}"
        )


class OrbaxFormat(UnreadableFormat):
    name = "Orbax"
    staging_folders = r".*\.orbax-checkpoint-tmp.*"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        marks = tuple(filter(None, map(folder.file, _ORBAX_MARKS)))
        # Older versions keep the tree in msgpack, and each large array in a folder beside it.
        if "checkpoint" in folder and (marks or folder.subfolders):
            trees = recognition.files_of_type(folder, _MSGPACK)
            marks += tuple(file for file in trees if file.name == "checkpoint")
        if marks:
            yield CheckpointFiles(self, folder.path, marks)


class DistributedFormat(UnreadableFormat):
    name = "PyTorch distributed"
    advice = "; `python -m torch.distributed.checkpoint.format_utils dcp_to_torch` converts it"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        parts = [name for name in folder.names if name.endswith(".distcp")]
        if parts and (found := tuple(filter(None, map(folder.file, [".metadata", *parts])))):
            yield CheckpointFiles(self, folder.path, found)


class FlaxFormat(UnreadableFormat):
    name = "Flax msgpack"
    file_types = (_MSGPACK,)
    folder_model = shards.model_names("(?:flax_)?model", "msgpack")

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_type(folder, _MSGPACK)
        models = (file for file in found if recognition.has_model_name(file.name))
        return shards.sources(self, shards.group(folder, models))


class GgufFormat(UnreadableFormat):
    name = "GGUF"
    file_types = (_GGUF,)

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        return shards.sources(self, shards.group(folder, recognition.files_of_type(folder, _GGUF)))
