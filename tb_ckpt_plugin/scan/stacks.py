"""Measures many small tensors together. The cost here is the Python that each tensor needs."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import BYTE, Array
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.scan.measures import Measure, Stackable, without_traceback
from tb_ckpt_plugin.storage import read_ahead
from tb_ckpt_plugin.storage.ranges import ByteRange

#: The bytes of a stack stay in the CPU's cache between being joined and being measured.
_STACK_BYTES = 1 << 18


class Pack(Computed):
    """The bytes of some plain tensors, one after another. A read fetches and verifies them all."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        super().__init__((sum([t.size * t.dtype.itemsize for t in tensors]),), BYTE, tensors)

    def read(self, box: Box) -> Array:
        data, errors = _read(self.inputs)
        for error in errors.values():
            raise error
        joined = bytearray().join([data[id(tensor)] for tensor in self.inputs])
        return boxes.part(np.frombuffer(joined, BYTE), boxes.as_slices(box))

    def ranges_to_prefetch(self, box: Box) -> Iterator[ByteRange]:
        return iter(())  # It merges its own reads.


@collector_paused()
def measure(measures: Sequence[Measure[Any]]) -> list[Any]:
    """Each measure's result or error, for its whole tensors, which hold numbers."""
    data, errors = _read({id(t): t for each in measures for t in each.tensors}.values())
    results: list[Any] = [None] * len(measures)
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for place, each in enumerate(measures):
        if errors and (failed := [errors[id(t)] for t in each.tensors if id(t) in errors]):
            results[place] = failed[0]
        else:
            first, last = each.tensors[0], each.tensors[-1]
            question = type(each), each.cache_key, len(each.tensors)
            alike[question, first.shape, first.dtype, last.dtype].append(place)
    for places in alike.values():
        example = measures[places[0]]
        height = max(1, _STACK_BYTES // len(data[id(example.tensors[0])]))
        for start in range(0, len(places), height):
            some = places[start : start + height]
            found = _measure_alike([measures[place] for place in some], data)
            for place, result in zip(some, found, strict=True):
                results[place] = result
    return results


def _measure_alike(measures: Sequence[Measure[Any]], data: dict[int, bytes]) -> list[Any]:
    example = measures[0]
    box, stacks = boxes.whole(example.tensors[0].shape), []
    for side, tensor in enumerate(example.tensors):
        joined = b"".join([data[id(each.tensors[side])] for each in measures])
        stacks.append(np.frombuffer(joined, tensor.dtype).reshape(len(measures), -1))
    if isinstance(example, Stackable):
        return example.measure_stacks(box, stacks)
    shaped: list[Array] = [stack.reshape(len(stack), *boxes.shape_of(box)) for stack in stacks]
    return [each.measure(box, [s[row, ...] for s in shaped]) for row, each in enumerate(measures)]


def _read(tensors: Collection[Tensor]) -> tuple[dict[int, bytes], dict[int, CheckpointError]]:
    """Each tensor's values in row-major order, or its error, by its `id`."""
    data: dict[int, bytes] = {}
    by_file: dict[int, list[RawTensor]] = defaultdict(list)
    for tensor in tensors:
        if type(tensor) is RawTensor and not (tensor.strides or tensor.swapped):
            by_file[id(tensor.file)].append(tensor)
    for plain in by_file.values():
        wanted = [(t.offset, t.offset + math.prod(t.shape) * t.dtype.itemsize) for t in plain]
        # A tensor that is left out here is read again below, which gives it its own error.
        with suppress(CheckpointError):
            for raw, found in zip(plain, read_ahead.fetch(plain[0].file, wanted), strict=True):
                if not (raw.checksum and raw.checksum.refutes(raw.offset, found)):
                    data[id(raw)] = found
    if len(data) == len(tensors):
        return data, {}
    others = [(t, boxes.whole(t.shape)) for t in tensors if id(t) not in data]
    errors = {}
    with read_ahead.holding(r for tensor, box in others for r in tensor.ranges_to_prefetch(box)):
        for tensor, box in others:
            try:
                tensor.require_readable()
                data[id(tensor)] = tensor.read(box).tobytes()
            except CheckpointError as error:
                errors[id(tensor)] = without_traceback(error)
    return data, errors
