"""Runs by their paths, as the command and the Python API name them."""

import os

from tb_ckpt_plugin.discovery.opening import locate, series_around
from tb_ckpt_plugin.discovery.runs import find_runs
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache

Path = str | os.PathLike[str]


def runs_at(path: Path, cache: DiskCache) -> list[Run]:
    """The runs below a folder, or one checkpoint as a run of its own."""
    try:
        runs = find_runs(path)
    except NotFound:
        runs = {}
    return [Run.of(name, found, cache) for name, found in (runs or {".": locate(path)}).items()]


def run_around(path: Path, cache: DiskCache) -> Run:
    """The run in a folder, or the series of a checkpoint."""
    return Run.of(os.fspath(path), series_around(path), cache)
