"""Slow work in the background: done once for each key, and dropped when nobody asks any more."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import cachetools

from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.model.text import Record

T = TypeVar("T")
U = TypeVar("U")

ABANDONED_SECONDS = 10.0
_KEPT_SECONDS = 120
_KEPT_BYTES = 192 * MIB
#: A result is charged at least this much, which caps their number.
_LEAST_BYTES = 100_000
#: Snapshots are at least this far apart, and take at most a fifth of the time.
_SNAPSHOT_SECONDS = 0.1


class _Abandoned(Exception):
    pass


class Slow(Record, Generic[T], frozen=True):
    """The result of slow work or, until it is `done`, as much as has been published."""

    done: bool
    progress: float
    result: T | None

    def map(self, convert: Callable[[T], U]) -> Slow[U]:
        return Slow(self.done, self.progress, None if self.result is None else convert(self.result))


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
        self._patience = patience
        self._snapshot: Callable[[], T] | None = None
        self._next_snapshot = 0.0

    def preview(self, result: T) -> None:
        """Give a first result to whoever waits, at once."""
        self.result = result
        self.has_news.set()

    def publish(self, snapshot: Callable[[], T]) -> None:
        """Offer a partial result. It is built on the job's own thread, and not too often."""
        self._snapshot = snapshot
        self.report(0)

    def report(self, share: float) -> None:
        """Note progress. This is also where work that nobody wants is stopped."""
        self.progress, now = max(self.progress, share), time.monotonic()
        if now - self.asked_at > self._patience:
            raise _Abandoned
        if self._snapshot and now >= self._next_snapshot:
            self.result, self._snapshot = self._snapshot(), None
            self._next_snapshot = now + max(_SNAPSHOT_SECONDS, 5 * (time.monotonic() - now))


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
            getsizeof=lambda job: max(getattr(job.result, "nbytes", 0), _LEAST_BYTES),
        )

    def poll(self, key: Hashable, work: Callable[[Job[T]], T], wait: float) -> Slow[T]:
        """Start `work` unless it is under way or done, and wait for it a little."""
        with self._lock:
            now = time.monotonic()
            for other, job in list(self._open.items()):
                if job.finished.is_set() and now - job.asked_at > self._patience:
                    self._close(other, job)
            if key not in self._open and key not in self._kept:
                self._open[key] = Job(self._patience)
                # A daemon, so that Ctrl-C need not wait for a scan.
                threading.Thread(target=_run, args=(self._open[key], work), daemon=True).start()
            job = self._open.get(key) or self._kept[key]
            job.asked_at = now
        (job.finished if job.has_news.is_set() else job.has_news).wait(wait)
        if not job.finished.is_set():
            return Slow(False, min(job.progress, 0.99), job.result)
        with self._lock:
            self._close(key, job)
        if isinstance(job.error, _Abandoned):
            return self.poll(key, work, wait)
        if job.error:
            raise copy.copy(job.error) from job.error
        return Slow(True, 1.0, job.result)

    def _close(self, key: Hashable, job: Job[Any]) -> None:
        """A failure is not kept, so that asking again tries again."""
        if self._open.get(key) is job and not self._open.pop(key).error:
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
            pass
        assert answer.result is not None
        return answer.result


def _run(job: Job[T], work: Callable[[Job[T]], T]) -> None:
    try:
        job.result = work(job)
    except Exception as error:
        job.result, job.error = None, error
    job.finished.set()
    job.has_news.set()
