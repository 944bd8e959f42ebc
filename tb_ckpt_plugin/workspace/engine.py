"""Where scans run, and the cache that spares them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import THREADS, Scanner
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for

R = TypeVar("R")

_SAVE_SECONDS = 1.0
_SAVE_RESULTS = 1000
#: Among many tensors, those with fewer elements are measured faster than they are looked up.
_MANY = 200
_WORTH_CACHING = 4096
_CONNECT_SECONDS = 10
#: A cluster's tasks are larger than a thread's, to outweigh the cost of scheduling them.
_CLUSTER_TASK_ELEMENTS = 16 << 20


class Engine:
    """Scans on threads or, given a scheduler's address, on a Dask cluster."""

    def __init__(self, scheduler: str | None = None, cache: DiskCache | None = None) -> None:
        self.cache = cache or DiskCache()
        self._scheduler = scheduler
        self._client: Any = None
        self._lock = threading.Lock()

    def scanner(self, report: Callable[[float], None] = lambda share: None) -> Scanner:
        if not self._scheduler:
            return _CachingScanner(self.cache, None, report)
        client = self._connected()
        threads = max(THREADS, sum(client.nthreads().values()))
        executor = client.get_executor(pure=False)
        return _ClusterScanner(
            self.cache,
            executor,
            report,
            in_flight=2 * threads,
            task_elements=_CLUSTER_TASK_ELEMENTS,
        )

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
        executor: Executor | None,
        report: Callable[[float], None],
        **sizes: int,
    ) -> None:
        super().__init__(executor, report, **sizes)
        self._cache = cache

    def recall(self, key: str, kind: type[R]) -> R | None:
        return self._cache.get({key_for(key): kind}).get(key_for(key))

    def remember(self, key: str, value: Any) -> None:
        self._cache.put({key_for(key): value})

    def run(self, measures: Sequence[Measure[R]]) -> Iterator[R | CheckpointError]:
        smallest = _WORTH_CACHING if len(measures) > _MANY else 0
        keys = [_key(m) if m.tensors[0].size >= smallest else None for m in measures]
        known = self._cache.get(
            {k: m.result_type for m, k in zip(measures, keys, strict=True) if k}
        )
        computed = super().run(
            [m for m, key in zip(measures, keys, strict=True) if key not in known]
        )
        unsaved: dict[bytes, R] = {}
        saved_at = time.monotonic()
        try:
            for key in keys:
                if key and key in known:
                    yield known[key]
                    continue
                result = next(computed)
                if key and not isinstance(result, CheckpointError):
                    unsaved[key] = result
                if len(unsaved) >= _SAVE_RESULTS or time.monotonic() - saved_at > _SAVE_SECONDS:
                    self._cache.put(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                yield result
        finally:
            self._cache.put(unsaved)


class _ClusterScanner(_CachingScanner):
    def _result_of(self, future: Future[list[Any]]) -> list[Any]:
        try:
            return future.result()
        except Exception as error:  # A lost scheduler, or a worker without this package.
            raise CheckpointError(f"the cluster could not run the scan: {error!r}") from error


def _key(measure: Measure[Any]) -> bytes | None:
    try:
        measure.require_possible()
    except CheckpointError:
        return None
    if measure.cache_key is None:
        return None
    return key_for(measure.cache_key, *(tensor.identity() for tensor in measure.tensors))
