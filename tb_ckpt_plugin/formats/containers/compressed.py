"""A compressed stream that is read by offset, though it can only be decoded from its start.

A read decodes up to the last byte that it needs, and parks the decompressor there for the next
read. The threads of a scan ask for their blocks slightly out of order, so what one read passes over
is held for the read that wants it. A scan thus decodes a stream once, in bounded memory.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import cachetools
import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats.containers.decompression import Decompressor, Frame
from tb_ckpt_plugin.model import strided
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Check, StoredTensor
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import Buffer
from tb_ckpt_plugin.storage.ranges import ByteRange

_SEGMENT_BYTES = 512 << 10
#: A read further ahead than this is taken for a window, so the bytes that it skips are not kept.
_LONGEST_LEAD = 48 * limits.MIB
#: Scrolling back by this much does not start the frame over.
_HELD_BEFORE_WINDOW = 8 * limits.MIB
#: Room for the blocks of every thread that lags behind, on both sides of a comparison.
_UNREAD_BYTES = 80 * limits.MIB
#: Room to read the latest windows again.
_READ_BYTES = 4 * limits.MIB
#: Room for 32 decompressors, which take 1.3 MiB for Orbax's files and 3 MiB for PyTorch's.
_PARKED_BYTES = 96 * limits.MIB


@dataclass
class _Segment:
    data: Buffer
    #: How many of its bytes no read has taken yet.
    unread: int

    @classmethod
    def decoded(cls, read_into: Callable[[Buffer], int]) -> _Segment:
        data = np.empty(_SEGMENT_BYTES, np.uint8)
        count = read_into(data)
        return cls(data[:count], count)


class _Turns:
    """One thread at a time decodes a frame, as a second would start it over. Of those that wait,
    the one with the earliest offset goes first."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[int] = []
        self._is_taken = False

    @contextmanager
    def take(self, offset: int) -> Iterator[None]:
        with self._changed:
            self._waiting.append(offset)
            try:
                self._changed.wait_for(lambda: not self._is_taken and offset == min(self._waiting))
            finally:
                self._waiting.remove(offset)
                self._changed.notify_all()
            self._is_taken = True
        try:
            yield
        finally:
            with self._changed:
                self._is_taken = False
                self._changed.notify_all()


class _Cache:
    """Decoded segments by frame and number, and decompressors by the segment that comes next."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._turns: weakref.WeakValueDictionary[Frame, _Turns] = weakref.WeakValueDictionary()
        self._unread: cachetools.LRUCache[tuple[Frame, int], _Segment]
        self._read: cachetools.LRUCache[tuple[Frame, int], _Segment]
        self._unread = cachetools.LRUCache(_UNREAD_BYTES // _SEGMENT_BYTES)
        self._read = cachetools.LRUCache(_READ_BYTES // _SEGMENT_BYTES)
        self._parked: cachetools.LRUCache[tuple[Frame, int], Decompressor] = cachetools.LRUCache(
            _PARKED_BYTES, lambda decompressor: min(decompressor.memory(), _PARKED_BYTES // 2)
        )

    def turns(self, frame: Frame) -> _Turns:
        with self._lock:
            return self._turns.setdefault(frame, _Turns())

    def find(self, frame: Frame, number: int) -> _Segment | None:
        with self._lock:
            return self._unread.get((frame, number)) or self._read.get((frame, number))

    def keep(self, frame: Frame, number: int, segment: _Segment, taken: int = 0) -> None:
        with self._lock:
            segment.unread -= taken
            self._unread.pop((frame, number), None)
            (self._unread if segment.unread > 0 else self._read)[frame, number] = segment

    def resume(self, frame: Frame, number: int) -> Decompressor:
        """The decompressor that is nearest before a segment."""
        with self._lock:
            if (frame, number) in self._parked:
                return self._parked.pop((frame, number))
            before = [at for parked, at in self._parked if at < number and parked == frame]
            if before:
                return self._parked.pop((frame, max(before)))
        return Decompressor(frame)

    def park(self, frame: Frame, number: int, decompressor: Decompressor) -> None:
        with self._lock:
            self._parked[frame, number] = decompressor


_cache = _Cache()


class FrameReader:
    """The decoded bytes of a frame, as a `ranges.Reader`. Use one for one read, on one thread."""

    #: Skipping costs as much as reading, so a gap is only worth a call of its own when large.
    gap = 16 << 10

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._has_checked_file = False

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        frame, width = self._frame, rows.shape[1]
        if len(offsets) == 1 and offsets[0] == 0 and width == frame.size:
            Decompressor(frame).read_exactly(rows[0])
            return
        if not self._has_checked_file:  # What is held may outlive its file.
            files.require_current(frame.file)
            self._has_checked_file = True
        with _cache.turns(frame).take(offsets[0]):
            self._copy(offsets, rows)

    def _copy(self, offsets: Sequence[int], rows: Buffer) -> None:
        frame = self._frame
        held, segment, taken = -1, None, 0
        for number, start, out in _by_segment(offsets, rows):
            if number != held:
                if segment:
                    _cache.keep(frame, held, segment, taken)
                segment, held, taken = _cache.find(frame, number), number, 0
            if segment is None and len(out) == _SEGMENT_BYTES:
                count = self._decode(number, out)  # No other read of a scan needs any of it.
            else:
                segment = segment or _Segment.decoded(partial(self._decode, number))
                part = segment.data[start : start + len(out)]
                count = len(part)
                out[:count] = part
                taken += count
            if count < len(out):
                raise frame.too_short()
        if segment:
            _cache.keep(frame, held, segment, taken)

    def _decode(self, wanted: int, out: Buffer) -> int:
        """Decode one segment into `out`, and hold those that come before it. Returns its size."""
        frame = self._frame
        decompressor = _cache.resume(frame, wanted)
        if wanted * _SEGMENT_BYTES - decompressor.position > _LONGEST_LEAD:
            decompressor.skip_to(wanted * _SEGMENT_BYTES - _HELD_BEFORE_WINDOW)
        for number in range(decompressor.position // _SEGMENT_BYTES, wanted):
            _cache.keep(frame, number, _Segment.decoded(decompressor.read_into))
            if decompressor.is_finished:
                raise frame.too_short()
        count = decompressor.read_into(out)
        if not decompressor.is_finished:
            _cache.park(frame, wanted + 1, decompressor)
        return count


def _by_segment(offsets: Sequence[int], rows: Buffer) -> Iterator[tuple[int, int, Buffer]]:
    """The rows cut where segments end: a segment's number, a start within it, and what to fill."""
    for offset, row in zip(offsets, rows, strict=True):
        while len(row):
            number, start = divmod(offset, _SEGMENT_BYTES)
            size = _SEGMENT_BYTES - start
            yield number, start, row[:size]
            offset, row = offset + size, row[size:]


@dataclass(frozen=True)
class CompressedTensor(StoredTensor):
    """Values laid out as in `RawTensor`, `start` bytes into a frame."""

    frame: Frame
    start: int = 0
    #: In bytes. None means row-major.
    strides: Shape | None = None
    swapped: bool = False

    @property
    def byte_range(self) -> ByteRange:
        return self.frame.byte_range

    @property
    def has_checksum(self) -> bool:
        """That of zstd is optional, and is verified if it is there."""
        return self.frame.codec != "zstd"

    @property
    def is_streamed(self) -> bool:
        return True

    def checks(self) -> Iterator[Check]:
        yield self.frame

    def block_shape(self) -> Shape:
        return tuple(length or 1 for length in self.shape)

    def fast_axes(self) -> Shape:
        axes = super().fast_axes()
        return tuple(sorted(axes, key=self.strides.__getitem__)) if self.strides else axes

    def fill(self, box: Box, out: Array) -> None:
        first, steps = strided.locate(box, self.shape, self.strides, out.itemsize)
        strided.gather(FrameReader(self.frame), self.start + first, steps, out)
        if self.swapped:
            out.byteswap(inplace=True)
