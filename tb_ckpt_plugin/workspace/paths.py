"""Runs by their paths, as the command and the Python API name them."""

import os

from tb_ckpt_plugin.discovery import choosing, opening
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.errors import Gone
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog, Logdir, Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache

Path = str | os.PathLike[str]


def runs_at(path: Path, cache: DiskCache) -> tuple[list[Run], list[str]]:
    """The runs below a folder, or one checkpoint as a run of its own, and why any folder could
    not be searched."""
    try:
        files.list_folder(files.normalize(path))
    except Gone:
        return [Run.of(".", opening.locate(path), cache)], []
    runs, warnings = _runs_below(files.normalize(path), cache)
    return runs if runs or warnings else [Run.of(".", opening.locate(path), cache)], warnings


def run_around(path: Path, cache: DiskCache) -> tuple[Run, str]:
    """The run that a folder or a checkpoint belongs to, and the series that it stands for."""
    checkpoints, named = opening.run_around(path)
    own = Run.of(os.fspath(path), checkpoints, cache)
    series = choosing.newest(named, own.problem_of).series
    return own._replace(logdir=_logdir_around(checkpoints[-1], path, cache)), series


def _runs_below(folder: str, cache: DiskCache) -> tuple[list[Run], list[str]]:
    catalog = Catalog([SearchRoot(folder)], cache)
    catalog.scan()
    return [run for run in catalog.runs() if run.checkpoints], catalog.warnings


def _logdir_around(member: Checkpoint, path: Path, cache: DiskCache) -> Logdir:
    """The event files of the run's folder."""
    folder = files.normalize(path)
    if not member.path.startswith(files.join(folder, "")):
        return Logdir()  # A search of the folder above a checkpoint could take for ever.
    for run in _runs_below(folder, cache)[0]:
        if member.version in run.version:
            return run.logdir._replace(own_name=run.name)
    return Logdir()
