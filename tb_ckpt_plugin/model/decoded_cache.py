"""Keeps decoded tensors between reads, so that a scan does not decode one for each block."""

import threading
from collections.abc import Callable, Hashable

import cachetools

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File

#: What Python spends on a string, and on an entry, beside the bytes.
_STRING_BYTES, _ENTRY_BYTES = 33, 500


class DecodedCache:
    """Holds up to `capacity` bytes. A tensor of over half that is held only while it is being
    read: until `idle_seconds` pass without a read, and two at most, for the sides of a comparison.
    """

    def __init__(self, capacity: int = 128 * limits.MIB, idle_seconds: float = 3.0) -> None:
        self._kept = cachetools.LRUCache[Hashable, Array](capacity, getsizeof=_bytes_held)
        self._oversized = cachetools.LRUCache[Hashable, Array](2)
        self._idle_seconds = idle_seconds
        self._recently_read: set[Hashable] = set()
        self._sweeper: threading.Timer | None = None
        self._decoding: set[Hashable] = set()
        self._changed = threading.Condition()

    @property
    def bytes_held(self) -> int:
        with self._changed:
            return int(self._kept.currsize) + sum(map(_bytes_held, self._oversized.values()))

    def get(self, key: Hashable, file: File, decode: Callable[[], Array]) -> Array:
        """The result of `decode`, which reads `file`. Raises if that has changed since."""
        with self._changed:
            self._changed.wait_for(lambda: key not in self._decoding)
            values = self._kept.get(key, self._oversized.get(key))
            if values is None:
                self._decoding.add(key)
            elif key in self._oversized:
                self._mark_read(key)
        if values is not None:
            files.require_current(file)
            return values
        try:
            values = decode()
            is_oversized = _bytes_held(values) > self._kept.maxsize // 2
            with self._changed:
                (self._oversized if is_oversized else self._kept)[key] = values
                if is_oversized:
                    self._mark_read(key)
            return values
        finally:
            with self._changed:
                self._decoding.remove(key)
                self._changed.notify_all()

    def _mark_read(self, key: Hashable) -> None:
        self._recently_read.add(key)
        if not (self._sweeper and self._sweeper.is_alive()):
            self._schedule_sweep()

    def _schedule_sweep(self) -> None:
        self._sweeper = threading.Timer(self._idle_seconds, self._sweep)
        self._sweeper.daemon = True
        self._sweeper.start()

    def _sweep(self) -> None:
        with self._changed:
            # One side of a comparison is not idle while it waits for the other to be decoded.
            if not self._decoding:
                for key in self._oversized.keys() - self._recently_read:
                    del self._oversized[key]
                self._recently_read.clear()
            self._sweeper = None
            if self._oversized:
                self._schedule_sweep()


def _bytes_held(values: Array) -> int:
    text = sum(len(item) + _STRING_BYTES for item in values.flat) if values.dtype == object else 0
    return values.nbytes + text + _ENTRY_BYTES


shared = DecodedCache()
