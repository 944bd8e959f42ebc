"""Finds the files of a save. They are a folder, or for Accelerate a pair of folders."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.conventions import shards, trainer
from tb_ckpt_plugin.formats.distributed import rank_safetensors
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File, Folder

METADATA = ".metadata"
RANK_METADATA = re.compile(r"__(\d{1,9})\.metadata")
#: What is not sharded, from Megatron and from Lightning.
COMMON, LIGHTNING_COMMON = "common.pt", "meta.pt"
#: Megatron writes this last.
BACKENDS = "metadata.json"
_ACCELERATE_MODEL = re.compile(r"pytorch_model_fsdp_(\d+)")


class DistributedFormat(trainer.TrainerFormat):
    name = "PyTorch distributed"
    marker_files = ("latest_checkpointed_iteration.txt",)

    def find_models(self, folder: Folder) -> Iterator[CheckpointFiles]:
        by_rank = [name for name in folder.names if rank_safetensors.NAME.fullmatch(name)]
        if found := _files_in(folder) or tuple(filter(None, map(folder.file, by_rank))):
            yield CheckpointFiles(self, folder.path, found)
        for model in filter(None, map(_ACCELERATE_MODEL.fullmatch, folder.subfolders)):
            if found := shards.files_below(folder, model[0], _files_in):
                found += shards.files_below(folder, f"optimizer_{model[1]}", _files_in)
                path = files.join(folder.path, model[0])
                is_main = model[1] == "0" and not shards.has_folder_model(folder)
                yield CheckpointFiles(self, path, found, is_main)

    def read_model(self, source: CheckpointFiles) -> Contents:
        from tb_ckpt_plugin.formats.distributed.contents import DistributedContents

        if rank_safetensors.NAME.fullmatch(source.files[0].name):
            return rank_safetensors.read(source.path, source.files)
        return DistributedContents(source)

    def audit(self, source: CheckpointFiles) -> Audit:
        from tb_ckpt_plugin.formats.distributed.contents import DistributedContents

        if rank_safetensors.NAME.fullmatch(source.files[0].name):
            return rank_safetensors.audit(source.path, source.files)
        around = files.split(source.path)[0]  # A trainer's files lie there.
        own = tuple(file for file in source.files if files.split(file.path)[0] != around)
        objects = DistributedContents(replace(source, files=own)).object_archives()
        is_by_rank = any(RANK_METADATA.fullmatch(file.name) for file in own)
        return super().audit(source)._replace(checks=tuple(objects), is_open_ended=is_by_rank)


def _files_in(folder: Folder) -> tuple[File, ...]:
    parts = [n for n in folder.names if n.endswith(".distcp") or RANK_METADATA.fullmatch(n)]
    # Megatron writes its common file before any chunk.
    is_megatron = COMMON in folder and (BACKENDS in folder or folder.name.startswith("iter_"))
    if not (parts or is_megatron or _is_metadata(folder.file(METADATA))):
        return ()
    beside = (COMMON, BACKENDS) if COMMON in folder else (LIGHTNING_COMMON,)
    listed = (METADATA, *sorted(parts, key=names.natural), *beside)
    return tuple(filter(None, map(folder.file, listed)))


def _is_metadata(file: File | None) -> bool:
    try:
        return file is not None and b"checkpoint.metadata" in recognition.read_head(file)[:80]
    except CheckpointError:
        return False
