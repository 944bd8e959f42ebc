"""What fills the disk? Each save's files, with those that several saves share counted once."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.overlap import overlapped
from tb_ckpt_plugin.workspace import headers
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for


class SaveUsage(NamedTuple):
    files: list[str]
    bytes: int
    #: None if its variables cannot be listed.
    optimizer_bytes: int | None
    #: The path of the checkpoint whose files its own are links to.
    link_to: str | None
    #: The bytes that are not already counted under another checkpoint.
    own_bytes: int


class RunUsage(NamedTuple):
    #: By checkpoint name.
    saves: dict[str, SaveUsage]

    @property
    def bytes(self) -> int:
        return sum(save.own_bytes for save in self.saves.values())

    @property
    def optimizer_bytes(self) -> int:
        own = (save for save in self.saves.values() if not save.link_to)
        return sum(min(save.optimizer_bytes or 0, save.own_bytes) for save in own)


class DiskUsage:
    """Make it before the catalog reads its headers, so that each is parsed once."""

    def __init__(self, catalog: Catalog, cache: DiskCache) -> None:
        self._catalog, self._cache = catalog, cache
        self._optimizer_bytes: dict[str, int | None] = {}
        catalog.headers.on_parsed = self._measure

    def of(self, runs: Sequence[Run]) -> dict[str, RunUsage]:
        """By run name."""
        everything = [checkpoint for run in runs for checkpoint in run.checkpoints]
        self._measure_all([c for run in runs for c in run.checkpoints if not run.problem_of(c)])
        held: dict[Checkpoint, list[File]] = {}
        claimed = {file.path for checkpoint in everything for file in checkpoint.source.files}
        for whole in overlapped(lambda run: self._whole_saves(run, claimed), runs, headers.THREADS):
            held |= whole
        shared = _shared(held, self._catalog.places[0].path)
        usage = {}
        for checkpoint in everything:
            owners = {file: shared.get((checkpoint, file)) for file in held[checkpoint]}
            largest = max(checkpoint.source.files, key=lambda file: file.size, default=None)
            original = owners.get(largest) if largest else None
            usage[checkpoint] = SaveUsage(
                [file.path for file in owners],
                sum(file.size for file in owners),
                self._optimizer_bytes.get(checkpoint.version),
                original.path if original and original is not checkpoint else None,
                sum(file.size for file, owner in owners.items() if owner is None),
            )
        return {run.name: RunUsage({c.name: usage[c] for c in run.checkpoints}) for run in runs}

    def _measure(self, checkpoint: Checkpoint) -> None:
        with suppress(CheckpointError):
            stored = [variable for variable in checkpoint.variables if not variable.tied_to]
            optimizer = sum(variable.nbytes for variable in stored if variable.role == "optimizer")
            # Compressed files hold fewer bytes than their values have, and are shared out evenly.
            total = max(sum(variable.nbytes for variable in stored), checkpoint.nbytes, 1)
            self._optimizer_bytes[checkpoint.version] = optimizer * checkpoint.nbytes // total

    def _measure_all(self, checkpoints: Sequence[Checkpoint]) -> None:
        keys = {c.version: key_for("optimizer bytes", c.version) for c in checkpoints}
        known, cached = self._optimizer_bytes, self._cache.get(dict.fromkeys(keys.values(), int))
        known |= {version: cached[key] for version, key in keys.items() if key in cached}
        unknown = [c for c in checkpoints if c.version not in known]
        list(overlapped(lambda c: self._measure(c.unread()), unknown, headers.THREADS))
        self._cache.put({k: known[v] for v, k in keys.items() if v in known and k not in cached})

    def _whole_saves(self, run: Run, claimed: set[str]) -> dict[Checkpoint, list[File]]:
        """What no checkpoint in a save's own folder claims, such as a tokenizer, is its model's."""
        located = self._catalog.members(run.name)
        held = {checkpoint: list(checkpoint.source.files) for checkpoint in run.checkpoints}
        in_folder: dict[str, list[Checkpoint]] = defaultdict(list)
        for checkpoint in run.checkpoints:
            if folder := _own_folder(located[checkpoint.name]):
                in_folder[folder].append(checkpoint)
        for folder, parts in in_folder.items():
            model = max(parts, key=lambda c: (not choosing.is_auxiliary(c), c.nbytes))
            with suppress(CheckpointError):  # It is listed with that problem.
                below = self._catalog.listing(folder).all_files
                held[model] += (f for f in below if f.path not in claimed)
        return held


def _own_folder(found: LocatedCheckpoint) -> str | None:
    """A save's folder, or an export's, which has `saved_model.pb` beside `variables`."""
    is_export = found.source.stands_for_folder and files.split(found.folder)[1] == "variables"
    return found.save or (files.split(found.folder)[0] if is_export else None)


def _shared(
    held: Mapping[Checkpoint, Iterable[File]], root: str
) -> dict[tuple[Checkpoint, File], Checkpoint]:
    """For each file that is a link to another listed file, the checkpoint which owns that."""
    alike: dict[Hashable, list[tuple[Checkpoint, File]]] = defaultdict(list)
    for checkpoint, own in held.items():
        for file in own:
            # Some file systems give no inode numbers, and two disks may give the same one.
            if file.inode and file.inode[0]:
                alike[file[1:]].append((checkpoint, file))
    groups = (group for group in alike.values() if len(group) > 1)
    return dict(pair for group in groups for pair in _links(group, root))


def _links(
    group: Sequence[tuple[Checkpoint, File]], root: str
) -> Iterator[tuple[tuple[Checkpoint, File], Checkpoint]]:
    """A symlink is never the original. Of hard links, a numbered save is, rather than `best`."""

    def rank(member: tuple[Checkpoint, File]) -> tuple[bool, bool]:
        checkpoint, file = member
        direct = os.path.join(os.path.realpath(root), os.path.relpath(file.path, root))
        return os.path.realpath(file.path) != direct, not any(map(str.isdigit, checkpoint.name))

    original = min(group, key=rank)
    return ((member, original[0]) for member in group if member is not original)
