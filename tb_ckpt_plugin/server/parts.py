"""Keeps every response small, and sends nothing twice.

A long list or mapping in an answer is cut into parts, and replaced by `{"$parts": [digest, ...]}`.
The tab fetches the parts that it lacks, one by one. So a poll costs only the parts that changed.
"""

import gzip
import hashlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import cachetools
import msgspec

from tb_ckpt_plugin.errors import Changed
from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.model.text import to_json

_PART_BYTES = 900_000
#: A field that is no larger than this stays in the answer.
_INLINE_BYTES = 50_000
#: The size of this many items decides how many go into a part.
_PROBED = 64
_KEPT_BYTES = 64 * MIB


class Parts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: cachetools.LRUCache[str, bytes] = cachetools.LRUCache(_KEPT_BYTES, len)

    def gzipped(self, digest: str) -> bytes:
        with self._lock:
            found = self._kept.get(digest)
        if found is None:
            raise Changed("that answer is no longer kept")
        return found

    def outline(self, value: Any) -> Any:
        """`value` with its long lists and mappings replaced by the digests of their parts."""
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value).items()
            return msgspec.structs.replace(value, **{k: self.outline(v) for k, v in fields})
        if not isinstance(value, list | tuple | dict):
            return value
        items, kind = (list(value.items()), dict) if isinstance(value, dict) else (value, list)
        size = len(to_json(kind(items[:_PROBED]))) // max(1, min(len(items), _PROBED)) + 1
        if size * len(items) <= _INLINE_BYTES and len(to_json(value)) <= _INLINE_BYTES:
            return value
        # Some room and a power of two keep the cuts in place while the items change a little.
        count = 1 << max(0, (_PART_BYTES * 3 // 4 // size).bit_length() - 1)
        chunks = (items[start : start + count] for start in range(0, len(items), count))
        return {"$parts": [digest for chunk in chunks for digest in self._keep(chunk, kind)]}

    def _keep(self, items: Sequence[Any], kind: type) -> Iterator[str]:
        text = to_json(kind(items))
        if len(text) > _PART_BYTES and len(items) > 1:
            yield from self._keep(items[: len(items) // 2], kind)
            yield from self._keep(items[len(items) // 2 :], kind)
            return
        if len(text) > _PART_BYTES:
            [item] = items
            inner = {item[0]: self.outline(item[1])} if kind is dict else [self.outline(item)]
            text = to_json(inner)
        digest = hashlib.sha256(text).hexdigest()[:20]
        with self._lock:
            is_known = self._kept.get(digest) is not None
        if not is_known:
            compressed = gzip.compress(text, 1)
            with self._lock:
                self._kept[digest] = compressed
        yield digest
