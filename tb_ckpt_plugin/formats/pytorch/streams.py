"""Reads the older containers, in which pickles and numbers follow one another."""

import struct

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Incomplete
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.pytorch import pickles
from tb_ckpt_plugin.formats.pytorch.pickles import Loaded
from tb_ckpt_plugin.storage import ranges


class Stream:
    """A pickle's length is not stored, so it is parsed from ever longer reads until it ends."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self.position = 0
        self._start, self._held = 0, b""

    def _hold(self, size: int) -> None:
        size = min(size, self._member.size - self.position)
        self._start = self.position
        self._held = ranges.read_bytes(self._member.file, self._member.offset + self._start, size)

    def pickle(self) -> Loaded:
        size = 256
        while True:
            try:
                loaded = pickles.load(
                    self._held, self._member.label, self._member.size, self.position - self._start
                )
            except Incomplete:
                if max(self._start + len(self._held), self.position) >= self._member.size:
                    raise
                limits.require(size, limits.HEADER_BYTES, f"{self._member.label}: a pickle's size")
                size = min(size * 16, limits.HEADER_BYTES + 1)
                self._hold(size)
            else:
                self.position = self._start + loaded.end
                return loaded

    def numbers(self, count: int) -> tuple[int, ...]:
        if self.position + 8 * count > self._start + len(self._held):
            self._hold(4096)
        self.position += 8 * count
        return struct.unpack_from(f"<{count}q", self._held, self.position - 8 * count - self._start)
