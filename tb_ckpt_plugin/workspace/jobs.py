"""Slow work in the background: done once for each key, and dropped when nobody asks any more."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar

import cachetools

from tb_ckpt_plugin.limits import MIB

T = TypeVar("T")

ABANDONED_SECONDS = 10.0
_KEPT_SECONDS = 120
_KEPT_BYTES = 192 * MIB
#: Small results count as this much, which also caps their number.
_LEAST_BYTES = 100_000


class _Abandoned(Exception):
    pass


class Outcome(NamedTuple):
    done: bool
    progress: float
    #: The result, or as much of it as the job has published.
    result: Any


class Job(Generic[T]):
    def __init__(self, patience: float) -> None:
        #: The work may set this early, to something that it goes on filling in.
        self.result: T | None = None
        #: What the result holds in memory, if that is much.
        self.nbytes = 0
        self.progress = 0.0
        self.error: Exception | None = None
        self.finished = threading.Event()
        #: Set when there is something worth answering with at once.
        self.has_news = threading.Event()
        self.asked_at = time.monotonic()
        self._patience = patience

    def preview(self, result: T) -> None:
        """Offer a first result to whoever waits, without keeping them waiting for the last."""
        self.result = result
        self.has_news.set()

    def report(self, share: float) -> None:
        """Note progress. This is also where work that nobody wants is stopped."""
        self.progress = max(self.progress, share)
        if time.monotonic() - self.asked_at > self._patience:
            raise _Abandoned


class Jobs:
    def __init__(self, patience: float = ABANDONED_SECONDS) -> None:
        self._patience = patience
        self._lock = threading.Lock()
        self._running: dict[Hashable, Job[Any]] = {}
        self._finished: cachetools.TTLCache[Hashable, Job[Any]] = cachetools.TTLCache(
            _KEPT_BYTES,
            _KEPT_SECONDS,
            getsizeof=lambda job: min(max(job.nbytes, _LEAST_BYTES), _KEPT_BYTES // 2),
        )

    def poll(self, key: Hashable, work: Callable[[Job[T]], T], wait: float) -> Outcome:
        """Start `work` unless it is under way or done, and wait for it a little."""
        with self._lock:
            job = self._running.get(key) or self._finished.get(key)
            if job is None:
                job = self._running[key] = Job(self._patience)
                # A daemon, so that Ctrl-C need not wait for a scan.
                threading.Thread(target=self._run, args=(key, job, work), daemon=True).start()
            job.asked_at = time.monotonic()
        is_first_look = not job.has_news.is_set()
        (job.has_news if is_first_look else job.finished).wait(wait)
        done = job.finished.is_set()
        if isinstance(job.error, _Abandoned):
            return self.poll(key, work, wait)
        if done and job.error:
            with self._lock:
                self._finished.pop(key, None)  # Once told, so that asking again tries again.
            raise copy.copy(job.error) from job.error
        return Outcome(done, 1.0 if done else min(job.progress, 0.99), job.result)

    def finish(self, key: Hashable, work: Callable[[Job[T]], T]) -> T:
        """The result, however long it takes."""
        while not (outcome := self.poll(key, work, self._patience / 4)).done:
            pass
        result: T = outcome.result
        return result

    def _run(self, key: Hashable, job: Job[T], work: Callable[[Job[T]], T]) -> None:
        try:
            job.result = work(job)
        except Exception as error:
            job.result, job.error = None, error
        with self._lock:
            del self._running[key]
            if not isinstance(job.error, _Abandoned):
                self._finished[key] = job
        job.finished.set()
        job.has_news.set()
