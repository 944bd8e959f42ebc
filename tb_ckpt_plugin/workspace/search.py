"""The checkpoints that lie in some places, found from listings alone."""

import itertools
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import cachetools

from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.discovery.census import Census
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import group_runs
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import SETTLING_SECONDS
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.logdir import Logdir, MembersByRun

#: Up to this many checkpoints, the tab looks at every one of them each time.
FEW_CHECKPOINTS = 200
#: A first scan shows what it has after this long, and again whenever its time has doubled.
_PREVIEW_SECONDS = 0.5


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
        #: The runs whose files have been seen to change since the last scan began.
        self._distrusted: set[str] = set()
        #: By path: the folders with checkpoints or event files, and those above them.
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
            with self._lock:
                distrusted, self._distrusted = self._distrusted, set()
            if shown is not None and self.is_large:
                for run in self._finished.keys() - distrusted.union(shown):
                    earlier.update(self._finished[run])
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
        with self._lock:
            self._distrusted.add(run)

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
        self.warnings, self.advice = list(map(names.printable, warnings)), _advice(censuses)
        self._update(visits)
        self._finished = {
            run: dict(_finished(members.values(), self._visits, began))
            for run, members in self._found.items()
        }

    def _update(self, visits: Mapping[SearchRoot, list[Visit]]) -> None:
        by_path: dict[str, Visit] = {}
        for visit in itertools.chain(*visits.values()):
            by_path.update((up.folder.path, up) for up in visit.lineage())
        if not _are_alike(by_path, self._visits):
            found = _grouped(visits)
            logdir = Logdir.of(found, visits)
            with self._lock:
                for run, members in self._found.items():
                    lost = members.keys() - found.get(run, {}).keys()
                    self._deleted.update(((run, name), True) for name in lost)
                self.logdir, self._found = logdir, found
        self._visits = by_path


def _are_alike(now: Mapping[str, Visit], before: Mapping[str, Visit]) -> bool:
    """Whether the folders have the same names and checkpoints, and so make the same runs."""
    return now.keys() == before.keys() and all(
        (visit.folder, visit.sources) == (before[path].folder, before[path].sources)
        for path, visit in now.items()
    )


def _grouped(visits: Mapping[SearchRoot, list[Visit]]) -> MembersByRun:
    with collector_paused():
        runs = group_runs(list(visits), visits.__getitem__)
        return {run: {found.name: found for found in members} for run, members in runs.items()}


def _advice(censuses: Iterable[Census]) -> list[str]:
    return [names.printable(text) for census in censuses if (text := census.why_slow())]


def _finished(
    run: Collection[LocatedCheckpoint], visits: Mapping[str, Visit], now: float
) -> Iterator[tuple[str, Visit]]:
    """The folders that hold one numbered save each, other than the run's last."""
    saves = [f for f in run if f.save and f.label.number is not None]
    if not saves or files.is_remote(saves[0].folder):
        return
    before = min(max(found.source.modified_ns for found in run), (now - SETTLING_SECONDS) * 1e9)
    for found in saves:
        visit = visits[found.folder]
        is_old = all(source.files and source.modified_ns < before for source in visit.sources)
        # A folder's date says nothing of the files in its subfolders.
        if is_old and not visit.folder.subfolders:
            yield found.folder, visit
