"""One checkpoint, from any of the ways in which people spell its path."""

import os

from tb_ckpt_plugin.core import files, names
from tb_ckpt_plugin.core.checkpoint import Checkpoint
from tb_ckpt_plugin.core.errors import BeingWritten, Gone, NotFound, Unsupported
from tb_ckpt_plugin.discovery import labels, ordering
from tb_ckpt_plugin.discovery.placement import Found, place_all
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.formats import identify

#: Deep enough for `run/checkpoints/123/variables`.
_RUN_DEPTH = 3


def open_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """The checkpoint at `path`: its prefix, any one of its files, or a folder.

    A folder gives its newest checkpoint, passing over one that is still being written.
    Raises `CheckpointError` if there is none, or if its variables cannot be listed.
    """
    *older, newest = locate(path)
    if older and isinstance(newest.problem(), BeingWritten | Unsupported):
        newest = next((c for c in reversed(older) if c.problem() is None), newest)
    newest.ask(lambda contents: None)
    return newest


def locate(path: str | os.PathLike[str]) -> list[Checkpoint]:
    """The one checkpoint that `path` names or, for a folder, those of its run, oldest first."""
    wanted = files.normalize(path)
    parent, name = files.split(wanted)
    if single := _find_single(wanted):
        return [single]
    file = files.look_up(wanted)
    if file is None:
        return _in_folder(wanted)
    if source := identify(file):
        found = Found(source, parent, (), names.printable(name), labels.read_label(name))
        return [_alone(found, [found])]
    if name in ("checkpoint", "saved_model.pb"):  # These stand for their folders.
        return _in_folder(parent)
    raise NotFound(f"{wanted} is not a checkpoint in any format that we know")


def series_around(path: str | os.PathLike[str]) -> list[Checkpoint]:
    """Like `locate`, but one checkpoint brings the rest of its series."""
    located = locate(path)
    if len(located) > 1:
        return located
    [own] = located
    # A checkpoint's name begins with what it is called in its run's folder.
    folder, name = files.split(own.path)
    for _ in range(_RUN_DEPTH):
        if names.printable(name) == own.name.partition("/")[0]:
            return [c for c in _in_folder(folder) if c.series == own.series] or located
        folder, name = files.split(folder)
    return located


def _find_single(path: str) -> Checkpoint | None:
    """The checkpoint that has the normalized `path` as its prefix or as one of its files."""
    beside = _directly_in(files.split(path)[0])
    for found in beside:
        if path in (found.source.path, *(file.path for file in found.source.files)):
            return _alone(found, beside)
    return None


def _alone(found: Found, beside: list[Found]) -> Checkpoint:
    """One checkpoint with its step, keeping what was read to learn that."""
    checkpoint = Checkpoint(found.source, found.name, series=found.label.series)
    own = ordering.stored_in(checkpoint)
    # Only the rest of the series tells a first save from a counter that nobody advances.
    series = (
        [f for f in beside if f.label.series == checkpoint.series] if own.step == 0 else [found]
    )
    arranged = ordering.arrange(
        series, lambda s: own if s is found.source else ordering.read_stored(s)
    )
    placed = next(other for other in arranged if other.source is found.source)
    checkpoint.step, checkpoint.epoch = placed.step, placed.epoch
    return checkpoint


def _is_one_save(name: str) -> bool:
    return name == "variables" or labels.is_number(name) or labels.is_step_folder(name)


def _directly_in(path: str) -> list[Found]:
    """What `path` holds, named and numbered after the folders above it where they tell."""
    try:
        folder = files.list_folder(path)
    except Gone:
        return []
    above, name = files.split(path)
    parent = None
    if name == "variables":
        top = Visit(files.Folder(files.split(above)[0], [], []), None, ())
        parent = Visit(files.Folder(above, [], [name]), top, ())
    elif _is_one_save(name):
        parent = Visit(files.Folder(above, [], []), None, ())
    return place_all([Visit(folder, parent, ())])


def _in_folder(path: str) -> list[Checkpoint]:
    parent, name = files.split(path)
    try:
        folder = files.list_folder(path)
    except Gone:
        hint = names.suggestion(name, (files.split(f.source.path)[1] for f in _directly_in(parent)))
        raise NotFound(f"there is no checkpoint or folder at {path}{hint}") from None
    members = _directly_in(path) if _is_one_save(name) else []
    if not members and "variables" in folder.subfolders:
        members = _directly_in(files.join(path, "variables"))
    return ordering.arrange(members or _only_run(path), ordering.read_stored)


def _only_run(path: str) -> list[Found]:
    runs: dict[tuple[str, ...], list[Found]] = {}
    for found in place_all(walk(path, warn=lambda message: None, depth=_RUN_DEPTH)):
        runs.setdefault(found.run, []).append(found)
    if not runs:
        raise NotFound(f"there is no checkpoint in {path}")
    if () in runs or len(runs) == 1:
        return runs[min(runs)]
    listed = ", ".join("/".join(run) for run in sorted(runs)[:5])
    raise NotFound(f"{path} holds {len(runs)} runs; name one of them, such as {listed}")
