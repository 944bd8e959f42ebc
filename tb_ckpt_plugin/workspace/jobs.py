"""Slow work in the background: done once for each key, and dropped when nobody asks any more."""

from __future__ import annotations

import copy
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from typing import Any, Generic, TypeVar, cast

import cachetools
import msgspec

from tb_ckpt_plugin.errors import TooLarge
from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.scan.budget import Estimate

T = TypeVar("T")
U = TypeVar("U")

ABANDONED_SECONDS = 10.0
#: A paused job holds its memory, so in the end it is dropped too.
_PAUSED_SECONDS = 3600.0
#: The time left goes by the progress of about this many seconds, once there are a few.
_PACE_SECONDS, _LEAST_PACE_SECONDS = 30, 2
#: A slow client takes in this much of a result in a second.
_RECEIVED_BYTES = 2 * MIB
_KEPT_SECONDS = 120
_KEPT_BYTES = 192 * MIB
#: A result is charged at least this much, which caps their number.
_LEAST_BYTES = 100_000
#: Snapshots are at least this far apart, and take at most a fifth of the time.
_SNAPSHOT_SECONDS = 0.1
#: Each is also encoded for a poll, so large ones are rarer: this many bytes in a second.
_SNAPSHOT_BYTES = 20 * MIB


class _Abandoned(Exception):
    pass


class Held(Exception):
    """Raised by work that will not go on until the user agrees to its cost."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate


class Slow(Record, Generic[T], frozen=True):
    """The result of slow work or, until it is `done`, as much as has been published.

    Work with an `estimate` is held: it would take that long, and nobody has asked for all of it.
    Work under way has a `job` to halt it by, and its `revision` differs whenever the result does.
    """

    done: bool
    progress: float
    result: T | None
    estimate: Estimate | None = None
    seconds_left: float | None = None
    job: str | None = None
    revision: str | None = None

    def map(self, convert: Callable[[T], U]) -> Slow[U]:
        result = None if self.result is None else convert(self.result)
        converted: Any = msgspec.structs.replace(self, result=result)
        return cast(Slow[U], converted)

    def without_result(self) -> Slow[Any]:
        return msgspec.structs.replace(self, result=None)


class Job(Generic[T]):
    def __init__(self, patience: float) -> None:
        #: Other threads read this, so it is replaced and never changed.
        self.result: T | None = None
        self.progress = 0.0
        self.error: Exception | None = None
        self.finished = threading.Event()
        #: Set when there is something worth answering with at once.
        self.has_news = threading.Event()
        self.asked_at = time.monotonic()
        self.id = secrets.token_hex(6)
        self.estimate: Estimate | None = None
        #: The names of the variables that the last poll had on screen.
        self.on_screen: Collection[str] = ()
        self._revision = 0
        self._is_wanted = threading.Event()
        #: Times with the progress at each, about a second apart.
        self._pace: deque[tuple[float, float]] = deque(maxlen=_PACE_SECONDS)
        self._patience = patience
        self._snapshot: Callable[[], T] | None = None
        self._next_snapshot = 0.0

    def preview(self, result: T) -> None:
        """Give a first result to whoever waits, at once."""
        self.result = result
        self._revision += 1
        self.has_news.set()

    @property
    def nbytes(self) -> int:
        return getattr(self.result, "nbytes", 0)

    @property
    def is_abandoned(self) -> bool:
        """A client does not poll while it receives a result, so a large one earns more time."""
        patience = self._patience + self.nbytes / _RECEIVED_BYTES
        return time.monotonic() - self.asked_at > patience

    def ask(self) -> None:
        self.asked_at = time.monotonic()
        self._is_wanted.set()

    def halt(self, *, pause: bool) -> None:
        if pause:
            self._is_wanted.clear()
        else:
            self.asked_at = -math.inf
            self._is_wanted.set()

    def so_far(self) -> Slow[T]:
        # The revision is read first, so that it is never newer than the result.
        revision, left, pace = f"{self.id}.{self._revision}", None, self._pace.copy()
        if pace and (seconds := time.monotonic() - pace[0][0]) >= _LEAST_PACE_SECONDS:
            gained = self.progress - pace[0][1]
            left = seconds * (1 - self.progress) / gained if gained else None
        share = min(self.progress, 0.99)
        return Slow(False, share, self.result, self.estimate, left, self.id, revision)

    def flush(self) -> None:
        """Build the partial result that was last offered."""
        if self._snapshot:
            self.result, self._snapshot = self._snapshot(), None
            self._revision += 1

    def publish(self, snapshot: Callable[[], T]) -> None:
        """Offer a partial result. It is built on the job's own thread, and not too often."""
        self._snapshot = snapshot
        self.report(0)

    def report(self, share: float) -> None:
        """Note progress. This is also where work that nobody wants is stopped."""
        if not self._is_wanted.is_set():
            self._is_wanted.wait(_PAUSED_SECONDS)
            self._pace.clear()
        self.progress, now = max(self.progress, share), time.monotonic()
        if share and (not self._pace or now - self._pace[-1][0] >= 1):
            self._pace.append((now, self.progress))
        if self.is_abandoned:
            raise _Abandoned
        if self._snapshot and now >= self._next_snapshot:
            self.flush()
            by_size = self.nbytes / _SNAPSHOT_BYTES
            by_time = 5 * (time.monotonic() - now)
            self._next_snapshot = now + max(_SNAPSHOT_SECONDS, by_size, by_time)


class Jobs:
    """A result that holds much memory says so in its `nbytes`."""

    def __init__(self, patience: float = ABANDONED_SECONDS) -> None:
        self._patience = patience
        self._lock = threading.Lock()
        #: Running, or finished and not yet handed to anyone.
        self._open: dict[Hashable, Job[Any]] = {}
        self._kept: cachetools.TTLCache[Hashable, Job[Any]] = cachetools.TTLCache(
            _KEPT_BYTES,
            _KEPT_SECONDS,
            getsizeof=lambda job: max(job.nbytes, _LEAST_BYTES),
        )

    def poll(
        self,
        key: Hashable,
        work: Callable[[Job[T]], T],
        wait: float,
        on_screen: Collection[str] = (),
    ) -> Slow[T]:
        """Start `work` unless it is under way or done, and wait for it a little."""
        with self._lock:
            for other, unclaimed in list(self._open.items()):
                if unclaimed.finished.is_set() and unclaimed.is_abandoned:
                    self._close(other, unclaimed)
            job = self._open.get(key) or self._kept.get(key)
            if job is None:
                job = self._open[key] = Job(self._patience)
                job.ask()
                # A daemon, so that Ctrl-C need not wait for a scan.
                threading.Thread(target=_run, args=(job, work), daemon=True).start()
            job.on_screen, had_ended = on_screen, job.finished.is_set()
            job.ask()
        (job.finished if job.has_news.is_set() else job.has_news).wait(wait)
        if not job.finished.is_set():
            return job.so_far()
        with self._lock:
            self._close(key, job)
        if isinstance(job.error, _Abandoned):
            # A poll that was waiting when its job was stopped must not start it again.
            return self.poll(key, work, wait, on_screen) if had_ended else Slow(False, 0, None)
        if job.error:
            raise copy.copy(job.error) from job.error
        return job.so_far() if job.estimate else Slow(True, 1.0, job.result)

    def halt(self, ids: Collection[str], *, pause: bool) -> None:
        """Stop these jobs now, or pause them until they are next polled."""
        with self._lock:
            for job in self._open.values():
                if job.id in ids:
                    job.halt(pause=pause)

    def _close(self, key: Hashable, job: Job[Any]) -> None:
        """A failure is not kept, so that asking again tries again. Nor is an estimate."""
        if self._open.get(key) is job and not self._open.pop(key).error and not job.estimate:
            with suppress(ValueError):  # It is larger than the whole cache.
                self._kept[key] = job

    def forget(self, matches: Callable[[Any], bool]) -> None:
        """Drop the finished results whose keys match."""
        with self._lock:
            for key in list(filter(matches, self._kept)):
                self._kept.pop(key, None)

    def finish(self, key: Hashable, work: Callable[[Job[T]], T]) -> T:
        """The result, however long it takes."""
        while not (answer := self.poll(key, work, self._patience / 4)).done:
            if answer.estimate:
                raise TooLarge("that needs a long scan first; read all of it, or narrow it")
        assert answer.result is not None
        return answer.result


def _run(job: Job[T], work: Callable[[Job[T]], T]) -> None:
    try:
        try:
            job.result = work(job)
        except Held as held:
            job.flush()
            job.estimate = held.estimate
    except Exception as error:
        job.result, job.error = None, error
    job.finished.set()
    job.has_news.set()
