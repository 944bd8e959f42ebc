"""Whole-tensor work as a map over blocks, with results that merge."""

from __future__ import annotations

import copy
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.scan import tasks
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.tasks import Task

R = TypeVar("R")
T = TypeVar("T")

#: Past this many, threads only queue for the GIL and hold more blocks in memory.
THREADS = min(
    6, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
#: What opening a tensor costs, in elements.
_OVERHEAD = 8000


@cache
def shared_threads() -> Executor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="tb-ckpt")


if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=shared_threads.cache_clear)


class Scanner:
    """Runs measures on an executor, a few tasks at a time so that other scans get their turn.

    `report` hears what share of the current `run` is done. It may raise, to cancel.
    """

    def __init__(
        self,
        executor: Executor | None = None,
        report: Callable[[float], None] = lambda share: None,
        *,
        in_flight: int = 2 * THREADS,
        task_elements: int = 2 << 20,
    ) -> None:
        self._executor = executor or shared_threads()
        self.report = report
        self._in_flight = in_flight
        self._task_elements = task_elements

    def within(self, start: float, end: float) -> Scanner:
        """A scanner for the part of the work that lies between these shares."""
        part = copy.copy(self)
        part.report = lambda share: self.report(start + share * (end - start))
        return part

    def each(self, items: Sequence[T]) -> Iterator[tuple[T, Scanner]]:
        """Every item with a scanner for its equal share of the work."""
        for position, item in enumerate(items):
            self.report(position / len(items))
            yield item, self.within(position / len(items), (position + 1) / len(items))

    def recall(self, key: str, kind: type[T]) -> T | None:
        """What `remember` was given for `key`, decoded as `kind`, or None."""
        return None

    def remember(self, key: str, value: Any) -> None:
        """Only a scanner with a cache does."""

    def one(self, measure: Measure[R]) -> R:
        [result] = self.run([measure])
        if isinstance(result, CheckpointError):
            raise result
        return result

    def run(self, measures: Sequence[Measure[R]]) -> Iterator[R | CheckpointError]:
        """Each measure's result or error, in order, as soon as it is known."""
        results: dict[int, R | CheckpointError] = {}
        total = sum(measure.tensors[0].size for measure in measures) or 1
        done = given = 0
        for owners, task, parts in self._completed(self._tasks(measures, results)):
            for owner, (measure, box), part in zip(owners, task, parts, strict=True):
                so_far = results.get(owner)
                if so_far is None or isinstance(part, CheckpointError):
                    results[owner] = part
                elif not isinstance(so_far, CheckpointError):
                    results[owner] = measure.merge(so_far, part)
                done += boxes.size_of(box)
            self.report(done / total)
            while given < owners[-1]:
                yield self._final(measures[given], results.pop(given, None))
                given += 1
        for rest in range(given, len(measures)):
            yield self._final(measures[rest], results.pop(rest, None))

    @staticmethod
    def _final(measure: Measure[R], result: R | CheckpointError | None) -> R | CheckpointError:
        return measure.empty() if result is None else result

    def _tasks(
        self, measures: Sequence[Measure[R]], results: dict[int, R | CheckpointError]
    ) -> Iterator[tuple[list[int], Task]]:
        owners: list[int] = []
        task: Task = []
        cost = 0
        for owner, measure in enumerate(measures):
            try:
                measure.require_possible()
            except CheckpointError as error:
                results[owner] = error.with_traceback(None)
                continue
            for box in measure.boxes():
                owners.append(owner)
                task.append((measure, box))
                cost += boxes.size_of(box) + _OVERHEAD
                if cost >= self._task_elements:
                    yield owners, task
                    owners, task, cost = [], [], 0
                    if isinstance(results.get(owner), CheckpointError):
                        break
        if task:
            yield owners, task

    def _completed(
        self, planning: Iterator[tuple[list[int], Task]]
    ) -> Iterator[tuple[list[int], Task, list[Any]]]:
        # Merging in the order of submission makes every sum the same from run to run.
        running: deque[tuple[list[int], Task, Future[list[Any]]]] = deque()
        try:
            while True:
                while len(running) < self._in_flight and (planned := next(planning, None)):
                    running.append((*planned, self._executor.submit(tasks.run, planned[1])))
                if not running:
                    return
                owners, task, future = running.popleft()
                yield owners, task, self._result_of(future)
        finally:
            for _, _, future in running:
                future.cancel()

    def _result_of(self, future: Future[list[Any]]) -> list[Any]:
        return future.result()
