"""Results that outlive the process, in one SQLite file that several processes share.

It is disposable. Whatever goes wrong with it costs time, and is never an error or a wrong answer.
"""

from __future__ import annotations

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.scan.versions import versions

CAPACITY_BYTES = 512 * MIB
_KEYS_PER_QUERY = 500

logger = logging.getLogger(__name__)


def key_for(*parts: str) -> bytes:
    """A key that no other version of the code, or of its libraries, will look up."""
    return hashlib.sha256(ascii((*versions().values(), *parts)).encode()).digest()[:20]


def default_path() -> Path:
    folder = os.environ.get("TB_CKPT_CACHE_DIR") or platformdirs.user_cache_dir("tb-ckpt-plugin")
    return Path(os.path.expanduser(folder), "results.sqlite")


class DiskCache:
    def __init__(self, path: Path | None = None, capacity: int = CAPACITY_BYTES) -> None:
        self._path = path or default_path()
        self._capacity = capacity
        versions()  # An upgrade may later replace the source files under a running server.

    @contextmanager
    def _best_effort(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError, msgspec.DecodeError) as error:
            logger.debug("The cache at %s cannot be used: %s", self._path, error)
            # A locked, full or read-only file raises a subclass, and may recover by itself.
            if type(error) is sqlite3.DatabaseError:
                with suppress(OSError):
                    self._path.unlink()

    def _connect(self) -> closing[sqlite3.Connection]:
        # No write-ahead log: home folders are often on NFS, where that does not work.
        return closing(sqlite3.connect(self._path, timeout=0.5))

    def get(self, types: Mapping[bytes, Any]) -> dict[bytes, Any]:
        """The entries that exist for these keys, each decoded as its key's type."""
        keys = list(types)
        found: dict[bytes, Any] = {}
        if not (keys and os.path.exists(self._path)):
            return found
        with self._best_effort(), self._connect() as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                query = f"SELECT key, value, crc FROM results WHERE key IN ({marks})"
                for key, value, crc in database.execute(query, some):
                    # SQLite does not notice a flipped bit within a value.
                    if type(key) is type(value) is bytes and zlib.crc32(key + value) == crc:
                        found[key] = msgspec.msgpack.decode(value, type=types[key])
        return found

    def put(self, results: Mapping[bytes, Any]) -> None:
        if not results:
            return
        with self._best_effort():
            encoded = ((key, msgspec.msgpack.encode(result)) for key, result in results.items())
            rows = [(key, value, zlib.crc32(key + value)) for key, value in encoded]
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS results (key UNIQUE, value, crc)")
                self._make_room(database)
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)

    def _make_room(self, database: sqlite3.Connection) -> None:
        pages, free, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * page_size > 0.9 * self._capacity:
            database.execute(
                "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results ORDER BY rowid"
                " LIMIT (SELECT count(*) / 3 + 1 FROM results))"
            )
