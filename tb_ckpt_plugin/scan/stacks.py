"""Measures many small tensors together. The cost here is the Python that each tensor needs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.measures import Measure, Stackable
from tb_ckpt_plugin.storage import read_ahead
from tb_ckpt_plugin.storage.files import File


def byte_ranges(tensors: Iterable[Tensor]) -> Iterator[tuple[File, int, int]]:
    """What to prefetch, to read all of these tensors."""
    for tensor in tensors:
        if type(tensor) is RawTensor and not tensor.strides:
            yield tensor.file, tensor.offset, tensor.size * tensor.dtype.itemsize
        else:
            yield from tensor.ranges_to_prefetch(boxes.whole(tensor.shape))


def measure(
    blocks: Iterable[tuple[Box, Sequence[Tensor], Sequence[Measure[Any]]]], sizes: Sizes
) -> list[list[Any]]:
    """For each block, which is whole tensors, each measure's result or error."""
    results: list[list[Any]] = []
    alike: dict[Hashable, list[tuple[Any, list[Array], list[Any], int]]] = defaultdict(list)
    for box, tensors, measures in blocks:
        values, errors = {}, {}
        for tensor in tensors:
            try:
                values[id(tensor)] = _read(tensor, box)
            except CheckpointError as error:
                errors[id(tensor)] = type(error)(str(error))
        found: list[Any] = [None] * len(measures)
        results.append(found)
        for place, each in enumerate(measures):
            if errors and (failed := [errors[id(t)] for t in each.tensors if id(t) in errors]):
                found[place] = failed[0]
                continue
            sides = [values[id(tensor)] for tensor in each.tensors]
            if each.is_stackable:
                kind = each.cache_key, sides[0].shape, sides[0].dtype, sides[-1].dtype
                alike[kind].append((each, sides, found, place))
            else:
                found[place] = each.measure(box, sides)
    for rows in alike.values():
        _measure_alike(rows, sizes)
    return results


def _measure_alike(
    rows: Sequence[tuple[Stackable[Any], list[Array], list[Any], int]], sizes: Sizes
) -> None:
    """Each row is a measure, its values, and the list and place that its result goes to."""
    first, [example, *_], *_ = rows[0]
    height = max(1, sizes.chunk_elements // example.size)
    for start in range(0, len(rows), height):
        some = rows[start : start + height]
        sides = zip(*(row[1] for row in some), strict=True)
        stacks = [np.concatenate(side, axis=None).reshape(len(some), -1) for side in sides]
        measured = first.measure_stacks(boxes.whole(example.shape), stacks)
        for (_, _, found, place), result in zip(some, measured, strict=True):
            found[place] = result


def _read(tensor: Tensor, box: Box) -> Array:
    """Like `tensor.read`, but plain values that were prefetched are used where they are."""
    if type(tensor) is RawTensor and not (tensor.strides or tensor.swapped):
        size, checksum = tensor.size * tensor.dtype.itemsize, tensor.checksum
        if (held := read_ahead.find(tensor.file, tensor.offset, size)) is not None:
            if checksum and checksum.size == size and checksum.offset == tensor.offset:
                checksum.require(checksum.extend(0, held[:size]))
            return np.ndarray(tensor.shape, tensor.dtype, held)
    return np.asarray(tensor.read(box), order="C")
