"""Which run a checkpoint belongs to, and what it is called there."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tb_ckpt_plugin.core import files, names
from tb_ckpt_plugin.core.source import Source
from tb_ckpt_plugin.discovery import labels
from tb_ckpt_plugin.discovery.labels import Label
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
    holding = []
    above_events: set[Visit] = set()
    for visit in visits:
        if visit.sources:
            holding.append(visit)
        if visit.has_events:
            above_events.update(visit.lineage())
    return [found for visit in holding for found in _place(visit, above_events)]


def _place(visit: Visit, above_events: set[Visit]) -> Iterator[Found]:
    for source in visit.sources:
        home, name = visit, files.split(source.path)[1]
        if source.path == visit.folder.path and visit.parent:
            home = visit.parent
        elif source.stands_for_folder and visit.folder.name == "variables" and visit.parent:
            home = visit.parent  # A SavedModel's folder is the one above.
        label = labels.read_label(name)

        if home.parent and _holds_one_save(home, above_events):
            outer = labels.read_label(home.folder.name)
            alone = (
                source.stands_for_folder and sum(s.stands_for_folder for s in visit.sources) == 1
            )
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


def _holds_one_save(home: Visit, above_events: set[Visit]) -> bool:
    """`export/123` is a step, but `trials/3` with its own logs or numbered saves is a run."""
    name = home.folder.name
    is_export = "variables" in home.folder.subfolders and labels.is_numbered_export(name)
    if home in above_events or not (
        is_export or labels.is_step_folder(name) or labels.is_number(name)
    ):
        return False
    inner = [labels.read_label(files.split(source.path)[1]) for source in home.sources]
    numbered = [label for label in inner if label.number is not None]
    if labels.is_number(name):
        return all(label.number == int(name) for label in numbered)
    return len({label.series for label in numbered}) == len(numbered)


def _only_holds_checkpoints(home: Visit, parent: Visit) -> bool:
    """A run keeps its saves in `checkpoints/`, beside its logs."""
    is_run = parent.has_events or re.fullmatch(r"version_\d+", parent.folder.name) is not None
    return is_run and home.folder.name in _HOLDERS and not home.has_events
