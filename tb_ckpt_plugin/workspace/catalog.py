"""The runs in some places, kept up to date. Clients reach files only by the names in here."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import cachetools

from tb_ckpt_plugin.discovery import ordering
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import group_runs
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import CheckpointError, Gone, NotFound
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace import known_faults
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.footprint import footprint
from tb_ckpt_plugin.workspace.headers import ByVersion, Headers

_OPEN_BYTES = 384 * MIB
#: An open checkpoint counts as this much at least, which caps their number.
_LEAST_OPEN_BYTES = MIB

Progress = Callable[[float], None]


class Logdir(NamedTuple):
    """What a scan found around a run, from which its event files are chosen."""

    run_names: Sequence[str] = ()
    #: The paths of the folders with event files, by the names that TensorBoard gives them.
    event_folders: Mapping[str, str] = {}
    #: The run's name among `run_names`, if it goes by another.
    own_name: str | None = None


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


class Catalog:
    def __init__(self, places: list[SearchRoot], cache: DiskCache) -> None:
        self.places = places
        self.warnings: list[str] = []
        #: Set as soon as a scan meets any checkpoint.
        self.has_checkpoints = threading.Event()
        self._cache, self._headers = cache, Headers(cache)
        self._found: dict[str, dict[str, LocatedCheckpoint]] = {}
        self.logdir = Logdir()
        self._last_read: dict[str, Run] = {}
        self._scan_lock = threading.Lock()
        self._scan_began = -1.0
        self._lock = threading.Lock()
        self._deleted: cachetools.LRUCache[tuple[str, str], bool] = cachetools.LRUCache(10_000)
        self._open: cachetools.LRUCache[str, Checkpoint] = cachetools.LRUCache(_OPEN_BYTES, _weight)
        self._opening = threading.Condition()
        self._read = cachetools.cached(
            self._open, key=lambda checkpoint: checkpoint.version, condition=self._opening
        )(_read)

    @property
    def run_names(self) -> list[str]:
        return list(self._found)

    def scan(self, *, fresh: bool = True, unless_ever: bool = False) -> None:
        """Look at the folders again. Callers that wait together share one scan."""
        asked = 0 if unless_ever else time.perf_counter()
        with self._scan_lock:
            if self._scan_began > asked:
                return
            self._scan_began = time.perf_counter()
            warnings: list[str] = []
            event_folders: dict[str, str] = {}

            def visit(place: SearchRoot) -> Iterator[Visit]:
                for visited in walk(place.path, warnings.append, fresh=fresh):
                    if visited.sources:
                        self.has_checkpoints.set()
                    if visited.has_events:
                        name = names.printable(place.run_name(visited.parts))
                        event_folders.setdefault(name, visited.folder.path)
                    yield visited

            runs = group_runs(self.places, visit)
            found = {run: {f.name: f for f in members} for run, members in runs.items()}
            with self._lock:
                for run, members in self._found.items():
                    lost = members.keys() - found.get(run, {}).keys()
                    self._deleted.update(((run, name), True) for name in lost)
                self.logdir = Logdir(list(found), event_folders)
                self._found, self.warnings = found, [names.printable(w) for w in warnings[:20]]

    def outline(self) -> Iterator[Run]:
        """The runs without reading any file: a run not yet read has its steps from names."""

        def stored(source: CheckpointFiles) -> ordering.StoredStep:
            return self._headers.known(source) or ordering.StoredStep()

        for name, members in self._found.items():
            last = self._last_read.get(name)
            sources = {found.source.files for found in members.values()}
            if not last or sources != {checkpoint.source.files for checkpoint in last.checkpoints}:
                last = self._last_read[name] = Run(
                    name, ordering.arrange(members.values(), stored), {}
                )
            yield last

    def runs(self, report: Progress = lambda share: None) -> Iterator[Run]:
        """The runs as the last scan found them, with their stored steps and their problems."""
        found, read = self._found, {}
        for position, (name, members) in enumerate(found.items()):
            tick = partial(report, position / len(found))
            read[name] = self._arranged(name, list(members.values()), tick)
            yield read[name]
        self._last_read = read

    def _arranged(
        self, run: str, members: list[LocatedCheckpoint], tick: Callable[[], None] = lambda: None
    ) -> Run:
        headers = self._headers.read([found.source for found in members], tick)
        checkpoints = ordering.arrange(members, lambda source: headers[source.version][0])
        problems = _problems(checkpoints, headers)
        left = [c for c in checkpoints if not isinstance(problems.get(c.name), Gone)]
        faults = known_faults.recall(left, self._cache)
        return Run(run, left, problems, _stored(left, headers), self.logdir, faults)

    def run(self, run: str) -> Run:
        """The run's listed checkpoints, with their files as they are now."""
        if run not in self._found:
            self.scan(fresh=False)
        left = self._arranged(run, list(self._current(self._members(run).values())))
        if not left.checkpoints:
            raise Gone(f"the checkpoints of run {run!r} are gone: their files were deleted")
        return left

    def unlisted_in(self, run: str) -> list[str]:
        """The last scan's warnings about the run's own folders."""
        folders = [
            files.split(f.save)[0] if f.save else f.folder for f in self._members(run).values()
        ]
        return [
            text for text in self.warnings if any(files.join(f, "") in text for f in set(folders))
        ]

    def checkpoint(self, run: str, name: str) -> Checkpoint:
        """The checkpoint as it is now, with its variables listed. Its step is not filled in."""
        if not self._found:
            self.scan(unless_ever=True)
        if name not in self._found.get(run, ()):
            self.scan(fresh=False)
        with self._lock:
            was_deleted = name not in self._found.get(run, ()) and (run, name) in self._deleted
        found = None
        if not was_deleted:
            members = self._members(run)
            if name not in members:
                raise NotFound(
                    f"run {run!r} has no checkpoint {name!r}{names.suggestion(name, members)}"
                )
            found = next(self._current([members[name]]), None)
        if found is None:
            raise Gone(f"{name} of run {run!r} is gone: its files were deleted")
        return self.kept(Checkpoint(found.source, found.name))

    def kept(self, checkpoint: Checkpoint) -> Checkpoint:
        """It with its variables listed or, if one of that version is still open, that one."""
        opened: Checkpoint = self._read(checkpoint)
        return opened

    def _members(self, run: str) -> dict[str, LocatedCheckpoint]:
        members = self._found.get(run)
        if members is None:
            raise NotFound(f"there is no run {run!r}{names.suggestion(run, self._found)}")
        return members

    def _current(self, members: Iterable[LocatedCheckpoint]) -> Iterator[LocatedCheckpoint]:
        """Those left, with their files as they are now: unless known whole, there may be more."""
        sources_in = cache(_sources_in)
        for found in members:
            source = found.source
            is_current = self._headers.known(source) and all(map(files.seems_current, source.files))
            if is_current or not source.files:
                yield found
            elif now := sources_in(found.folder).get(source.path):
                yield found._replace(source=now)


def _problems(checkpoints: list[Checkpoint], headers: ByVersion) -> dict[str, CheckpointError]:
    return {c.name: problem for c in checkpoints if (problem := headers[c.version][1])}


def _stored(checkpoints: list[Checkpoint], headers: ByVersion) -> dict[str, ordering.StoredStep]:
    return {c.name: headers[c.version][0] for c in checkpoints}


def _sources_in(folder: str) -> dict[str, CheckpointFiles]:
    try:
        return {s.path: s for s in find_sources(files.list_folder(folder, fresh=False))}
    except Gone:
        return {}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A long list of variables is many objects and no garbage, so collecting only slows it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(checkpoint: Checkpoint) -> Checkpoint:
    with _collector_paused():
        checkpoint.ask(lambda contents: contents.variables)
    # Listing takes several reads, and a save in between would mix two versions.
    if not files.is_remote(checkpoint.path):
        checkpoint.require_current()
    return checkpoint


def _weight(checkpoint: Checkpoint) -> int:
    # However large they are, the two sides of a comparison must stay open.
    return min(max(footprint(checkpoint.variables), _LEAST_OPEN_BYTES), _OPEN_BYTES // 2)
