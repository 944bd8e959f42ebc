"""The checkpoints that lie in some places, found from listings alone."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cachetools

from tb_ckpt_plugin.discovery.census import Census
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import group_runs
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import SETTLING_SECONDS
from tb_ckpt_plugin.storage import files

#: Up to this many checkpoints, the tab looks at every one of them each time.
FEW_CHECKPOINTS = 200
#: A first scan shows what it has after this long, and again whenever its time has doubled.
_PREVIEW_SECONDS = 0.5

MembersByRun = dict[str, dict[str, LocatedCheckpoint]]


class Logdir(NamedTuple):
    """What a scan found around a run, from which its event files are chosen."""

    run_names: Sequence[str] = ()
    #: The paths of the folders with event files, by the names that TensorBoard gives them.
    event_folders: Mapping[str, str] = {}
    #: The run's name among `run_names`, if it goes by another.
    own_name: str | None = None


class Search:
    def __init__(self, places: list[SearchRoot]) -> None:
        self.places = places
        #: What could not be searched.
        self.warnings: list[str] = []
        #: Which folders made the search slow. Nothing was left out for that.
        self.advice: list[str] = []
        #: Set as soon as a scan meets any checkpoint.
        self.has_checkpoints = threading.Event()
        self.logdir = Logdir()
        #: By run and name. It is partial until the first scan ends.
        self._found: MembersByRun = {}
        self._has_scanned = False
        self._scan_lock = threading.Lock()
        #: When the last scan began, and the last one that took nothing for granted.
        self._began = self._thorough_began = -1.0
        #: By run and path: the folders of older saves, which a trainer has finished with.
        self._finished: dict[str, dict[str, Visit]] = {}
        self._visits: dict[str, Visit] = {}
        self._lock = threading.Lock()
        self._deleted: cachetools.LRUCache[tuple[str, str], bool] = cachetools.LRUCache(10_000)

    @property
    def run_names(self) -> list[str]:
        return list(self._found)

    @property
    def is_large(self) -> bool:
        return sum(map(len, self._found.values())) > FEW_CHECKPOINTS

    def scan(
        self,
        *,
        fresh: bool = True,
        since: float | None = None,
        shown: Collection[str] | None = None,
    ) -> None:
        """Look at the folders again, unless a scan began after `since`, by default this call.

        Given the runs that are `shown`, the older saves of other runs in a large logdir are taken
        to be unchanged while their folders have the same names.
        """
        asked = time.perf_counter() if since is None else since
        with self._scan_lock:
            if (self._thorough_began if fresh and shown is None else self._began) > asked:
                return
            began, earlier = time.perf_counter(), {}
            if shown is not None and self.is_large:
                for run, visits in list(self._finished.items()):
                    earlier.update({} if run in shown else visits)
            self._scan(fresh, earlier)
            self._began, self._has_scanned = began, True
            self._thorough_began = began if fresh and not earlier else self._thorough_began

    def scan_once(self) -> None:
        """Wait for the first scan, starting it if need be."""
        if not self._has_scanned:
            self.scan(fresh=False, since=0)

    def watch_first_scan(self, watch: Callable[[], None]) -> None:
        """Like `scan_once`, calling `watch` now and then while the runs come in."""
        if not self._has_scanned:
            scanning = threading.Thread(target=self.scan_once, daemon=True)
            scanning.start()
            while scanning.is_alive():
                scanning.join(_PREVIEW_SECONDS / 5)
                watch()
            self.scan_once()  # If that one failed, this one raises its error.

    def members(self, run: str) -> dict[str, LocatedCheckpoint]:
        members = self._found.get(run)
        if members is None:
            raise NotFound(f"there is no run {run!r}{names.suggestion(run, self._found)}")
        return members

    def listing(self, folder: str) -> files.Folder:
        """The folder as the last scan saw it, if it was on the way to a checkpoint."""
        known = self._visits.get(folder)
        return known.folder if known else files.list_folder(folder, fresh=False)

    def distrust(self, run: str) -> None:
        """Make the next scan look at each of the run's files."""
        self._finished.pop(run, None)

    def _scan(self, fresh: bool, earlier: Mapping[str, Visit]) -> None:
        warnings: list[str] = []
        visits: dict[SearchRoot, list[Visit]] = {place: [] for place in self.places}
        censuses: list[Census] = []
        began, wait, parent = time.time(), _PREVIEW_SECONDS, None
        for place, kept in visits.items():
            censuses.append(census := Census(place.path))
            for visit in walk(
                place.path,
                warnings.append,
                fresh=fresh,
                ignore=place.ignore,
                earlier=earlier,
                census=census,
            ):
                # Between two folders' children, no run has only some of its saves.
                is_due = visit.parent is not parent and time.time() - began >= wait
                if is_due and not self._has_scanned:
                    self._found, self.advice = _grouped(visits), _advice(censuses)
                    wait = 2 * (time.time() - began)
                parent = visit.parent
                if visit.sources:
                    self.has_checkpoints.set()
                if visit.sources or visit.has_events:
                    kept.append(visit)
        found, event_folders = _grouped(visits), dict[str, str]()
        for place, kept in visits.items():
            for visit in (visit for visit in kept if visit.has_events):
                name = names.printable(place.run_name(visit.parts))
                event_folders.setdefault(name, visit.folder.path)
        self._visits = {
            up.folder.path: up for kept in visits.values() for v in kept for up in v.lineage()
        }
        self._finished = {
            run: dict(_finished(members.values(), self._visits, began))
            for run, members in found.items()
        }
        with self._lock:
            for run, members in self._found.items():
                lost = members.keys() - found.get(run, {}).keys()
                self._deleted.update(((run, name), True) for name in lost)
            self.logdir, self.advice = Logdir(list(found), event_folders), _advice(censuses)
            self._found, self.warnings = found, list(map(names.printable, warnings))


def _grouped(visits: Mapping[SearchRoot, list[Visit]]) -> MembersByRun:
    runs = group_runs(list(visits), visits.__getitem__)
    return {run: {found.name: found for found in members} for run, members in runs.items()}


def _advice(censuses: Iterable[Census]) -> list[str]:
    return [names.printable(text) for census in censuses if (text := census.why_slow())]


def _finished(
    run: Collection[LocatedCheckpoint], visits: Mapping[str, Visit], now: float
) -> Iterator[tuple[str, Visit]]:
    """The folders that hold one numbered save each, other than the run's last."""
    newest = max(found.source.modified_ns for found in run)
    before = min(newest, (now - SETTLING_SECONDS) * 1e9)
    for found in run:
        visit = visits[found.folder]
        # A folder's date says nothing of the files in its subfolders.
        is_flat = not visit.folder.subfolders and not files.is_remote(found.folder)
        is_save = found.save and found.label.number is not None
        if is_flat and is_save and all(s.files and s.modified_ns < before for s in visit.sources):
            yield found.folder, visit
