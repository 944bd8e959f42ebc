"""Which run a checkpoint belongs to, and what it is called there."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tb_ckpt_plugin.discovery import labels
from tb_ckpt_plugin.discovery.folder_names import is_step_folder
from tb_ckpt_plugin.discovery.labels import Label
from tb_ckpt_plugin.discovery.save_folders import SaveFolders, has_numbered_parts
from tb_ckpt_plugin.discovery.walk import Visit
from tb_ckpt_plugin.formats.recognition import declared
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files

_HOLDERS = {"checkpoints", "checkpoint", "ckpts", "ckpt"}


class LocatedCheckpoint(NamedTuple):
    source: CheckpointFiles
    #: The folder in whose listing it was found.
    folder: str
    #: The run's folder, below the search root.
    run: tuple[str, ...]
    name: str
    label: Label
    #: The folder that holds this save alone, and gave it its name and number.
    save: str | None = None


def place_all(visits: Iterable[Visit]) -> list[LocatedCheckpoint]:
    visited = [visit for visit in visits if visit.sources or visit.has_events]
    saves = SaveFolders(visited)
    return [found for visit in visited for found in _place(visit, saves)]


def _place(visit: Visit, saves: SaveFolders) -> Iterator[LocatedCheckpoint]:
    has_one_model = sum(source.stands_for_folder for source in visit.sources) == 1
    for source in visit.sources:
        home, name = visit, files.split(source.path)[1]
        is_export = source.stands_for_folder and visit.folder.name in declared().weight_folders
        is_folder = is_export or source.path == visit.folder.path
        if is_folder and visit.parent:
            home = visit.parent
        label = labels.read_label(name)

        if (save := saves.around(home, is_folder)) and save.parent:
            outer, between = labels.read_label(save.folder.name), home.parts[len(save.parts) :]
            path = [save.folder.name, *between]
            series = [outer.series, *(_without_step(part) for part in between)]
            if not (source.stands_for_folder and has_one_model):
                path.append(name)
                series.append(name if has_numbered_parts(save) else label.series)
            name, label = "/".join(path), outer._replace(series="/".join(filter(None, series)))
            home = save.parent
        if home.parent and _only_holds_checkpoints(home, home.parent):
            holder = home.folder.name
            if home.parent.sources or len(_HOLDERS.intersection(home.parent.folder.subfolders)) > 1:
                name, label = f"{holder}/{name}", label._replace(series=f"{holder}/{label.series}")
            home = home.parent

        label = label._replace(series=names.printable(label.series))
        run = tuple(map(names.printable, home.parts))
        # TensorFlow allows an empty prefix.
        name = names.printable(name) or ".index"
        yield LocatedCheckpoint(
            source, visit.folder.path, run, name, label, save.folder.path if save else None
        )


def _without_step(folder: str) -> str:
    return labels.read_label(folder).series if is_step_folder(folder) else folder


def _only_holds_checkpoints(home: Visit, parent: Visit) -> bool:
    """A run keeps its saves in `checkpoints/`, beside its logs."""
    if home.folder.name not in _HOLDERS or home.has_events:
        return False
    return parent.has_events or re.fullmatch(r"version_\d+", parent.folder.name) is not None
