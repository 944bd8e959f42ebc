"""Whole-tensor work as a map over blocks, with results that merge."""

from __future__ import annotations

import copy
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.scan import tasks
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.tasks import Block

R = TypeVar("R")
T = TypeVar("T")
#: Measures of tensors of one shape, which are read together.
Group = Sequence[Measure[Any]]

#: More threads would only wait for the GIL and hold more blocks in memory.
THREADS = min(
    6, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
#: The Python that a block and each of its tensors cost, counted as elements.
_BLOCK_OVERHEAD, _TENSOR_OVERHEAD = 2000, 32


@cache
def shared_threads() -> Executor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="tb-ckpt")


if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=shared_threads.cache_clear)


class _Planned(NamedTuple):
    """A block, with the position of its group and those of its measures in the group."""

    block: Block
    group: int
    places: Sequence[int]


class Scanner:
    """Runs measures on an executor, a few tasks at a time so that other scans get their turn.

    `report` is called with the share of the current run that is done. It may raise, to cancel.
    """

    def __init__(
        self,
        executor: Executor | None = None,
        report: Callable[[float], None] = lambda share: None,
        *,
        sizes: Sizes = Sizes(),  # noqa: B008 - it is immutable
        in_flight: int = 2 * THREADS,
    ) -> None:
        self._executor = executor or shared_threads()
        self.report = report
        self.sizes = sizes
        self._in_flight = in_flight

    def within(self, start: float, end: float) -> Scanner:
        """A scanner for the part of the work that lies between these shares."""
        part = copy.copy(self)
        part.report = lambda share: self.report(start + share * (end - start))
        return part

    def each(self, items: Sequence[T]) -> Iterator[tuple[T, Scanner]]:
        """Every item, with a scanner for its equal share of the work."""
        for position, item in enumerate(items):
            self.report(position / len(items))
            yield item, self.within(position / len(items), (position + 1) / len(items))

    def recall(self, key: str, kind: type[T]) -> T | None:
        """What `remember` was given for `key`, decoded as `kind`, or None."""
        return None

    def remember(self, key: str, value: Any) -> None:
        """Keep `value` for `recall`, if this scanner has a cache."""

    def one(self, measure: Measure[R]) -> R:
        [result] = self.run([measure])
        if isinstance(result, CheckpointError):
            raise result
        return result

    def run(self, measures: Sequence[Measure[R]]) -> Iterator[R | CheckpointError]:
        """Each measure's result or error, in order, as soon as it is known."""
        return (result for [result] in self.run_groups([(measure,) for measure in measures]))

    def run_groups(self, groups: Sequence[Group]) -> Iterator[list[Any]]:
        """Like `run`, with a list for each group. One read of a tensor serves its whole group.

        A block is held from the first measure that uses it to the last, so order matters.
        """
        results: dict[int, list[Any]] = {}
        total = sum(len(group) * group[0].tensors[0].size for group in groups if group) or 1
        done = given = 0
        for task, parts in self._completed(self._tasks(groups, results)):
            for (block, group, places), found in zip(task, parts, strict=True):
                merged = results[group]
                for place, measure, part in zip(places, block.measures, found, strict=True):
                    if merged[place] is None or isinstance(part, CheckpointError):
                        merged[place] = part
                    elif not isinstance(merged[place], CheckpointError):
                        merged[place] = measure.merge(merged[place], part)
                done += boxes.size_of(block.box) * len(places)
            self.report(done / total)
            while given < task[-1].group:
                yield _finished(groups[given], results.pop(given))
                given += 1
        for rest in range(given, len(groups)):
            yield _finished(groups[rest], results.pop(rest))

    def _tasks(
        self, groups: Sequence[Group], results: dict[int, list[Any]]
    ) -> Iterator[list[_Planned]]:
        task: list[_Planned] = []
        cost = 0
        for position, group in enumerate(groups):
            merged = results[position] = [_refusal(measure) for measure in group]
            if not (group and group[0].tensors[0].size):
                continue
            for box in group[0].blocks([t for m in group for t in m.tensors], self.sizes):
                places = [i for i, r in enumerate(merged) if not isinstance(r, CheckpointError)]
                if not places:
                    break
                measures = [group[place] for place in places]
                tensors = list({id(t): t for m in measures for t in m.tensors}.values())
                task.append(_Planned(Block(box, tensors, measures), position, places))
                cost += (boxes.size_of(box) + _TENSOR_OVERHEAD) * len(tensors) + _BLOCK_OVERHEAD
                if cost >= self.sizes.task_elements:
                    yield task
                    task, cost = [], 0
        if task:
            yield task

    def _completed(
        self, planning: Iterator[list[_Planned]]
    ) -> Iterator[tuple[list[_Planned], list[list[Any]]]]:
        # Merging in the order of submission makes every sum the same from run to run.
        running: deque[tuple[list[_Planned], Future[list[list[Any]]]]] = deque()
        try:
            while True:
                while len(running) < self._in_flight and (task := next(planning, None)):
                    running.append((task, self._submit([planned.block for planned in task])))
                if not running:
                    return
                task, future = running.popleft()
                yield task, self._result_of(future)
        finally:
            for _, future in running:
                future.cancel()

    def _submit(self, task: list[Block]) -> Future[list[list[Any]]]:
        # Dask would search plain arguments for its own objects.
        return self._executor.submit(partial(tasks.run, task, self.sizes))

    def _result_of(self, future: Future[T]) -> T:
        return future.result()


def _refusal(measure: Measure[Any]) -> CheckpointError | None:
    try:
        measure.require_possible()
    except CheckpointError as error:
        return error.with_traceback(None)
    return None


def _finished(group: Group, results: list[Any]) -> list[Any]:
    return [m.empty() if r is None else r for m, r in zip(group, results, strict=True)]
