"""What a scan will cost, and who has a say before a long one starts."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.storage import files

#: A scan that would take longer than this is announced first.
LONG_SECONDS = 30.0
#: Shows a result from samples.
QuickLook = Callable[[], None]


class Estimate(Record, frozen=True):
    """What is left to read, without what is cached."""

    bytes: int
    seconds: float


def usual_rate(path: str) -> float:
    """Bytes a second, for storage that has not been timed yet."""
    return 1e8 if files.is_remote(path) else 1e9


@dataclass
class Budget:
    """By default no scan is long, and so nothing is estimated."""

    seconds: float = math.inf
    #: Hears of a long scan before it starts. It may take the quick look, and raise to refuse.
    on_long_scan: Callable[[Estimate, QuickLook | None], None] = lambda estimate, look: None
    #: The names of the variables that a long scan should read next, if anyone is watching.
    on_screen: Callable[[], Collection[str]] | None = None
    rate: Callable[[str], float] = usual_rate
    #: Whether a long scan was announced and allowed.
    is_long: bool = False

    @property
    def has_limit(self) -> bool:
        return self.seconds < math.inf

    def exceeds(self, nbytes: int, path: str) -> bool:
        """Whether reading that much from where `path` lies would be a long scan."""
        return self.has_limit and nbytes / self.rate(path) > self.seconds

    def announce(
        self, nbytes: int, path: str, quick_look: QuickLook | None = None, computing: float = 0
    ) -> None:
        """`computing` is the seconds of arithmetic, for work that takes longer than its reading."""
        if computing > self.seconds or self.exceeds(nbytes, path):
            self.on_long_scan(Estimate(nbytes, computing + nbytes / self.rate(path)), quick_look)
            self.is_long = True
