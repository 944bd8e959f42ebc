"""How fast scans have gone, remembered for each kind of storage."""

from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.scan import budget, planning
from tb_ckpt_plugin.scan.scanning import Group
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for

#: A shorter scan was probably served from memory, and says little about a long one.
_TIMED_SECONDS = 3.0
#: The time of smaller tensors goes into Python, and not into reading.
_TIMED_ELEMENTS = MIB


class Rates:
    """Times one scan, and tells the rate of the last one that was long enough."""

    def __init__(self, cache: DiskCache, scheduler: str | None) -> None:
        self._cache, self._scheduler = cache, scheduler
        self._bytes, self._seconds, self._unclaimed_seconds = 0, 0.0, 0.0

    def of(self, path: str) -> float:
        """In bytes a second."""
        key = self._key(path)
        return float(self._cache.get({key: float}).get(key) or budget.usual_rate(path))

    def add_time(self, seconds: float) -> None:
        self._unclaimed_seconds += seconds

    def add_read(self, group: Group) -> None:
        """Note that `group` was read in the time that was added since the last call."""
        seconds, self._unclaimed_seconds = self._unclaimed_seconds, 0.0
        if not group or group[0].tensors[0].size < _TIMED_ELEMENTS:
            return
        self._bytes += planning.bytes_of(group)
        self._seconds += seconds
        stored = next(group[0].tensors[0].stored(), None)
        if stored and self._seconds >= _TIMED_SECONDS:
            self._cache.put({self._key(stored.byte_range.file.path): self._bytes / self._seconds})
            # Halving both lets the rate follow a change, without jumping.
            self._bytes, self._seconds = self._bytes // 2, self._seconds / 2

    def _key(self, path: str) -> bytes:
        place = path.partition(":")[0] if files.is_remote(path) else "local"
        return key_for("rate", place, self._scheduler or "")
