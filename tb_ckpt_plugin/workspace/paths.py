"""Runs by their paths, as the command and the Python API name them."""

import os

from tb_ckpt_plugin.discovery.opening import locate, series_around
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog, Logdir, Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache

Path = str | os.PathLike[str]


def runs_at(path: Path, cache: DiskCache) -> list[Run]:
    """The runs below a folder, or one checkpoint as a run of its own."""
    return _runs_below(path, cache) or [Run.of(".", locate(path), cache)]


def run_around(path: Path, cache: DiskCache) -> Run:
    """The run in a folder, or the series of a checkpoint."""
    own = Run.of(os.fspath(path), series_around(path), cache)
    return own._replace(logdir=_logdir_around(own, files.normalize(path), cache))


def _runs_below(path: Path, cache: DiskCache) -> list[Run]:
    catalog = Catalog([SearchRoot(files.normalize(path))], cache)
    catalog.scan()
    return [run for run in catalog.runs() if run.checkpoints]


def _logdir_around(own: Run, path: str, cache: DiskCache) -> Logdir:
    """The event files of the run's folder, under the name that `own` goes by."""
    is_folder = own.checkpoints[-1].path.startswith(files.join(path, ""))
    for run in _runs_below(path, cache) if is_folder else ():
        if run.version[-1] in own.version:
            return run.logdir._replace(own_name=run.name)
    return Logdir()
