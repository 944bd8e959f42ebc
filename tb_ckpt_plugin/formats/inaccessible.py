"""Stands for a save that a listing names but that cannot be looked at, so that none is missed."""

import os
import re
from collections.abc import Iterator

from tb_ckpt_plugin.errors import Changed, CheckpointError, Gone, Incomplete
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.backend import explained
from tb_ckpt_plugin.storage.files import Folder

_TRAINER_SAVE = re.compile(r"checkpoint[-_]\d+")


class Inaccessible:
    name = "unknown"

    def settings_beside(self, source: CheckpointFiles) -> dict[str, str]:
        return {}

    def read(self, source: CheckpointFiles) -> Contents:
        if source.files:
            raise Incomplete(f"{source.path} holds a trainer's files, but no model")
        raise reason(source.path)

    def audit(self, source: CheckpointFiles) -> Audit:
        return Audit()


def placeholder(path: str, *, stands_for_folder: bool) -> CheckpointFiles:
    return CheckpointFiles(Inaccessible(), path, (), stands_for_folder)


def placeholders(folder: Folder, *, has_model: bool) -> Iterator[CheckpointFiles]:
    """For the listed files that could not be looked up. With `has_model`, the folder's model
    already reports its own shards and companions."""
    rules = recognition.declared()
    for name in folder.failed_look_ups():
        is_model = rules.folder_model.fullmatch(name) is not None
        is_companion = name.endswith(".json") or rules.ignored_files.fullmatch(name)
        if is_companion or (has_model and (is_model or name.startswith("optimizer"))):
            continue
        path = files.join(folder.path, name)
        is_save = (
            _has_own_suffix(name) or any(map(str.isdigit, name)) or recognition.has_model_name(name)
        )
        if is_save and recognition.has_suffix(name) and not isinstance(reason(path), Gone):
            yield placeholder(path, stands_for_folder=is_model)


def without_model(folder: Folder) -> Iterator[CheckpointFiles]:
    """For a trainer's save that has lost its model, in a folder where nothing else was found."""
    if _TRAINER_SAVE.fullmatch(folder.name) and not folder.subfolders:
        names = filter(recognition.declared().ignored_files.fullmatch, folder.names)
        if records := tuple(filter(None, map(folder.file, names))):
            yield CheckpointFiles(Inaccessible(), folder.path, records, stands_for_folder=True)


def _has_own_suffix(name: str) -> bool:
    suffix, rules = name.lower().rpartition(".")[2], recognition.declared()
    return suffix in rules.by_suffix or suffix in rules.shared


def reason(path: str) -> CheckpointError:
    """Why `path` is neither a file to read nor a folder to list."""
    try:
        if not files.is_remote(path):
            if os.path.islink(path) and not os.path.exists(path):
                return CheckpointError(f"{path} is a link to {os.readlink(path)}, which is missing")
            with explained(path):
                os.stat(path)
        files.list_folder(path)
    except Gone:
        return Gone(f"{path} is gone")
    except CheckpointError as error:
        return error
    return Changed(f"{path} could not be listed a moment ago")
