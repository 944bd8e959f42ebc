"""Each checkpoint's stored step and the state of its files, remembered by version."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import cachetools

from tb_ckpt_plugin.discovery.ordering import StoredStep, stored_in
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for

ByVersion = dict[str, tuple[StoredStep, CheckpointError | None]]

_REMEMBERED = 200_000


class Headers:
    def __init__(self, cache: DiskCache) -> None:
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
        known = {source.version: self.known(source) for source in sources}
        keys = {version: key_for("header", version) for version, seen in known.items() if not seen}
        on_disk = self._cache.get(dict.fromkeys(keys.values(), StoredStep))
        unsaved: dict[bytes, Any] = {}
        headers: ByVersion = {}
        for source in sources:
            stored, problem = known[source.version], None
            if stored is None and keys[source.version] in on_disk:
                stored = on_disk[keys[source.version]]
            elif stored is None:
                tick()
                stored, problem = _examine(source)
                if problem is None:
                    unsaved[keys[source.version]] = stored
            if problem is None:
                with self._lock:
                    self._sound[source.version] = stored
            headers[source.version] = stored, problem
        self._cache.put(unsaved)
        return headers


def _examine(source: CheckpointFiles) -> tuple[StoredStep, CheckpointError | None]:
    checkpoint = Checkpoint(source, "This checkpoint")
    return stored_in(checkpoint), checkpoint.problem()
