"""One checkpoint, from any of the ways in which people spell its path."""

import os
from collections.abc import Sequence
from contextlib import suppress

from tb_ckpt_plugin.derived.checkpoint import DerivableCheckpoint
from tb_ckpt_plugin.discovery import choosing, labels, ordering, surroundings
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint, place_all
from tb_ckpt_plugin.discovery.save_folders import LEVELS
from tb_ckpt_plugin.discovery.walk import walk
from tb_ckpt_plugin.errors import CheckpointError, Gone, NotFound
from tb_ckpt_plugin.formats import identify
from tb_ckpt_plugin.formats.recognition import declared
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files

#: Deep enough for `run/checkpoints/123/variables`.
_RUN_DEPTH = 3
#: Deep enough for the chunk `kernel/c/0/0/0/0` of a zarr array.
_CHUNK_DEPTH = 6


def open_checkpoint(path: str | os.PathLike[str]) -> DerivableCheckpoint:
    """The checkpoint at `path`: its prefix, any one of its files, or a folder.

    A folder gives its newest checkpoint, passing over one that is still being written.
    Raises `CheckpointError` if there is none, or if its variables cannot be listed.
    """
    newest = choosing.newest(locate(path))
    newest.ask(lambda contents: None)
    return DerivableCheckpoint.of(newest)


def locate(path: str | os.PathLike[str], ignore: Sequence[str] = ()) -> list[Checkpoint]:
    """The one checkpoint that `path` names or, for a folder, those of its run, oldest first."""
    wanted = files.normalize(path)
    parent, name = files.split(wanted)
    beside = surroundings.directly_in(parent)
    for found in beside:
        if wanted in (found.source.path, *(file.path for file in found.source.files)):
            return [_with_step(found, beside)]
    file = None
    # S3 refuses to say that a key is missing, unless its folder may be listed.
    with suppress(CheckpointError):
        file = files.look_up(wanted)
    if file is None:
        return _in_folder(wanted, ignore)
    if source := identify(file):
        found = LocatedCheckpoint(
            source, parent, (), names.printable(name), labels.read_label(name)
        )
        return [_with_step(found, [found])]
    if name in declared().marker_files:
        return _in_folder(parent)
    if folder := _checkpoint_around(file):
        return locate(folder)
    raise NotFound(f"{wanted} is not a checkpoint in any format that we know")


def _checkpoint_around(file: files.File) -> str | None:
    """The nearest folder further up that is a checkpoint and counts `file` among its own."""
    folder = files.split(file.path)[0]
    for _ in range(_CHUNK_DEPTH):
        folder = files.split(folder)[0]
        for visit in walk(folder, depth=0):
            if any(file in source.files for source in visit.sources):
                return folder
    return None


def run_around(
    path: str | os.PathLike[str], ignore: Sequence[str] = ()
) -> tuple[list[Checkpoint], list[Checkpoint]]:
    """All the checkpoints of the run that `path` lies in, and those that it names."""
    located = locate(path, ignore)
    # A checkpoint's name begins with what it is called in its run's folder.
    folder, name = files.split(located[-1].path)
    for _ in range(LEVELS + 2):
        if names.printable(name) == located[-1].name.partition("/")[0]:
            if len(located) > 1 and folder.startswith(files.normalize(path)):
                break
            run = located if _refusal(folder) else _in_folder(folder, ignore)
            return run if located[-1].name in (c.name for c in run) else located, located
        folder, name = files.split(folder)
    return located, located


def _refusal(folder: str) -> CheckpointError | None:
    try:
        files.list_folder(folder)
    except CheckpointError as error:
        return None if isinstance(error, Gone) else error
    return None


def _with_step(found: LocatedCheckpoint, beside: list[LocatedCheckpoint]) -> Checkpoint:
    """One checkpoint with the step that it has in its run, keeping what was read to learn that."""
    checkpoint = Checkpoint(found.source, found.name, series=found.label.series)

    def members() -> list[LocatedCheckpoint]:
        near = [*beside, *surroundings.in_sibling_folders(found)]
        return [f for f in near if (f.run, f.label.series) == (found.run, found.label.series)]

    def stored(source: CheckpointFiles) -> ordering.StoredStep:
        is_own = source is found.source
        return ordering.stored_in(checkpoint) if is_own else ordering.read_stored(source)

    series = ordering.Series(members, stored)
    checkpoint.step, checkpoint.epoch = series.step(found), series.epoch(found)
    return checkpoint


def _in_folder(path: str, ignore: Sequence[str] = ()) -> list[Checkpoint]:
    parent, name = files.split(path)
    try:
        folder = files.list_folder(path)
    except Gone:
        if refusal := _refusal(parent):  # The path may be a prefix, which only a listing shows.
            raise refusal from None
        beside = surroundings.directly_in(parent)
        hint = names.suggestion(name, (files.split(found.source.path)[1] for found in beside))
        raise NotFound(f"there is no checkpoint or folder at {path}{hint}") from None
    members = surroundings.in_save(path)
    for inner in declared().weight_folders.intersection(folder.subfolders):
        members = members or surroundings.in_save(files.join(path, inner))
    # A folder of steps may itself lie in a save, and is a run all the same.
    if not members or any(len(found.save or "") > len(path) for found in members):
        run = _only_run(path, ignore)
        if [found.source.path for found in run] == [path]:  # This spares reading it twice.
            return [_with_step(run[0], run)]
        return ordering.arrange(run, ordering.read_stored)
    # The rest of each series lies in the folders beside this one.
    opened = {found.source.path: _with_step(found, members) for found in members}
    arranged = ordering.arrange(members, lambda source: ordering.stored_in(opened[source.path]))
    return [opened[checkpoint.path] for checkpoint in arranged]


def _only_run(path: str, ignore: Sequence[str]) -> list[LocatedCheckpoint]:
    runs: dict[tuple[str, ...], list[LocatedCheckpoint]] = {}
    for found in place_all(walk(path, depth=_RUN_DEPTH, ignore=ignore)):
        runs.setdefault(found.run, []).append(found)
    if not runs:
        raise NotFound(f"there is no checkpoint in {path}")
    if () in runs or len(runs) == 1:
        return runs[min(runs)]
    listed = ", ".join("/".join(run) for run in sorted(runs)[:5])
    raise NotFound(f"{path} holds {len(runs)} runs; name one of them, such as {listed}")
