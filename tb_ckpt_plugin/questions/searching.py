"""A client's search of names. frontend/src/search/query.ts has the same rules."""

import re
import time

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.compare.pairing import renames
from tb_ckpt_plugin.errors import TooLarge


class Search:
    """Words that must all occur or, between slashes, a regular expression.

    An expression can run for ever, so all the names together get one time limit.
    """

    def __init__(self, text: str) -> None:
        source = re.fullmatch(r"/(.+)/", text.strip())
        self.pattern = renames.compiled(f"(?i){source[1]}") if source else None
        self.words = [word.removesuffix(":0") for word in text.lower().split()]
        self._seconds_left = limits.REGEX_SECONDS
        self._known: dict[str, bool] = {}

    def finds(self, name: str) -> bool:
        if self.pattern is None:
            return all(word in name.lower() for word in self.words)
        if name not in self._known:
            # Waiting for other threads is no fault of the expression's.
            started = time.thread_time()
            try:
                found = self.pattern.search(name, timeout=max(self._seconds_left, 1e-9))
            except (TimeoutError, MemoryError):
                raise TooLarge(
                    f"the search took over {limits.REGEX_SECONDS:g} s; simplify it"
                ) from None
            finally:
                self._seconds_left -= time.thread_time() - started
            self._known[name] = found is not None
        return self._known[name]
