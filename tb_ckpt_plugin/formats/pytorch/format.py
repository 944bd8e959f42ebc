"""Finds PyTorch files, single or sharded."""

import re
from collections.abc import Iterator

from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType
from tb_ckpt_plugin.formats.conventions import shards, trainer
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.storage.files import Folder

_INDEX = re.compile(r"(.*)\.(?:bin|pt|pth)\.index(\.\w+)?\.json")
FILE_TYPE = FileType(
    "pytorch",
    # The legacy format starts with a pickled number, in any protocol. Then come tar and zip.
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
    rb"|L119547037146038801333356L"
    rb"|(\./\./@PaxHeader|sys_info)\0.{240,248}ustar"
    rb"|PK\x03\x04.{26}[^\0]{0,255}?/(data\.pkl|data/|version|byteorder|\.format_version)",
    suffixes=("pt",),
    shared_suffixes=("pth", "bin", "th"),
    generic_suffixes=("tar", "pkl"),
    usual_name=r"\.(ckpt|pth|pth?\.tar)$|(^|_)model([-.][\w.-]+)?\.bin$",
)


class PyTorchFormat(trainer.TrainerFormat):
    name = "PyTorch"
    file_types = (FILE_TYPE,)
    other_suffixes = ("index", "json")
    folder_model = shards.model_names(trainer.MODEL_STEMS, "bin|pt|pth")
    keeps_model_order = True

    def find_models(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_type(folder, FILE_TYPE)
        return shards.sources(self, shards.group(folder, found, _INDEX))

    def read_model(self, source: CheckpointFiles) -> Parsed:
        from tb_ckpt_plugin.formats.pytorch import contents

        return shards.read(source.files, lambda file: contents.read(file).parsed)
