"""Runs by their paths, as the command and the Python API name them."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from tb_ckpt_plugin.discovery import choosing, opening
from tb_ckpt_plugin.discovery.folder_names import may_hold_one_save
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scalars.sources import is_save_folder
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.search import Search

Path = str | os.PathLike[str]

_LOG_FOLDERS = re.compile(r"train|validation|eval|runs|tb|tensorboard|\w*logs?")
#: The folders in one of those are usually named by dates, and the last few are looked into.
_NEWEST_LOGS = 3

logger = logging.getLogger(__name__)


def runs_at(
    path: Path, cache: DiskCache, ignore: Sequence[str] = ()
) -> tuple[list[Run], list[str]]:
    """The runs below a folder, or one checkpoint as a run of its own, and why any folder could
    not be searched."""
    try:
        files.list_folder(files.normalize(path))
    except CheckpointError:  # It is no folder, or opening it will say what else is wrong.
        return [Run.of(".", opening.locate(path), cache)], []
    runs, warnings = _runs_below(files.normalize(path), cache, ignore)
    if runs or warnings:
        return runs, warnings
    return [Run.of(".", opening.locate(path, ignore), cache)], []


def run_around(path: Path, cache: DiskCache, ignore: Sequence[str] = ()) -> tuple[Run, str]:
    """The run that a folder or a checkpoint belongs to, and the series that it stands for."""
    checkpoints, named = opening.run_around(path, ignore)
    own = Run.of(os.fspath(path), checkpoints, cache)
    series = choosing.newest(named, own.problem_of).series
    return _with_surroundings(own, path, cache, ignore), series


def run_with_events(checkpoint: Checkpoint) -> Run | None:
    """The checkpoint as a run with its event files, if they lie where trainers put them."""
    if not checkpoint.source.files:
        return None
    path, name = files.split(checkpoint.path)
    with suppress(CheckpointError):
        folder = files.list_folder(path)
        while not ((logs := _log_folders(folder)) or folder.event_files):
            if not (is_save_folder(folder.name) or may_hold_one_save(path, in_parts=False)):
                return None
            path, name = files.split(path)
            folder = files.list_folder(path)
        # This may be a whole project, with its data sets.
        others = set(folder.subfolders) - {name, *logs}
        search = Search([SearchRoot(path, ignore=tuple(f"/{glob.escape(n)}" for n in others))])
        search.scan()
        for run in search.run_names:
            if any(found.source.path == checkpoint.path for found in search.members(run).values()):
                return Run(run, [checkpoint], {}, logdir=search.logdir)
    return None


def _log_folders(folder: files.Folder) -> list[str]:
    named = filter(_LOG_FOLDERS.fullmatch, folder.subfolders)
    return [name for name in named if _has_events(files.join(folder.path, name), levels=2)]


def _has_events(path: str, levels: int) -> bool:
    try:
        folder = files.list_folder(path)
    except CheckpointError:
        return False
    inner = folder.subfolders[-_NEWEST_LOGS:] if levels else []
    below = (_has_events(files.join(path, name), levels - 1) for name in inner)
    return bool(folder.event_files) or any(below)


def _runs_below(
    folder: str, cache: DiskCache, ignore: Sequence[str]
) -> tuple[list[Run], list[str]]:
    catalog = Catalog([SearchRoot(folder, ignore=tuple(ignore))], cache)
    catalog.scan()
    for advice in catalog.advice:
        logger.warning(advice)
    return [run for run in catalog.runs() if run.checkpoints], catalog.warnings


def _with_surroundings(own: Run, path: Path, cache: DiskCache, ignore: Sequence[str]) -> Run:
    """The run with the event files in its folder, and with what could not be searched there."""
    folder, member = files.normalize(path), own.checkpoints[-1]
    if not all(c.path.startswith(files.join(folder, "")) for c in own.checkpoints):
        # The path is one save's, and a search of any folder above it could take for ever.
        around = run_with_events(member)
        return own._replace(logdir=around.logdir._replace(own_name=around.name)) if around else own
    runs, unlisted = _runs_below(folder, cache, ignore)
    logdirs = (r.logdir._replace(own_name=r.name) for r in runs if member.version in r.version)
    return own._replace(logdir=next(logdirs, own.logdir), unlisted=unlisted)
