"""Decodes a zstd, gzip or zlib stream from its start, a little at a time."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, TooLarge
from tb_ckpt_plugin.storage import files, ranges, read_ahead
from tb_ckpt_plugin.storage.files import Buffer, File
from tb_ckpt_plugin.storage.ranges import ByteRange

Codec = Literal["zstd", "gzip", "zlib"]

_STEP_BYTES = 512 << 10
#: Reads of a remote file start at `_STEP_BYTES` and double up to this.
_LONGEST_REQUEST = 4 << 20
_ZLIB_MEMORY = 64 << 10


class Frame(NamedTuple):
    """One compressed stream in a file."""

    file: File
    offset: int
    stored_size: int
    codec: Codec
    #: Its size once decoded, if that is known. Any other size is then damage.
    size: int | None = None
    #: The stored bytes themselves, where an index holds them and they have no place in the file.
    inline: bytes | None = None

    @property
    def label(self) -> str:
        place = "in its index" if self.inline is not None else f"at byte {self.offset:,}"
        return f"{self.file.path}: the {self.codec} stream {place}"

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, self.offset, self.stored_size if self.inline is None else 0)

    def too_short(self) -> Damaged:
        return Damaged(f"{self.label} ends early")

    def read(self, limit: int) -> bytes:
        """All of the decoded bytes, which may be at most `limit`."""
        decompressor, parts = Decompressor(self), []
        step = np.empty(_STEP_BYTES, np.uint8)
        while not decompressor.is_finished:
            parts.append(step[: decompressor.read_into(step)].tobytes())
            limits.require(decompressor.position, limit, f"{self.label}: the decoded size")
        return b"".join(parts)

    def verify(self, advance: Callable[[int], None] = lambda count: None) -> None:
        """Decode it all from the file, which checks its size and any checksum that it has."""
        decompressor, step = Decompressor(self), np.empty(_STEP_BYTES, np.uint8)
        while not decompressor.is_finished:
            before = decompressor.stored.done
            decompressor.read_into(step)
            advance(decompressor.stored.done - before)


class _CompressedBytes:
    """The compressed bytes as a file object. It holds no handle, so it can be kept."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.done = 0
        self._longest = _LONGEST_REQUEST if files.is_remote(frame.file.path) else _STEP_BYTES

    def read(self, _size: int = -1) -> bytes:
        frame, start = self._frame, self.done
        size = min(max(start, _STEP_BYTES), self._longest, frame.stored_size - start)
        self.done += size
        if frame.inline is not None:
            return frame.inline[start : start + size]
        if (held := read_ahead.find(frame.file, frame.offset + start, size)) is not None:
            return held[:size].tobytes()
        return ranges.read_bytes(frame.file, frame.offset + start, size)

    def memory(self) -> int:
        return min(max(self.done, _STEP_BYTES), self._longest)


class _Zstd:
    def __init__(self, stored: Any, label: str) -> None:
        import zstandard

        self._label, self._error = label, zstandard.ZstdError
        self._context = zstandard.ZstdDecompressor(max_window_size=limits.WINDOW_BYTES)
        self._reader = self._context.stream_reader(stored, read_across_frames=True)

    def read_some(self, out: Buffer) -> int:
        try:
            return self._reader.readinto(out.data)
        except self._error as error:
            if "too much memory" in str(error):
                raise TooLarge(
                    f"{self._label} needs a window over the limit of {limits.WINDOW_BYTES:,} bytes"
                ) from None
            raise Damaged(f"{self._label} is damaged ({error})") from None

    def memory(self) -> int:
        return self._context.memory_size()


class _Zlib:
    def __init__(self, stored: _CompressedBytes, label: str) -> None:
        self._stored, self._label = stored, label
        self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # This accepts either header.

    def read_some(self, out: Buffer) -> int:
        while not self._inflater.eof:
            stored = self._inflater.unconsumed_tail or self._stored.read()
            try:
                data = self._inflater.decompress(stored, min(len(out), _STEP_BYTES))
            except zlib.error as error:
                raise Damaged(f"{self._label} is damaged ({error})") from None
            if data:
                out[: len(data)] = np.frombuffer(data, np.uint8)
                return len(data)
            if not stored:
                raise Damaged(f"{self._label} ends early")
        return 0

    def memory(self) -> int:
        return _ZLIB_MEMORY


class Decompressor:
    """A place in a frame's decoded bytes, which only moves forward. An error leaves it useless."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self.stored = frame, _CompressedBytes(frame)
        self._codec = (_Zstd if frame.codec == "zstd" else _Zlib)(self.stored, frame.label)
        self.position = 0
        self.is_finished = False

    def read_into(self, out: Buffer) -> int:
        """Fill `out`, or as much of it as the frame has left. Returns the count."""
        size = self._frame.size
        wanted = len(out) if size is None else min(len(out), size - self.position)
        done = 0
        while done < wanted and (count := self._codec.read_some(out[done:wanted])):
            done += count
        self.position += done
        if done < wanted and size is not None:
            raise self._frame.too_short()
        # Reading past the last byte also makes the codec test its checksum.
        if self.position == size and self._codec.read_some(np.empty(1, np.uint8)):
            raise Damaged(f"{self._frame.label} holds more than the {size:,} bytes expected")
        self.is_finished = done < wanted or self.position == size
        return done

    def read_exactly(self, out: Buffer) -> None:
        if self.read_into(out) < len(out):
            raise self._frame.too_short()

    def skip_to(self, position: int) -> None:
        if self.position < position:
            step = np.empty(_STEP_BYTES, np.uint8)
            while self.position < position:
                self.read_exactly(step[: position - self.position])

    def memory(self) -> int:
        return self._codec.memory() + self.stored.memory()
