"""Counts what a walk meets, to name the folder that made it slow or cut it short."""

import functools
import time
from collections import Counter

from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.backend import Parts

SLOW_SECONDS = 5.0
#: A folder is blamed for a slow walk only if it has this many entries, and this share of all.
_LEAST_ENTRIES, _LEAST_SHARE = 1000, 1 / 4
_ADVICE = "To leave it out, use --ignore, or --checkpoints_ignore in TensorBoard"


class Census:
    def __init__(self, root: str) -> None:
        self._root, self._began = root, time.monotonic()
        #: The files and folders at any depth below each folder.
        self._entries = Counter[Parts]()
        self._with_checkpoints: set[Parts] = set()

    def add(self, parts: Parts, entries: int, *, has_checkpoints: bool) -> None:
        for depth in range(len(parts) + 1):
            self._entries[parts[:depth]] += entries
            if has_checkpoints:
                self._with_checkpoints.add(parts[:depth])

    def why_slow(self) -> str | None:
        """Nothing if it was quick, or if the time went into runs."""
        if time.monotonic() - self._began < SLOW_SECONDS or not (parts := self._largest()):
            return None
        least = max(_LEAST_ENTRIES, _LEAST_SHARE * self._entries[()])
        if parts in self._with_checkpoints or self._entries[parts] < least:
            return None
        return f"Looking in {self._root} is slow. {self.blame()}"

    def blame(self) -> str:
        parts = self._largest()
        path = functools.reduce(files.join, parts, self._root)
        share = f"{self._entries[parts]:,} of the {self._entries[()]:,} files and folders seen"
        return f"{path} holds {share}. {_ADVICE}" if parts else f"It holds {share}"

    def _largest(self) -> Parts:
        """The folder with most entries, preferring one without checkpoints if that is large."""
        least = _LEAST_SHARE * self._entries[()]

        def rank(parts: Parts) -> tuple[bool, int]:
            count = self._entries[parts]
            return count >= least and parts not in self._with_checkpoints, count

        return max(filter(None, self._entries), key=rank, default=())
