"""Formats that are recognised but not read yet, so that they are neither missed nor misread."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.formats import recognition, shards
from tb_ckpt_plugin.model.source import CheckpointFiles, Contents
from tb_ckpt_plugin.storage.files import File, Folder

_ORBAX_MARKS = ("_CHECKPOINT_METADATA", "_METADATA", "manifest.ocdbt", "_sharding")


@dataclass(frozen=True)
class UnreadableFormat:
    name: str
    #: The files of each such checkpoint in a folder.
    groups: Callable[[Folder], Iterable[tuple[File, ...]]]
    #: The whole folder is the checkpoint.
    is_folder: bool = False
    advice: str = ""

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        if self.is_folder:
            return (
                CheckpointFiles(self, folder.path, group) for group in self.groups(folder) if group
            )
        return shards.sources(self, self.groups(folder))

    def read(self, source: CheckpointFiles) -> Contents:
        raise Unsupported(
            f"{source.path} is in the {self.name} format, which cannot be read yet{self.advice}"
        )


def _orbax(folder: Folder) -> Iterator[tuple[File, ...]]:
    marks = tuple(filter(None, map(folder.file, _ORBAX_MARKS)))
    # Older versions keep the tree in msgpack, and each large array in a folder beside it.
    if "checkpoint" in folder and (marks or folder.subfolders):
        trees = recognition.files_of_kind(folder, "msgpack")
        marks += tuple(file for file in trees if file.name == "checkpoint")
    yield marks


def _pytorch_distributed(folder: Folder) -> Iterator[tuple[File, ...]]:
    parts = [name for name in folder.names if name.endswith(".distcp")]
    if parts:
        yield tuple(filter(None, map(folder.file, [".metadata", *parts])))


def _flax(folder: Folder) -> Iterator[tuple[File, ...]]:
    found = recognition.files_of_kind(folder, "msgpack")
    return shards.group(folder, (file for file in found if recognition.has_model_name(file.name)))


def _gguf(folder: Folder) -> Iterator[tuple[File, ...]]:
    return shards.group(folder, recognition.files_of_kind(folder, "gguf"))


ORBAX = UnreadableFormat("Orbax", _orbax, is_folder=True)
PYTORCH_DISTRIBUTED = UnreadableFormat(
    "PyTorch distributed",
    _pytorch_distributed,
    is_folder=True,
    advice="; `python -m torch.distributed.checkpoint.format_utils dcp_to_torch` converts it",
)
FLAX = UnreadableFormat("Flax msgpack", _flax)
GGUF = UnreadableFormat("GGUF", _gguf)
