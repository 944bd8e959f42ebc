"""Saves requests while a remote file's header is parsed, which takes many small reads."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.backend import Buffer, File, Reader

#: A stream that read further ahead would overrun the blocks that are held.
STREAM_BUFFER = 4096
_HELD_BLOCKS = 8
_LARGEST_BLOCK = 4 << 20


class Session:
    """Within `joined`, small remote reads fetch whole blocks, and skip the check of the version.

    Nothing that was read may be used until `verify` has passed.
    """

    def __init__(self) -> None:
        self.unverified: set[File] = set()
        self.blocks: deque[tuple[File, int, Buffer]] = deque(maxlen=_HELD_BLOCKS)

    @contextmanager
    def joined(self) -> Iterator[None]:
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def verify(self) -> None:
        for file in self.unverified:
            files.require_current(file)

    def reader(self, file: File, inner: Reader) -> Reader:
        self.unverified.add(file)
        return _BlockReader(self, file, inner)


current: ContextVar[Session | None] = ContextVar("parsing", default=None)


class _BlockReader:
    def __init__(self, session: Session, file: File, inner: Reader) -> None:
        self._blocks, self._file, self._inner, self.gap = session.blocks, file, inner, inner.gap

    def fill(self, offsets: Sequence[int], rows: Buffer) -> None:
        width = rows.shape[1]
        first, end = min(offsets, default=0), max(offsets, default=0) + width
        for file, start, block in self._blocks:
            if file == self._file and start <= first and end <= start + len(block):
                break
        else:
            if end - first > min(_LARGEST_BLOCK, rows.size + self.gap) or end > self._file.size:
                self._inner.fill(offsets, rows)
                return
            # What a parser wants next usually follows or, at the end of a file, comes before.
            start = max(0, min(first, self._file.size - self.gap))
            stop = min(self._file.size, max(start + self.gap, end + 2 * STREAM_BUFFER))
            block = np.empty(stop - start, np.uint8)
            self._inner.fill([start], block[None])
            self._blocks.append((self._file, start, block))
        for row, offset in zip(rows, offsets, strict=True):
            row[:] = block[offset - start :][:width]
