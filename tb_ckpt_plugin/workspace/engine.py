"""Where scans run, and the cache of their results."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, TypeVar

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.budget import Budget
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import THREADS, Group, Scanner
from tb_ckpt_plugin.scan.versions import require_versions, versions
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for
from tb_ckpt_plugin.workspace.rates import Rates

R = TypeVar("R")

_SAVE_SECONDS = 1.0
_SAVE_RESULTS = 1000
#: Among many tensors, those with fewer elements are measured faster than they are looked up.
_MANY = 200
_WORTH_CACHING = 4096
_CONNECT_SECONDS = 10
#: A cluster's tasks are larger than a thread's, to outweigh the cost of scheduling them.
_CLUSTER_SIZES = Sizes(task_elements=32 << 20)


class Engine:
    """Scans on threads or, given a scheduler's address, on a Dask cluster."""

    def __init__(self, scheduler: str | None = None, cache: DiskCache | None = None) -> None:
        self.cache = cache or DiskCache()
        self._scheduler = scheduler
        self._client: Any = None
        self._checked: set[str] = set()
        self._lock = threading.Lock()

    def scanner(
        self, report: Callable[[float], None] = lambda share: None, budget: Budget | None = None
    ) -> Scanner:
        """The `budget` is given the rates that were measured here."""
        rates = Rates(self.cache, self._scheduler)
        scanner = self._scanner(rates, report)
        scanner.budget = budget or Budget()
        scanner.budget.rate = rates.of
        return scanner

    def _scanner(self, rates: Rates, report: Callable[[float], None]) -> Scanner:
        if not self._scheduler:
            return _CachingScanner(self.cache, rates, None, report)
        client = self._connected()
        threads = max(THREADS, self._checked_threads(client))
        executor = client.get_executor(pure=False)
        return _ClusterScanner(
            self.cache,
            rates,
            executor,
            report,
            in_flight=2 * threads,
            sizes=_CLUSTER_SIZES,
        )

    def _checked_threads(self, client: Any) -> int:
        """The workers' threads. It refuses a cluster whose results could differ from ours."""
        expected = versions()
        try:
            threads = client.nthreads()
            if not threads:
                raise CheckpointError(f"the scheduler {self._scheduler} has no workers")
            if unchecked := [worker for worker in threads if worker not in self._checked]:
                client.run_on_scheduler(require_versions, expected, "the scheduler")
                client.run(require_versions, expected, "a worker", workers=unchecked)
                self._checked = set(threads)
        except CheckpointError:
            raise
        except Exception as error:  # Most likely this package cannot be imported there.
            raise CheckpointError(
                f"the cluster at {self._scheduler} needs this version of tb-ckpt-plugin on its"
                f" scheduler and all its workers: {error!r}"
            ) from error
        return int(sum(threads.values()))

    def _connected(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise Unsupported("a scheduler needs Dask: pip install distributed") from None
        with self._lock:
            if self._client is None or self._client.status != "running":
                try:
                    # A default client would capture other users of Dask in the process.
                    self._client = Client(
                        self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                    )
                except (OSError, ValueError) as error:
                    raise CheckpointError(
                        f"cannot reach the scheduler {self._scheduler}: {error}"
                    ) from None
            return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


class _CachingScanner(Scanner):
    def __init__(
        self,
        cache: DiskCache,
        rates: Rates,
        executor: Executor | None,
        report: Callable[[float], None],
        **options: Any,
    ) -> None:
        super().__init__(executor, report, **options)
        self._cache, self._rates = cache, rates

    def recall(self, key: str, kind: type[R]) -> R | None:
        return self._cache.get({key_for(key): kind}).get(key_for(key))

    def remember(self, key: str, value: Any) -> None:
        self._cache.put({key_for(key): value})

    def cached(self, measures: Sequence[Measure[Any]]) -> dict[int, Any]:
        entries = [(measure, key) for measure in measures if (key := _key(measure))]
        known = self._cache.get({key: measure.result_type for measure, key in entries})
        return {id(measure): known[key] for measure, key in entries if key in known}

    def _result_of(self, future: Future[R]) -> R:
        # Only the waits are timed, because `report` may pause a scan.
        started = time.monotonic()
        result = future.result()
        self._rates.add_time(time.monotonic() - started)
        return result

    def run_groups(self, groups: Sequence[Group]) -> Iterator[list[Any]]:
        smallest = _WORTH_CACHING if sum(map(len, groups)) > _MANY else 0
        worthwhile = (m for g in groups if g and g[0].tensors[0].size >= smallest for m in g)
        entries = [(measure, key) for measure in worthwhile if (key := _key(measure))]
        if not entries:
            yield from super().run_groups(groups)
            return
        keys = {id(measure): key for measure, key in entries}
        known = self._cache.get({key: measure.result_type for measure, key in entries})
        missing = [[m for m in group if keys.get(id(m)) not in known] for group in groups]
        computed = super().run_groups(missing)
        unsaved: dict[bytes, Any] = {}
        saved_at = time.monotonic()
        try:
            for group, measures in zip(groups, missing, strict=True):
                fresh = dict(zip(map(id, measures), next(computed), strict=True))
                self._rates.add_read(measures)
                for measure, result in fresh.items():
                    if measure in keys and not isinstance(result, CheckpointError):
                        unsaved[keys[measure]] = result
                if len(unsaved) >= _SAVE_RESULTS or time.monotonic() - saved_at > _SAVE_SECONDS:
                    self._cache.put(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                yield [fresh[id(m)] if id(m) in fresh else known[keys[id(m)]] for m in group]
        finally:
            self._cache.put(unsaved)


class _ClusterScanner(_CachingScanner):
    def _submit(self, work: Callable[[], R]) -> Future[R]:
        # Each task checks again, because workers may join during the scan.
        return super()._submit(partial(_run_checked, versions(), work))

    def _result_of(self, future: Future[R]) -> R:
        try:
            return super()._result_of(future)
        except CheckpointError:
            raise
        except Exception as error:  # A lost scheduler, or a worker without this package.
            raise CheckpointError(f"the cluster could not run the scan: {error!r}") from error


def _run_checked(expected: dict[str, str], work: Callable[[], R]) -> R:
    require_versions(expected, "a worker")
    return work()


def _key(measure: Measure[Any]) -> bytes | None:
    try:
        measure.require_possible()
    except CheckpointError:
        return None
    if measure.cache_key is None:
        return None
    return key_for(measure.cache_key, *(tensor.identity() for tensor in measure.tensors))
