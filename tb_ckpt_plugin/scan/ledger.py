"""Verifies stored checksums from the bytes that a scan reads anyway."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import DecodedWhole, RawTensor
from tb_ckpt_plugin.model.pieces import Tiled
from tb_ckpt_plugin.model.tensor import Check, StoredTensor, Tensor
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.storage.checksums import Checksum, PartialCrc

#: Each CRC with the position of its checksum among the tensor's checks.
Crcs = list[tuple[int, PartialCrc]]
_Found = list[tuple[Checksum, PartialCrc]]

#: The CRCs of smaller tensors are not worth a place in the cache.
_CACHED_ELEMENTS = 1 << 20


class ComputeCrcs(Measure[Any]):
    """The CRCs of a tensor's stored bytes, as `Crcs` for a `Ledger`.

    Unless they are wanted anew, those of a large tensor are cached, so that a scan that was stopped
    need not read it again.
    """

    result_type = Crcs

    def __init__(self, tensor: Tensor, *, is_anew: bool = True) -> None:
        self.tensors = (tensor,)
        if tensor.size >= _CACHED_ELEMENTS and not (is_anew and any(tensor.checks())):
            self.cache_key = "crcs"

    def finish(self, merged: _Found) -> Crcs:
        checks = self.tensors[0].checks() if merged else ()
        positions = {check: position for position, check in enumerate(checks)}
        return [(positions[checksum], part) for checksum, part in merged]

    def empty(self) -> _Found:
        return []

    def measure(self, box: Box, values: Sequence[Array]) -> _Found:
        return list(_crcs(self.tensors[0], box, values[0]))

    def merge(self, first: _Found, second: _Found) -> _Found:
        for checksum, part in second:
            earlier, last = first[-1] if first else (None, part)
            if earlier == checksum and last.offset + last.size == part.offset:
                crc = checksum.append(last.crc, part)
                first[-1] = checksum, PartialCrc(last.offset, last.size + part.size, crc)
            else:
                first.append((checksum, part))
        return first


def _crcs(tensor: Tensor, box: Box, values: Array) -> Iterator[tuple[Checksum, PartialCrc]]:
    """For the parts of `values` that are the very bytes of a run in a file."""
    if isinstance(tensor, Tiled):
        for piece, positions, inside in tensor.overlaps(box):
            yield from _crcs(piece, inside, boxes.part(values, positions))
    elif type(tensor) is RawTensor and tensor.checksum and not (tensor.strides or tensor.swapped):
        first, last = 0, values.size - 1
        if values.shape != tensor.shape:
            first, last = boxes.flat_ends(box, tensor.shape)
        offset, checksum = tensor.offset + first * values.itemsize, tensor.checksum
        is_covered = 0 <= offset - checksum.offset <= checksum.size - values.nbytes
        if is_covered and last - first == values.size - 1:
            crc = checksum.extend(0, values.ravel().view(np.uint8))
            yield checksum, PartialCrc(offset, values.nbytes, crc)


class Ledger:
    """Collects what scans have read, so that verifying reads only the rest."""

    def __init__(self, *, is_anew: bool = True) -> None:
        #: Whether to trust nothing that an earlier scan of the same files found.
        self.is_anew = is_anew
        self._parts: dict[Check, list[PartialCrc]] = defaultdict(list)
        self._passed: set[Check] = set()

    def add_plain(self, tensors: Iterable[Tensor]) -> None:
        """Note plain tensors that were read whole, which verifies them."""
        self._passed.update([check for tensor in tensors for check in tensor.checks()])

    def has_passed(self, tensor: Tensor) -> bool:
        """Whether reading has left none of the tensor's checks to run."""
        return self._passed.issuperset(tensor.checks())

    def add(self, tensor: Tensor, crcs: Crcs) -> None:
        """Note that all of `tensor` was read without an error, and gave these CRCs."""
        checks = list(tensor.checks()) if crcs else []
        for position, part in crcs:
            self._parts[checks[position]].append(part)
        if type(tensor) is not RawTensor:
            for stored, box in tensor.stored_parts(boxes.whole(tensor.shape)):
                if _was_verified_by_reading(stored, box):
                    self._passed.add(stored)

    def verify(self, check: Check, advance: Callable[[int], None] = lambda count: None) -> None:
        """Like `check.verify`, which `advance` hears of only for the bytes that remain."""
        if check in self._passed:
            return
        if isinstance(check, Checksum):
            check.verify(advance, self._parts.get(check, ()))
        else:
            check.verify(advance)


def _was_verified_by_reading(stored: StoredTensor, box: Box) -> bool:
    if isinstance(stored, DecodedWhole):
        return all(box)
    verifies_by_reading = type(stored).verify is StoredTensor.verify
    return verifies_by_reading and boxes.shape_of(box) == stored.shape
