"""Which run a checkpoint belongs to, and what it is called there."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tb_ckpt_plugin.core import files, names
from tb_ckpt_plugin.core.source import Source
from tb_ckpt_plugin.discovery import labels
from tb_ckpt_plugin.discovery.labels import Label
from tb_ckpt_plugin.discovery.save_folders import SaveFolders
from tb_ckpt_plugin.discovery.walk import Visit

_HOLDERS = {"checkpoints", "checkpoint", "ckpts", "ckpt"}


class Found(NamedTuple):
    source: Source
    #: The folder whose listing gave it.
    folder: str
    #: The run's folder, below the place.
    run: tuple[str, ...]
    name: str
    label: Label


def place_all(visits: Iterable[Visit]) -> list[Found]:
    visited = [visit for visit in visits if visit.sources or visit.has_events]
    saves = SaveFolders(visited)
    return [found for visit in visited for found in _place(visit, saves)]


def _place(visit: Visit, saves: SaveFolders) -> Iterator[Found]:
    has_one_model = sum(source.stands_for_folder for source in visit.sources) == 1
    for source in visit.sources:
        home, name = visit, files.split(source.path)[1]
        is_export = source.stands_for_folder and visit.folder.name == "variables"
        is_folder = is_export or source.path == visit.folder.path
        if is_folder and visit.parent:
            home = visit.parent
        label = labels.read_label(name)

        if home.parent and saves.holds_one_save(home, home.parent, is_folder):
            outer = labels.read_label(home.folder.name)
            alone = source.stands_for_folder and has_one_model
            name = home.folder.name if alone else f"{home.folder.name}/{name}"
            inner = "" if alone else label.series
            label = outer._replace(series="/".join(filter(None, (outer.series, inner))))
            home = home.parent
        if home.parent and _only_holds_checkpoints(home, home.parent):
            holder = home.folder.name
            if home.parent.sources or len(_HOLDERS.intersection(home.parent.folder.subfolders)) > 1:
                name, label = f"{holder}/{name}", label._replace(series=f"{holder}/{label.series}")
            home = home.parent

        label = label._replace(series=names.printable(label.series))
        run = tuple(map(names.printable, home.parts))
        # TensorFlow allows an empty prefix.
        yield Found(source, visit.folder.path, run, names.printable(name) or ".index", label)


def _only_holds_checkpoints(home: Visit, parent: Visit) -> bool:
    """A run keeps its saves in `checkpoints/`, beside its logs."""
    is_run = parent.has_events or re.fullmatch(r"version_\d+", parent.folder.name) is not None
    return is_run and home.folder.name in _HOLDERS and not home.has_events
