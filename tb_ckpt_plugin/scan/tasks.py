"""What one thread or one cluster worker does at a time: read some blocks and measure them."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.scan.chunks import CHUNK
from tb_ckpt_plugin.scan.measures import Measure, Stackable
from tb_ckpt_plugin.storage import read_ahead
from tb_ckpt_plugin.storage.files import File

#: Blocks of one measure after another.
Task = list[tuple[Measure[Any], Box]]

#: Tensors of up to so many elements are read together, and measured together.
_READ_TOGETHER = 1 << 18
_STACKED = 1 << 15
#: A task with more blocks is mostly Python, and two at once would only fight over the GIL.
_FEW_BLOCKS = 50
_one_at_a_time = threading.Lock()


def run(task: Task) -> list[Any]:
    """Each block's result or error. An error spoils only its own block."""
    results: list[Any] = [None] * len(task)
    alike: dict[Hashable, list[int]] = defaultdict(list)
    with (
        read_ahead.holding(_whole_pieces(task) if len(task) > 1 else ()),
        _one_at_a_time if len(task) > _FEW_BLOCKS else nullcontext(),
        np.errstate(all="ignore"),
    ):
        for place, (measure, box) in enumerate(task):
            if kind := _kind_of_stack(measure, box):
                alike[kind].append(place)
                continue
            try:
                results[place] = measure.measure(box)
            except CheckpointError as error:
                results[place] = _bare(error)
        for places in alike.values():
            box = task[places[0]][1]
            height = CHUNK // boxes.size_of(box)
            for some in (places[start : start + height] for start in range(0, len(places), height)):
                found = _stacked([task[place][0] for place in some], box)
                for place, result in zip(some, found, strict=True):
                    results[place] = result
    return results


def _bare(error: CheckpointError) -> CheckpointError:
    return type(error)(str(error))  # A traceback would keep blocks alive.


def _kind_of_stack(measure: Measure[Any], box: Box) -> Hashable | None:
    if not isinstance(measure, Stackable) or boxes.size_of(box) > _STACKED:
        return None
    types = [tensor.dtype for tensor in measure.tensors]
    return (measure.cache_key, box, *types) if dtypes.is_numeric(types[0]) else None


def _stacked(measures: Sequence[Any], box: Box) -> list[Any]:
    shape = len(measures), *boxes.shape_of(box)
    stacks = [np.zeros(shape, tensor.dtype) for tensor in measures[0].tensors]
    errors = {}
    for row, measure in enumerate(measures):
        try:
            for stack, tensor in zip(stacks, measure.tensors, strict=True):
                tensor.read_into(box, stack[row, ...])
        except CheckpointError as error:
            errors[row] = _bare(error)
    found = measures[0].measure_stacks(box, [stack.reshape(len(stack), -1) for stack in stacks])
    return [errors.get(row, result) for row, result in enumerate(found)]


def _whole_pieces(task: Task) -> Iterator[tuple[File, int, int]]:
    for measure, box in task:
        size = boxes.size_of(box)
        for tensor in measure.tensors if _READ_TOGETHER >= size == measure.tensors[0].size else ():
            yield from tensor.ranges_to_prefetch(box)
