"""Fetches many small tensors in a few reads, since every read has a fixed cost."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import Buffer, File

#: For each file, sorted offsets and the bytes found there.
_Held = dict[File, tuple[list[int], list[Buffer]]]
_held: ContextVar[_Held | None] = ContextVar("held", default=None)
#: The most bytes to read from the gaps between the wanted ranges, and on a disk their share.
_SPARE_BYTES = 8 << 20
_SPARE_SHARE = 1 / 16


@contextmanager
def holding(extents: Iterable[tuple[File, int, int]]) -> Iterator[None]:
    """Read each (file, offset, size), merging neighbours, and let this thread `find` them."""
    by_file = defaultdict(list)
    for file, offset, size in extents:
        by_file[file].append((offset, offset + size))
    held: _Held = {}
    for file, wanted in by_file.items():
        # The real read will raise the same error, for the right variable.
        with suppress(CheckpointError):
            held[file] = _read(file, sorted(wanted))
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)


def fetch(file: File, wanted: list[tuple[int, int]]) -> list[bytes]:
    """The bytes from each start to its end, read with their neighbours."""
    starts, buffers = _read(file, sorted(wanted))
    views, found = [buffer.data for buffer in buffers], []
    for start, end in wanted:
        at = bisect.bisect_right(starts, start) - 1
        found.append(views[at][start - starts[at] : end - starts[at]].tobytes())
    return found


def _read(file: File, wanted: list[tuple[int, int]]) -> tuple[list[int], list[Buffer]]:
    with ranges.reading(file) as reader:
        spans, spare = [wanted[0]], _SPARE_BYTES
        if not files.is_remote(file.path):
            spare = int(_SPARE_SHARE * sum([end - start for start, end in wanted]))
        reach = wanted[0][1]
        for start, end in wanted:
            if start > reach and (start - reach > reader.gap or start - reach > spare):
                spans[-1] = spans[-1][0], reach
                spans.append((start, end))
            elif start > reach:
                spare -= start - reach
            if end > reach:
                reach = end
        spans[-1] = spans[-1][0], reach
        buffers = [ranges.new_buffer(end - start) for start, end in spans]
        for (start, _), buffer in zip(spans, buffers, strict=True):
            reader.fill([start], buffer[None])
    return [start for start, _ in spans], buffers


def find(file: File, offset: int, size: int) -> Buffer | None:
    starts, buffers = (_held.get() or {}).get(file, ((), ()))
    at = bisect.bisect_right(starts, offset) - 1
    if at < 0 or offset + size > starts[at] + len(buffers[at]):
        return None
    return buffers[at][offset - starts[at] :]
