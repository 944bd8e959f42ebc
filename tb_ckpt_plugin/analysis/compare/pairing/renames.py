"""A user's rename rules, under a time limit, since a regular expression can run for ever."""

import itertools
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BadRequest, TooLarge

_MOST_REPEATS = 10_000
#: A group as JavaScript and editors refer to it: `$1`, `${1}` or `$<name>`.
_DOLLAR_GROUP = re.compile(r"\$(?:(\d+)|\{(\w+)\}|<(\w+)>)")


def apply(rules: Sequence[tuple[str, str]], names: Sequence[str]) -> dict[str, str]:
    """The new name for each name that the rules change."""
    current = list(names)
    for pattern, replacement in rules:
        current = substitute(pattern, replacement, current)
    return {old: new for old, new in zip(names, current, strict=True) if old != new}


def count_pairs(rules: Sequence[tuple[str, str]], partners: Mapping[str, str]) -> list[int]:
    """For each rule, how many names it helped to turn into their partners' names."""
    stages = [list(partners)]
    for pattern, replacement in rules:
        stages.append(substitute(pattern, replacement, stages[-1]))
    paired = [
        i for i, name in enumerate(partners.values()) if stages[0][i] != name == stages[-1][i]
    ]
    return [sum(old[i] != new[i] for i in paired) for old, new in itertools.pairwise(stages)]


def compiled(pattern: str) -> Any:
    """A user's expression, whose methods take a `timeout`."""
    import regex

    limits.require(len(pattern), limits.SELECTION_CHARACTERS, "a rule's length")
    # Counted repeats are unrolled when compiling, which no timeout covers.
    repeats = 1
    for count in regex.findall(r"\{[\s,]*(\d[\d\s]*)", pattern):
        repeats *= max(1, int("".join(count.split())))
    limits.require(repeats, _MOST_REPEATS, f"{pattern!r}: the product of its repeat counts")
    try:
        return regex.compile(pattern)
    except (regex.error, KeyError, ValueError, RecursionError) as error:
        raise BadRequest(f"cannot use the rule {pattern!r}: {error}") from None


def substitute(pattern: str, replacement: str, names: Sequence[str]) -> list[str]:
    import regex

    limits.require(len(pattern + replacement), limits.SELECTION_CHARACTERS, "a rule's length")
    expression = compiled(pattern)
    if expression.groups:
        replacement = _DOLLAR_GROUP.sub(r"\\g<\1\2\3>", replacement)
    deadline = time.monotonic() + limits.REGEX_SECONDS
    renamed = []
    try:
        for name in names:
            left = max(deadline - time.monotonic(), 1e-9)
            renamed.append(expression.sub(replacement, name, concurrent=True, timeout=left))
            limits.require(
                len(renamed[-1]) - len(name), limits.SELECTION_CHARACTERS, "a name's growth"
            )
    except (regex.error, IndexError, KeyError, ValueError, RecursionError) as error:
        raise BadRequest(f"cannot use the rule {pattern!r}: {error}") from None
    except (TimeoutError, MemoryError):
        raise TooLarge(
            f"the rule {pattern!r} took over {limits.REGEX_SECONDS:g} s; simplify it"
        ) from None
    return renamed
