"""The runs in some places, kept up to date. Clients reach files only by the names in here."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import cachetools

from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.discovery import ordering
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.walk import CUT_SHORT
from tb_ckpt_plugin.errors import CheckpointError, Gone, NotFound
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.locks import lock_for
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.overlap import overlapped
from tb_ckpt_plugin.workspace import known_faults
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.footprint import footprint
from tb_ckpt_plugin.workspace.headers import THREADS, ByVersion, Headers
from tb_ckpt_plugin.workspace.logdir import Logdir
from tb_ckpt_plugin.workspace.search import Search

_OPEN_BYTES = 384 * MIB
#: An open checkpoint counts as this much at least, which caps their number.
_LEAST_OPEN_BYTES = MIB

Progress = Callable[[float], None]


class Run(NamedTuple):
    name: str
    checkpoints: list[Checkpoint]
    #: By checkpoint name.
    problems: dict[str, CheckpointError]
    #: By checkpoint name.
    stored: Mapping[str, ordering.StoredStep] = {}
    logdir: Logdir = Logdir()
    #: By checkpoint name.
    faults: Mapping[str, known_faults.Fault] = {}
    #: Why any of its folders could not be searched. They may hold more saves.
    unlisted: Sequence[str] = ()

    @classmethod
    def of(cls, name: str, checkpoints: list[Checkpoint], cache: DiskCache) -> Run:
        headers = Headers(cache).read([checkpoint.source for checkpoint in checkpoints])
        return cls(
            name, checkpoints, _problems(checkpoints, headers), _stored(checkpoints, headers)
        )

    @property
    def version(self) -> tuple[str, ...]:
        return tuple(checkpoint.version for checkpoint in self.checkpoints)

    def problem_of(self, checkpoint: Checkpoint) -> CheckpointError | None:
        return self.problems.get(checkpoint.name)


class Catalog(Search):
    def __init__(self, places: list[SearchRoot], cache: DiskCache) -> None:
        super().__init__(places)
        self._cache, self.headers = cache, Headers(cache)
        #: Each run as it was last put in order, with the members that it was made from.
        self._arranged_from: dict[str, tuple[dict[str, LocatedCheckpoint], Run]] = {}
        #: The runs whose headers have been read before, so that only new saves cost anything.
        self._ever_read: set[str] = set()
        self._open: cachetools.LRUCache[str, Checkpoint] = cachetools.LRUCache(_OPEN_BYTES, _weight)
        self._read = cachetools.cached(
            self._open, key=lambda checkpoint: checkpoint.version, lock=threading.Lock()
        )(_read)

    def outline(self) -> Iterator[Run]:
        """The runs without reading any file: a run not yet read has its steps from names."""
        found = self._found
        for name in list(self._arranged_from):
            if name not in found:
                self._arranged_from.pop(name, None)
        return (self._outlined(name, members) for name, members in found.items())

    def _outlined(self, name: str, members: dict[str, LocatedCheckpoint]) -> Run:
        def stored(source: CheckpointFiles) -> ordering.StoredStep:
            return self.headers.known(source) or ordering.StoredStep()

        before, run = self._arranged_from.get(name, (None, None))
        if run is None or before != members:
            run = Run(name, ordering.arrange(members.values(), stored), {})
        self._arranged_from[name] = members, run
        return run

    def runs(
        self, report: Progress = lambda share: None, shown: Collection[str] | None = None
    ) -> Iterator[Run]:
        """The runs as the last scan found them, with their stored steps and their problems.

        Those that are `shown` come first. The others are left out if they are in a large remote
        logdir and were never read, since each header is paid for.
        """
        found, is_frugal = self._found, shown is not None and self.is_large
        first = [name for name in shown or () if name in found]
        for position, name in enumerate(dict.fromkeys([*first, *found])):
            members, is_wanted = found[name], name in first or name in self._ever_read
            is_remote = any(files.is_remote(member.folder) for member in members.values())
            if is_wanted or not (is_frugal and is_remote):
                yield self._examined(name, members, partial(report, position / len(found)))

    def _examined(
        self, name: str, members: dict[str, LocatedCheckpoint], tick: Callable[[], None]
    ) -> Run:
        before, run = self._arranged_from.get(name, (None, None))
        if run and run.stored and not run.problems and before == members:
            faults = known_faults.recall(run.checkpoints, self._cache)
            run = run._replace(logdir=self.logdir, faults=faults)
        else:
            run = self._arranged(name, list(members.values()), tick)
        self._arranged_from[name] = members, run
        self._ever_read.add(name)
        return run

    def _arranged(
        self, run: str, members: list[LocatedCheckpoint], tick: Callable[[], None] = lambda: None
    ) -> Run:
        headers = self.headers.read([found.source for found in members], tick)
        checkpoints = ordering.arrange(members, lambda source: headers[source.version][0])
        problems = _problems(checkpoints, headers)
        left = [c for c in checkpoints if not isinstance(problems.get(c.name), Gone)]
        faults = known_faults.recall(left, self._cache)
        return Run(run, left, problems, _stored(left, headers), self.logdir, faults)

    def run(self, run: str) -> Run:
        """The run's listed checkpoints, with their files as they are now."""
        self.scan_once()
        if run not in self._found:
            self.scan(fresh=False)
        left = self._arranged(run, self._current(run, list(self.members(run).values())))
        if not left.checkpoints:
            raise Gone(f"the checkpoints of run {run!r} are gone: their files were deleted")
        return left._replace(unlisted=self._unlisted_in(run))

    def _unlisted_in(self, run: str) -> list[str]:
        """The last scan's warnings about the run's own folders, or about the whole search."""
        members = self.members(run).values()
        folders = {files.join(files.split(f.save)[0] if f.save else f.folder, "") for f in members}
        return [t for t in self.warnings if t.startswith(CUT_SHORT) or any(f in t for f in folders)]

    def checkpoint(self, run: str, name: str) -> Checkpoint:
        """The checkpoint as it is now, with its variables listed. Its step is not filled in."""
        if name not in self._found.get(run, ()):
            self.scan_once()
        if name not in self._found.get(run, ()):
            self.scan(fresh=False)
        with self._lock:
            was_deleted = name not in self._found.get(run, ()) and (run, name) in self._deleted
            members = {} if was_deleted else self.members(run)
        if not was_deleted and name not in members:
            hint = names.suggestion(name, members)
            raise NotFound(f"run {run!r} has no checkpoint {name!r}{hint}")
        left = [] if was_deleted else self._current(run, [members[name]])
        if not left:
            raise Gone(f"{name} of run {run!r} is gone: its files were deleted")
        return self.kept(Checkpoint(left[0].source, name))

    def kept(self, checkpoint: Checkpoint) -> Checkpoint:
        """It with its variables listed or, if one of that version is still open, that one."""
        with lock_for(checkpoint.version):
            opened: Checkpoint = self._read(checkpoint)
        return opened

    def _current(self, run: str, members: list[LocatedCheckpoint]) -> list[LocatedCheckpoint]:
        """Those left, with their files as they are now: unless known whole, there may be more."""
        sources_in = cache(_sources_in)

        def now(found: LocatedCheckpoint) -> LocatedCheckpoint | None:
            source = found.source
            is_current = self.headers.known(source) and all(map(files.seems_current, source.files))
            if is_current or not source.files:
                return found
            with lock_for(found.folder):
                fresh = sources_in(found.folder).get(source.path)
            return found._replace(source=fresh) if fresh else None

        left = list(filter(None, overlapped(now, members, THREADS)))
        if left != members:
            self.distrust(run)
        return left


def _problems(checkpoints: list[Checkpoint], headers: ByVersion) -> dict[str, CheckpointError]:
    return {c.name: problem for c in checkpoints if (problem := headers[c.version][1])}


def _stored(checkpoints: list[Checkpoint], headers: ByVersion) -> dict[str, ordering.StoredStep]:
    return {c.name: headers[c.version][0] for c in checkpoints}


def _sources_in(folder: str) -> dict[str, CheckpointFiles]:
    try:
        return {s.path: s for s in find_sources(files.list_folder(folder, fresh=False))}
    except Gone:
        return {}


def _read(checkpoint: Checkpoint) -> Checkpoint:
    with collector_paused():
        checkpoint.ask(lambda contents: contents.variables)
    # Listing takes several reads, and a save in between would mix two versions.
    if not files.is_remote(checkpoint.path):
        checkpoint.require_current()
    return checkpoint


def _weight(checkpoint: Checkpoint) -> int:
    # However large they are, the two sides of a comparison must stay open.
    return min(max(footprint(checkpoint.variables), _LEAST_OPEN_BYTES), _OPEN_BYTES // 2)
