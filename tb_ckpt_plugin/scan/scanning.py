"""Whole-tensor work as a map over blocks, with results that merge."""

from __future__ import annotations

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from operator import attrgetter
from typing import Any, TypeVar

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import tasks
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.budget import Budget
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
#: The Python that a block costs, and a group of small tensors and each of them, as elements.
_BLOCK_OVERHEAD, _GROUP_OVERHEAD, _TENSOR_OVERHEAD = 20_000, 500, 64
_dtype_of = attrgetter("dtype")


@cache
def shared_threads() -> Executor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="tb-ckpt")


if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=shared_threads.cache_clear)


@dataclass
class _Task:
    """The arguments of `tasks.run`, and where its results belong."""

    small: list[Measure[Any]] = field(default_factory=list)
    #: The positions of the groups that `small` consists of.
    small_groups: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    #: For each block, the position of its group and those of its measures in the group.
    owners: list[tuple[int, list[int]]] = field(default_factory=list)
    #: The elements that it reads, plus overhead; and those that it measures.
    cost: int = 0
    work: int = 0
    #: When it is merged, all the groups before this position are complete.
    complete: int = 0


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
        self.budget = Budget()

    def reporting(self, report: Callable[[float], None]) -> Scanner:
        other = copy.copy(self)
        other.report = report
        return other

    def within(self, start: float, end: float) -> Scanner:
        """A scanner for the part of the work that lies between these shares."""
        return self.reporting(lambda share: self.report(start + share * (end - start)))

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

    def cached(self, measures: Sequence[Measure[Any]]) -> dict[int, Any]:
        """The results that need no reading, by the `id` of their measures."""
        return {}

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
        total = sum([len(group) * group[0].tensors[0].size for group in groups if group]) or 1
        done = given = 0
        for task, (stacked, parts) in self._completed(self._tasks(groups, results)):
            end = 0
            for position in task.small_groups:
                start, end = end, end + len(groups[position])
                results[position] = stacked[start:end]
            for (position, places), found in zip(task.owners, parts, strict=True):
                _merge_into(results[position], groups[position], zip(places, found, strict=True))
            done += task.work
            self.report(done / total)
            for position in range(given, task.complete):
                yield _finished(groups[position], results.pop(position))
            given = task.complete
        for position in range(given, len(groups)):
            yield _finished(groups[position], results.pop(position))

    def _tasks(self, groups: Sequence[Group], results: dict[int, list[Any]]) -> Iterator[_Task]:
        task, budget = _Task(), self.sizes.task_elements
        largest_small = self.sizes.small_elements
        for position, group in enumerate(groups):
            tensors = group[0].tensors if len(group) == 1 else _distinct(group)
            size = tensors[0].size if tensors else 0
            is_small = 0 < size <= largest_small and size * len(tensors) <= budget
            if is_small and all(map(dtypes.is_numeric, map(_dtype_of, tensors))):
                task.small += group
                task.small_groups.append(position)
                task.cost += (size + _TENSOR_OVERHEAD) * len(tensors) + _GROUP_OVERHEAD
                task.work += size * len(group)
            else:
                merged = results[position] = [_refusal(measure) for measure in group]
                for box in group[0].blocks(tensors, self.sizes) if size else ():
                    places = [i for i, r in enumerate(merged) if not isinstance(r, CheckpointError)]
                    if not places:
                        break
                    if task.cost >= budget:
                        task.complete = position
                        yield task
                        task = _Task()
                    measures = [group[place] for place in places]
                    task.blocks.append(Block(box, _distinct(measures), measures))
                    task.owners.append((position, places))
                    task.cost += boxes.size_of(box) * len(tensors) + _BLOCK_OVERHEAD
                    task.work += boxes.size_of(box) * len(places)
            if task.cost >= budget:
                task.complete = position + 1
                yield task
                task = _Task()
        if task.cost:
            task.complete = len(groups)
            yield task

    def _completed(self, planning: Iterator[_Task]) -> Iterator[tuple[_Task, Any]]:
        # Merging in the order of submission makes every sum the same from run to run.
        running: deque[tuple[_Task, Future[Any]]] = deque()
        try:
            while True:
                while len(running) < self._in_flight and (task := next(planning, None)):
                    work = partial(tasks.run, task.small, task.blocks, self.sizes)
                    running.append((task, self._submit(work)))
                if not running:
                    return
                task, future = running.popleft()
                yield task, self._result_of(future)
        finally:
            for _, future in running:
                future.cancel()

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        return self._executor.submit(work)

    def _result_of(self, future: Future[T]) -> T:
        return future.result()


def _refusal(measure: Measure[Any]) -> CheckpointError | None:
    try:
        measure.require_possible()
    except CheckpointError as error:
        return error.with_traceback(None)
    return None


def _distinct(group: Group) -> Sequence[Tensor]:
    return list({id(tensor): tensor for measure in group for tensor in measure.tensors}.values())


def _merge_into(merged: list[Any], group: Group, parts: Iterable[tuple[int, Any]]) -> None:
    for place, part in parts:
        if merged[place] is None or isinstance(part, CheckpointError):
            merged[place] = part
        elif not isinstance(merged[place], CheckpointError):
            merged[place] = group[place].merge(merged[place], part)


def _finished(group: Group, results: list[Any]) -> list[Any]:
    for place, measure in enumerate(group):
        result = results[place]
        if not isinstance(result, CheckpointError):
            results[place] = measure.finish(measure.empty() if result is None else result)
    return results
