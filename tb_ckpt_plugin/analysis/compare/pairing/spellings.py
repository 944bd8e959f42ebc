"""A name as its parts, respelled so that what frameworks vary no longer shows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tb_ckpt_plugin.model.variable import Variable

Parts = tuple[str, ...]
Spelling = dict[Variable, Parts]

_SYNONYMS = {
    **dict.fromkeys(("kernel", "gamma", "weights", "embeddings", "embedding", "scale"), "weight"),
    **dict.fromkeys(("depthwise_kernel", "w"), "weight"),
    **dict.fromkeys(("beta", "biases", "offset", "b"), "bias"),
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
    "iteration": "iterations",
    "iter": "iterations",
}
#: PyTorch's wrappers, which may stand around any part of a model.
_WRAPPERS = {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}
_COUNTED = re.compile(r"(.+?)(?:_([0-9]{1,9}))?", re.DOTALL)


def usual_leaf(leaf: str) -> str:
    return _SYNONYMS.get(leaf, leaf)


def usual(parts: Parts) -> Parts:
    return (*(part for part in parts[:-1] if part not in _WRAPPERS), usual_leaf(parts[-1]))


def _scopes(parts: Parts) -> Iterator[tuple[tuple[Parts, str], int]]:
    """Each scope as its family, which is its parent and its name without a number, and number."""
    for depth, part in enumerate(parts[:-1]):
        match = _COUNTED.fullmatch(part)
        stem, number = match.groups() if match else (part, None)
        yield (parts[:depth], stem), -1 if number is None else int(number)


def renumbered(spelling: Spelling, beside: Spelling | None = None) -> Spelling:
    """`dense_3` and `dense_4` become the first and second of two, like `dense` and `dense_1`.

    A family with a member `beside` it as well has not been numbered anew, and stays as it is.
    """
    numbers: dict[tuple[Parts, str], set[int]] = defaultdict(set)
    for parts in spelling.values():
        for family, number in _scopes(parts):
            numbers[family].add(number)
    others = {scope for parts in (beside or {}).values() for scope in _scopes(parts)}
    kept = {family for family, number in others if number in numbers.get(family, ())}
    ranks = {family: {n: i for i, n in enumerate(sorted(ns))} for family, ns in numbers.items()}

    def respelled(parts: Parts) -> Iterator[str]:
        for part, (family, number) in zip(parts, _scopes(parts), strict=False):
            rank = ranks[family]
            place = "" if len(rank) == 1 else f"#{rank[number]}of{len(rank)}"
            yield part if family in kept else family[1] + place
        yield parts[-1]

    return {variable: tuple(respelled(parts)) for variable, parts in spelling.items()}


def differences(a: Variable, b: Variable, parts_a: Parts, parts_b: Parts) -> Iterator[str]:
    """How the names of a pair differ, in words."""

    def stem(part: str) -> str:
        return re.sub(r"_[0-9]+$", "", part)

    shared = 1
    while shared < min(len(parts_a), len(parts_b)) and (
        stem(parts_a[-shared - 1]) == stem(parts_b[-shared - 1])
    ):
        shared += 1
    prefixes = ["/".join(parts[:-shared]) for parts in (parts_a, parts_b)]
    if any(prefixes):
        yield f"different prefix ({' and '.join(prefix or 'none' for prefix in prefixes)})"
    scopes = zip(parts_a[-shared:-1], parts_b[-shared:-1], strict=True)
    if numbered := [f"{x} and {y}" for x, y in scopes if x != y]:
        yield f"auto-numbered ({', '.join(numbered)})"
    if parts_a[-1] != parts_b[-1]:
        yield f"synonyms ({parts_a[-1]} and {parts_b[-1]})"
    if parts_a == parts_b or (shared > 1 and ("/" in a.name) != ("/" in b.name)):
        yield "different separators"
