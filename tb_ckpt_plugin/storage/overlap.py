"""Overlaps calls that mostly wait, as those to a bucket or a network drive do."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

#: Threads only slow down work on a local disk, so they start after this many calls in a row have
#: each waited this long.
_SLOW_CALLS, _SLOW_SECONDS = 3, 0.0005


def overlapped(function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Like `map`, in order and only a little ahead of the caller."""
    remaining, slow = iter(items), 0
    for item in remaining:
        began = _time_waited()
        result = function(item)
        slow = slow + 1 if _time_waited() - began > _SLOW_SECONDS else 0
        yield result
        if slow == _SLOW_CALLS:
            yield from _on_threads(function, remaining, threads)


def _time_waited() -> float:
    return time.perf_counter() - time.thread_time()


def _on_threads(function: Callable[[T], U], items: Iterator[T], threads: int) -> Iterator[U]:
    from concurrent.futures import ThreadPoolExecutor  # Most commands never get here.

    pool = ThreadPoolExecutor(threads)
    try:
        started = (pool.submit(function, item) for item in items)
        ahead = deque(itertools.islice(started, 2 * threads))
        while ahead:
            yield ahead.popleft().result()
            ahead.extend(itertools.islice(started, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
