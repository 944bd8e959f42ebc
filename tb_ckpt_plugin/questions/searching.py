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
        # The tab's subtitle reads "key NAME", and may be copied with its label.
        self._bare = self.words[1:] if self.words[1:] and self.words[0] == "key" else self.words
        self._seconds_left = limits.REGEX_SECONDS
        self._known: dict[str, bool] = {}

    def spells(self, alias: str) -> bool:
        """Whether another name of a variable, such as its key, was typed in full."""
        return self.pattern is None and alias.lower().removesuffix(":0") == " ".join(self._bare)

    def is_within(self, alias: str) -> bool:
        """Whether another name has all the words, which counts only if nothing else is found."""
        return self.pattern is None and all(word in alias.lower() for word in self._bare)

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
