"""One checkpoint, from any of the ways in which people spell its path."""

import os

from tb_ckpt_plugin.core import files, names
from tb_ckpt_plugin.core.checkpoint import Checkpoint
from tb_ckpt_plugin.core.errors import BeingWritten, CheckpointError, Gone, NotFound, Unsupported
from tb_ckpt_plugin.core.source import Source
from tb_ckpt_plugin.discovery import labels, ordering
from tb_ckpt_plugin.discovery.placement import Found, place_all
from tb_ckpt_plugin.discovery.save_folders import may_hold_one_save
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
    beside = _directly_in(parent)
    for found in beside:
        if wanted in (found.source.path, *(file.path for file in found.source.files)):
            return [_with_step(found, beside)]
    file = files.look_up(wanted)
    if file is None:
        return _in_folder(wanted)
    if source := identify(file):
        found = Found(source, parent, (), names.printable(name), labels.read_label(name))
        return [_with_step(found, [found])]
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


def _with_step(found: Found, beside: list[Found]) -> Checkpoint:
    """One checkpoint with the step that it has in its run, keeping what was read to learn that."""
    checkpoint = Checkpoint(found.source, found.name, series=found.label.series)

    def members() -> list[Found]:
        near = [*beside, *_in_sibling_folders(found)]
        return [f for f in near if (f.run, f.label.series) == (found.run, found.label.series)]

    def stored(source: Source) -> ordering.Stored:
        is_own = source is found.source
        return ordering.stored_in(checkpoint) if is_own else ordering.read_stored(source)

    series = ordering.Series(members, stored)
    checkpoint.step, checkpoint.epoch = series.step(found), series.epoch(found)
    return checkpoint


def _home(folder: str) -> str | None:
    """The folder that may be one save among others, and give its name to what `folder` holds."""
    above, name = files.split(folder)
    return above if name == "variables" else folder if may_hold_one_save(name) else None


def _visit(path: str) -> Visit:
    try:
        return Visit(files.list_folder(path), None, ())
    except CheckpointError:  # A folder may be open to us though the one above it is not.
        return Visit(files.Folder(path, [], []), None, ())


def _directly_in(path: str) -> list[Found]:
    """What `path` holds, named and numbered as a scan from further up would have it."""
    try:
        visits = [Visit(files.list_folder(path), None, ())]
    except Gone:
        return []
    if visits[0].sources and (home := _home(path)):
        visits = [*walk(home, depth=_RUN_DEPTH, above=_visit(files.split(home)[0]))]
    return [found for found in place_all(visits) if found.folder == path]


def _in_sibling_folders(found: Found) -> list[Found]:
    """For a save with a folder of its own: what the folders that are named like it hold."""
    home = _home(found.folder)
    if home is None or found.run:
        return []
    parent, own = files.split(home)
    above, series = _visit(parent), labels.read_label(own).series
    return place_all(
        visit
        for name in above.folder.subfolders
        if name != own and labels.read_label(name).series == series
        for visit in walk(files.join(parent, name), depth=_RUN_DEPTH, above=above)
    )


def _in_folder(path: str) -> list[Checkpoint]:
    parent, name = files.split(path)
    try:
        folder = files.list_folder(path)
    except Gone:
        hint = names.suggestion(name, (files.split(f.source.path)[1] for f in _directly_in(parent)))
        raise NotFound(f"there is no checkpoint or folder at {path}{hint}") from None
    members = _directly_in(path) if _home(path) else []
    if not members and "variables" in folder.subfolders:
        members = _directly_in(files.join(path, "variables"))
    if not members or members[0].run:
        return ordering.arrange(members or _only_run(path), ordering.read_stored)
    # The folder is one save, so the rest of each series lies in the folders beside it.
    opened = {found.source.path: _with_step(found, members) for found in members}
    arranged = ordering.arrange(members, lambda source: ordering.stored_in(opened[source.path]))
    return [opened[checkpoint.path] for checkpoint in arranged]


def _only_run(path: str) -> list[Found]:
    runs: dict[tuple[str, ...], list[Found]] = {}
    for found in place_all(walk(path, depth=_RUN_DEPTH)):
        runs.setdefault(found.run, []).append(found)
    if not runs:
        raise NotFound(f"there is no checkpoint in {path}")
    if () in runs or len(runs) == 1:
        return runs[min(runs)]
    listed = ", ".join("/".join(run) for run in sorted(runs)[:5])
    raise NotFound(f"{path} holds {len(runs)} runs; name one of them, such as {listed}")
