"""Each checkpoint's stored step and the state of its files, remembered by version."""

import threading
import time
from collections.abc import Callable, Sequence

import cachetools

from tb_ckpt_plugin.discovery.ordering import StoredStep, stored_in
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage.overlap import overlapped
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for

Header = tuple[StoredStep, CheckpointError | None]
ByVersion = dict[str, Header]

_REMEMBERED = 200_000
#: Each of them may hold a large header in memory.
THREADS = 8
#: A process that is killed loses at most this much work.
_SAVE_SECONDS = 2


class Headers:
    def __init__(self, cache: DiskCache) -> None:
        #: Called on any thread with each sound checkpoint that was parsed, to spare a second parse.
        self.on_parsed: Callable[[Checkpoint], object] = lambda checkpoint: None
        self._cache = cache
        self._lock = threading.Lock()
        #: Errors are not cached: "being written" may clear.
        self._sound: cachetools.LRUCache[str, StoredStep] = cachetools.LRUCache(_REMEMBERED)

    def known(self, source: CheckpointFiles) -> StoredStep | None:
        with self._lock:
            return self._sound.get(source.version)

    def read(
        self, sources: Sequence[CheckpointFiles], tick: Callable[[], None] = lambda: None
    ) -> ByVersion:
        """`tick` may raise to stop the work. What was read until then is kept."""
        headers: ByVersion = {s.version: (seen, None) for s in sources if (seen := self.known(s))}
        keys = {
            s.version: key_for("header", s.version) for s in sources if s.version not in headers
        }
        on_disk = self._cache.get(dict.fromkeys(keys.values(), StoredStep))
        headers |= {v: (on_disk[key], None) for v, key in keys.items() if key in on_disk}
        unread = [source for source in sources if source.version not in headers]
        unsaved: dict[bytes, StoredStep] = {}
        saved_at = time.monotonic()
        try:
            for source, header in zip(
                unread, overlapped(self._examine, unread, THREADS), strict=True
            ):
                headers[source.version] = stored, problem = header
                if problem is None:
                    unsaved[keys[source.version]] = stored
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    self._cache.put(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                tick()
        finally:
            self._cache.put(unsaved)
            with self._lock:
                for version in keys.keys() & headers.keys():
                    if headers[version][1] is None:
                        self._sound[version] = headers[version][0]
        return headers

    def _examine(self, source: CheckpointFiles) -> Header:
        checkpoint = Checkpoint(source, "This checkpoint")
        stored, problem = stored_in(checkpoint), checkpoint.problem()
        if problem is None:
            self.on_parsed(checkpoint)
        return stored, problem
