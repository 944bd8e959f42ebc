"""Finds the files of a save, which are one folder, and tells what each of them is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats.containers import archives
from tb_ckpt_plugin.formats.conventions import shards, trainer
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents
from tb_ckpt_plugin.model.tensor import Check
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File, Folder

EXPECTED = "a file from torch.save"
_TRAINER_SAVE, _TAG = re.compile(r"checkpoint-\d+"), re.compile(r"global_step\d+")
_MODEL = re.compile(r"(?:zero_pp_rank_(\d{1,9})_)?mp_rank_00_model_states\.pt")
_OPTIMIZER = re.compile(r"(?:bf16_)?zero_pp_rank_(\d{1,9})_mp_rank_00_optim_states\.pt")
_OTHER_LAYOUTS = {
    "pipeline parallelism": r"layer_\d+-(model_\d+-)?model_states\.pt",
    "expert parallelism": r"((layer_\d+_)?expert|expp_rank)_\d+_mp_rank_\d+_\w+_states\.pt",
    "tensor or pipeline parallelism": r"(\w*zero_pp_rank_\d+_)?mp_rank_(?!00_)\d+_\w+_states\.pt",
}
_ANY = re.compile("|".join((_MODEL.pattern, _OPTIMIZER.pattern, *_OTHER_LAYOUTS.values())))


class RankFiles(NamedTuple):
    """By data-parallel rank."""

    models: dict[int, File]
    optimizers: dict[int, File]

    @property
    def has_partitioned_weights(self) -> bool:
        """Only in stage 3 does each rank write a model file."""
        return any(file.name.startswith("zero") for file in self.models.values())


def not_understood(path: str, layout: str) -> Unsupported:
    return Unsupported(
        f"{path} is a DeepSpeed save with {layout}. Its parts cannot be put together here,"
        " and none of them is the whole model"
    )


class DeepSpeedFormat(trainer.TrainerFormat):
    name = "DeepSpeed"
    marker_files = ("latest",)

    def find_models(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = _files_in(folder)
        # Lightning names a folder for the save, and gives DeepSpeed the same tag every time.
        if not found and folder.name.endswith(".ckpt"):
            found = shards.files_below(folder, "checkpoint", _files_in)
        if found:
            yield CheckpointFiles(self, folder.path, found)
        # A Trainer's save has one tag, whose number may differ from the Trainer's own step.
        tags = list(filter(_TAG.fullmatch, folder.subfolders))
        is_trainers = len(tags) == 1 and _TRAINER_SAVE.fullmatch(folder.name)
        if is_trainers and (found := shards.files_below(folder, tags[0], _files_in)):
            path = files.join(folder.path, tags[0])
            yield CheckpointFiles(self, path, found, not shards.has_folder_model(folder))

    def read_model(self, source: CheckpointFiles) -> Contents:
        from tb_ckpt_plugin.formats.deepspeed.contents import DeepSpeedContents

        for layout, pattern in _OTHER_LAYOUTS.items():
            if file := next((f for f in source.files if re.fullmatch(pattern, f.name)), None):
                raise not_understood(source.path, f"{layout} ({file.name})")
        by_rank = RankFiles(_by_rank(source, _MODEL), _by_rank(source, _OPTIMIZER))
        return DeepSpeedContents(source, by_rank)

    def audit(self, source: CheckpointFiles) -> Audit:
        own = (file for file in source.files if _ANY.fullmatch(file.name))
        checks = tuple(check for file in own for check in _member_checks(file))
        return super().audit(source)._replace(checks=checks)


def _member_checks(file: File) -> Iterator[Check]:
    with suppress(Damaged, Unsupported):  # The contents report these as their problem.
        members = archives.members(file, EXPECTED).values()
        # An equal check is run only once, so the values are not read again.
        yield from (m if m.compressed or m.problem else m.checksum or m for m in members)


def _files_in(folder: Folder) -> tuple[File, ...]:
    own = [name for name in folder.names if name.endswith("_states.pt") and _ANY.fullmatch(name)]
    own.sort(key=lambda name: (not _MODEL.fullmatch(name), names.natural(name)))
    return tuple(filter(None, map(folder.file, own)))


def _by_rank(source: CheckpointFiles, pattern: re.Pattern[str]) -> dict[int, File]:
    # Saving again with other settings leaves the older files, which have other names.
    oldest_first = sorted(source.files, key=lambda file: file.modified_ns)
    found = {int(m[1] or 0): file for file in oldest_first if (m := pattern.fullmatch(file.name))}
    return dict(sorted(found.items()))
