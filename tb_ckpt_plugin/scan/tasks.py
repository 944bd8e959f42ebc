"""What one thread or one cluster worker does at a time: read some blocks and measure them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan import stacks
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.chunks import BlockReader
from tb_ckpt_plugin.scan.measures import Measure, without_traceback
from tb_ckpt_plugin.storage import read_ahead

#: Whole tensors of up to this many elements are fetched together, in merged reads.
_PREFETCHED_ELEMENTS = 1 << 18


class Block(NamedTuple):
    """One box to measure. `tensors` lists the tensors of all the measures, once each."""

    box: Box
    tensors: Sequence[Tensor]
    measures: Sequence[Measure[Any]]


def run(
    small: Sequence[Measure[Any]], blocks: Sequence[Block], sizes: Sizes
) -> tuple[list[Any], list[list[Any]]]:
    """The results of the measures of small tensors, and those of each block's measures.

    An error is a result, and affects only its own measure.
    """
    fetched = [
        (tensor, box)
        for box, tensors, _ in blocks
        if boxes.size_of(box) == tensors[0].size
        and tensors[0].size <= min(_PREFETCHED_ELEMENTS, sizes.task_elements // len(tensors))
        for tensor in tensors
    ]
    wanted = (each for tensor, box in fetched for each in tensor.ranges_to_prefetch(box))
    with np.errstate(all="ignore"):
        stacked = stacks.measure(small) if small else []
        with read_ahead.holding(wanted if len(blocks) > 1 else ()):
            return stacked, [list(_measure_chunks(block, sizes)) for block in blocks]


def _measure_chunks(block: Block, sizes: Sizes) -> Iterator[Any]:
    reader = BlockReader(block.box, (t for measure in block.measures for t in measure.tensors))
    for measure in block.measures:
        # Twice as many narrow values fit the CPU's cache.
        is_narrow = all(tensor.dtype.itemsize <= 2 for tensor in measure.tensors)
        chunk = sizes.chunk_elements * (2 if is_narrow else 1)
        elements = 2 * boxes.size_of(block.box) if measure.takes_blocks else chunk
        try:
            with closing(reader.chunks(measure.tensors, elements)) as chunks:
                yield measure.measure_chunks(chunks)
        except CheckpointError as error:
            yield without_traceback(error)
