"""Pairs whose names differ only in the ways that frameworks and wrappers make them differ."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from tb_ckpt_plugin.analysis.pairing.pool import Key, Pool
from tb_ckpt_plugin.core.variable import Variable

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
_COUNTED = re.compile(r"(.+?)(?:_([0-9]{1,9}))?", re.DOTALL)
_LONGEST_PREFIX = 4


def parts_of(name: str) -> Parts:
    return tuple(re.split(r"[/.]", name.removesuffix(":0")))


def usual_leaf(leaf: str) -> str:
    return _SYNONYMS.get(leaf, leaf)


def infer(pool: Pool, renamed: Mapping[str, str]) -> None:
    """Overlook one more kind of difference at a time, so that the closest match wins."""
    if not (pool.a and pool.b):
        return
    a = {v: parts_of(renamed.get(v.name, v.name)) for v in pool.all_a if not v.slot_of}
    b = {v: parts_of(v.name) for v in pool.all_b if not v.slot_of}
    plain = a | b
    paired = set(pool.pairs)
    usual_a, usual_b = ({v: (*p[:-1], usual_leaf(p[-1])) for v, p in s.items()} for s in (a, b))
    spellings = [(a, b), (usual_a, usual_b), (_renumbered(usual_a), _renumbered(usual_b))]
    for side_a, side_b in spellings:
        pool.take_unique(_keyed(side_a), _keyed(side_b), "")
    # Renumbered names go first: behind different prefixes, an equal number is a coincidence.
    for side_a, side_b in reversed(spellings[1:]):
        _across_prefixes(pool, side_a, side_b)
    for name, pair in pool.pairs.items():
        if name not in paired and pair.a and pair.b:
            pair.reason = "; ".join(_differences(pair.a, pair.b, plain[pair.a], plain[pair.b]))
    _unnamed_within_layers(pool, a, b)


def _unnamed_within_layers(pool: Pool, a: Spelling, b: Spelling) -> None:
    """A Keras file may know a layer's name but only number its variables, as in `hidden/0`."""

    def key(spelling: Spelling, *, numbered: bool) -> Key:
        def layer_and_shape(variable: Variable) -> Hashable | None:
            parts = spelling.get(variable, ())
            if len(parts) < 2 or parts[-1].isdigit() != numbered:
                return None
            return parts[-2], variable.shape

        return layer_and_shape

    for numbered in (True, False):
        reason = "unnamed, and its layer's one variable of that shape"
        pool.take_unique(key(a, numbered=numbered), key(b, numbered=not numbered), reason)


def _keyed(spelling: Spelling) -> Key:
    return lambda variable: (variable.role, spelling[variable]) if variable in spelling else None


def _renumbered(spelling: Spelling) -> Spelling:
    """`dense_3` and `dense_4` become the first and second of two, like `dense` and `dense_1`."""
    numbers: dict[tuple[Parts, str], set[int]] = defaultdict(set)

    def scopes(parts: Parts) -> Iterator[tuple[tuple[Parts, str], int]]:
        for depth, part in enumerate(parts[:-1]):
            match = _COUNTED.fullmatch(part)
            stem, number = match.groups() if match else (part, None)
            yield (parts[:depth], stem), -1 if number is None else int(number)

    for parts in spelling.values():
        for family, number in scopes(parts):
            numbers[family].add(number)
    ranks = {family: {n: i for i, n in enumerate(sorted(ns))} for family, ns in numbers.items()}

    def respelled(parts: Parts) -> Iterator[str]:
        for family, number in scopes(parts):
            rank = ranks[family]
            yield family[1] if len(rank) == 1 else f"{family[1]}#{rank[number]}of{len(rank)}"
        yield parts[-1]

    return {variable: tuple(respelled(parts)) for variable, parts in spelling.items()}


def _across_prefixes(pool: Pool, a: Spelling, b: Spelling) -> None:
    """Pair by the longest ending that is the same, once a prefix is dropped from either side."""
    endings_a = _endings(list(pool.a.values()), a, b)
    endings_b = _endings(list(pool.b.values()), b, a)
    doubtful: set[Variable] = set()
    for ending in sorted(endings_a.keys() & endings_b.keys(), key=lambda key: (-len(key[1]), key)):
        from_a = [v for v in endings_a[ending] if v.name in pool.a]
        from_b = [v for v in endings_b[ending] if v.name in pool.b]
        if len(from_a) == len(from_b) == 1 and doubtful.isdisjoint(from_a + from_b):
            whole = ending[1] in (a[from_a[0]], b[from_b[0]])
            # Two heads share `weight`, and two stacks share `0.weight`: that says nothing.
            if whole or sum(not part.isdigit() for part in ending[1]) > 1:
                pool.take(from_a[0], from_b[0], "", inferred=True)
        elif from_a and from_b:
            doubtful.update(from_a + from_b)


def _endings(
    free: Sequence[Variable], own: Spelling, other: Spelling
) -> dict[tuple[str, Parts], list[Variable]]:
    """A prefix can be a wrapper only if the other side has no such scope, and it is no index."""
    scopes = {parts[:n] for parts in other.values() for n in range(1, _LONGEST_PREFIX + 1)}
    endings = defaultdict(list)
    for variable in free:
        parts = own.get(variable, ())
        for cut in range(min(len(parts), _LONGEST_PREFIX + 1)):
            if cut and (parts[cut - 1].isdigit() or "#" in parts[cut - 1]):
                break
            if parts[:cut] not in scopes:
                endings[str(variable.role), parts[cut:]].append(variable)
    return endings


def _differences(a: Variable, b: Variable, parts_a: Parts, parts_b: Parts) -> Iterator[str]:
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
