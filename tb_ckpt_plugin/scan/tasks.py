"""What one thread or one cluster worker does at a time: read some blocks and measure them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import stacks
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.chunks import BlockReader
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.storage import read_ahead

#: Whole tensors of up to this many elements are fetched together, in merged reads.
_PREFETCHED_ELEMENTS = 1 << 18
#: Whole tensors of up to this many elements are measured together, as the rows of a stack.
_STACKED_ELEMENTS = 1 << 15
#: A task with more tensors is mostly Python, so two at once would only compete for the GIL.
_FEW_TENSORS = 50
_python_heavy = threading.Lock()


class Block(NamedTuple):
    """One box to measure. `tensors` lists the tensors of all the measures, once each."""

    box: Box
    tensors: Sequence[Tensor]
    measures: Sequence[Measure[Any]]


def run(task: Sequence[Block], sizes: Sizes) -> list[list[Any]]:
    """For each block, each measure's result or error. An error affects only its own measure."""
    small = []
    fetched: list[Tensor] = []
    for block in task:
        size = block.tensors[0].size
        limit = min(_PREFETCHED_ELEMENTS, sizes.task_elements // len(block.tensors))
        if limit >= size == boxes.size_of(block.box):
            fetched += block.tensors
            if size <= _STACKED_ELEMENTS:
                small.append(block)
    with (
        read_ahead.holding(stacks.byte_ranges(fetched) if len(fetched) > 2 else ()),
        _python_heavy if len(fetched) > _FEW_TENSORS else nullcontext(),
        np.errstate(all="ignore"),
    ):
        found = dict(zip(map(id, small), stacks.measure(small, sizes), strict=True))
        return [found.get(id(block)) or list(_measure_chunks(block, sizes)) for block in task]


def _measure_chunks(block: Block, sizes: Sizes) -> Iterator[Any]:
    reader = BlockReader(block.box, (t for measure in block.measures for t in measure.tensors))
    for measure in block.measures:
        elements = 2 * boxes.size_of(block.box) if measure.takes_blocks else sizes.chunk_elements
        try:
            with closing(reader.chunks(measure.tensors, elements)) as chunks:
                yield reduce(measure.merge, (measure.measure(*chunk) for chunk in chunks))
        except CheckpointError as error:
            yield type(error)(str(error))  # A traceback would keep blocks in memory.
