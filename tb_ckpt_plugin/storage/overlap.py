"""Overlaps calls that mostly wait, as those to a bucket or a network drive do."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

#: Threads only slow down work on a local disk, so they start after this many calls in a row have
#: each waited this long.
_SLOW_CALLS, _SLOW_SECONDS = 3, 0.0005
#: Handing a call to a thread costs more than a `stat`, so a long list goes in batches.
_TASKS_PER_THREAD, _LARGEST_TASK = 16, 8


def overlapped(function: Callable[[T], U], items: Sequence[T], threads: int) -> Iterator[U]:
    """Like `map`, in order and only a little ahead of the caller."""
    slow = 0
    for done, item in enumerate(items, 1):
        began = _time_waited()
        result = function(item)
        slow = slow + 1 if _time_waited() - began > _SLOW_SECONDS else 0
        yield result
        if slow == _SLOW_CALLS:
            yield from _on_threads(function, items[done:], threads)
            return


def _time_waited() -> float:
    return time.perf_counter() - time.thread_time()


def _on_threads(function: Callable[[T], U], items: Sequence[T], threads: int) -> Iterator[U]:
    from concurrent.futures import Future, ThreadPoolExecutor  # Most commands never get here.

    size = max(1, min(len(items) // (_TASKS_PER_THREAD * threads), _LARGEST_TASK))
    tasks = (map(function, items[start : start + size]) for start in range(0, len(items), size))
    pool = ThreadPoolExecutor(threads)
    try:
        started: Iterator[Future[list[U]]] = (pool.submit(list, task) for task in tasks)
        ahead = deque(itertools.islice(started, 2 * threads))
        while ahead:
            yield from ahead.popleft().result()
            ahead.extend(itertools.islice(started, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
