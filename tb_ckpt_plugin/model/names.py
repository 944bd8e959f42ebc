"""Parses, sorts and numbers names, and suggests near matches."""

import difflib
import heapq
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

#: Either character ends a scope. The tab's tree is built with the same pattern.
SEPARATOR = re.compile(r"[/.]")
_DIGITS = re.compile(r"([0-9]+)")
_LAYER_NUMBER = re.compile(r"(?:.*[_-]|[A-Za-z]*)([0-9]{1,9})", re.DOTALL)


class ParsedName(NamedTuple):
    """A variable's name, such as `encoder.layers.3.fc/kernel:0`, taken apart."""

    #: The scopes from the outermost in, and then the leaf. TensorFlow's ":0" is dropped.
    parts: tuple[str, ...]
    #: The name up to its last separator.
    scope: str
    #: For an optimizer slot, which one it is. Only `Variable.parsed_name` knows this.
    slot: str | None = None

    @property
    def leaf(self) -> str:
        return self.parts[-1]

    @property
    def enclosing(self) -> list[str]:
        """The full name of every scope around the variable, outermost first."""
        ends = [match.start() for match in SEPARATOR.finditer(self.scope)]
        return [self.scope[:end] for end in (*ends, len(self.scope)) if end]

    @property
    def layers(self) -> tuple[int, ...]:
        """The numbers that end its scopes, as in `layers.3`, `dense_3` or `block3`."""
        matches = map(_LAYER_NUMBER.fullmatch, self.parts[:-1])
        return tuple(int(match[1]) for match in matches if match)


@lru_cache(maxsize=1 << 16)
def parse(name: str) -> ParsedName:
    plain = name.removesuffix(":0")
    parts = tuple(SEPARATOR.split(plain))
    return ParsedName(parts, plain[: max(0, len(plain) - len(parts[-1]) - 1)])


def natural(name: str) -> str:
    """A sort key under which layer_2 comes before layer_10."""
    parts = _DIGITS.split(name)
    for position in range(1, len(parts), 2):
        parts[position] = parts[position].zfill(20)
    return "".join(parts)


def natural_order(given: Sequence[str]) -> list[int]:
    """The positions of the names, sorted by `natural`. One call for all takes half the time."""
    keys = natural("\0".join([name.replace("\0", "\1") for name in given])).split("\0")
    return sorted(range(len(given)), key=keys.__getitem__)


def numbered(given: list[str]) -> list[str]:
    """The names made unique: repeated ones are numbered in order, as `name#1of2`.

    With the count in the name, a model that gained one does not pair its others by position.
    """
    counts = Counter(given)
    if len(counts) == len(given):
        return given
    numbers: Counter[str] = Counter()
    unique = []
    for name in given:
        chosen = name
        while counts[name] > 1 and chosen in counts:
            numbers[name] += 1
            chosen = f"{name}#{numbers[name]}of{counts[name]}"
        unique.append(chosen)
    return unique


def printable(name: str) -> str:
    """A file name that is not valid Unicode, with its odd bytes spelled out."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def text_of(stored: bytes) -> str:
    return stored.decode("utf-8", "backslashreplace")


def _pairs(name: str) -> set[str]:
    name = name[-200:].lower()
    return {name[i : i + 2] for i in range(len(name))}


class NearNames:
    """Finds the names most like a given one."""

    def __init__(self, names: Iterable[str]) -> None:
        self._pairs = {name: _pairs(name) for name in names}

    def to(self, wanted: str, count: int = 3) -> list[str]:
        # difflib is too slow for a whole model, so shared letter pairs make a short list for it.
        pairs = _pairs(wanted)
        short_list = heapq.nlargest(
            2 * count,
            self._pairs,
            key=lambda name: len(pairs & self._pairs[name]) / (len(pairs | self._pairs[name]) or 1),
        )

        def likeness(name: str) -> float:
            ratio = difflib.SequenceMatcher(None, wanted[-200:], name[-200:]).ratio()
            return max(ratio, 0.6) if wanted and wanted in name else ratio

        scored = sorted(((likeness(name), name) for name in short_list), key=lambda s: -s[0])
        return [name for score, name in scored[:count] if score >= 0.5]


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """The end of a message about a name that was not found."""
    near = NearNames(names).to(wanted)
    return f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
