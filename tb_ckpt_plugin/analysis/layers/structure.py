"""Finds a model's repeated layers from the names of its variables."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tb_ckpt_plugin.model import names

#: A number that ends a word. The 2 of `conv2d` counts nothing.
_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,9}(?=[/._-])")
_EXPERT = re.compile(r"(?i:(?<=experts[/._])|(?<=expert[/._]))[0-9]{1,9}(?=[/.])")
_KERAS_NUMBER = re.compile(r"([^/.]+?)(?:_([0-9]{1,9}))?(?=/)")
_JOINTS = "/._-"
#: Stages and blocks are both depth only if this share of a family's variables lie in a block.
_IN_BLOCKS = 0.8


class Place(NamedTuple):
    """Where a variable lies in a family of layers, such as `encoder.layer.N`."""

    family: str
    #: One number, or a stage and a block.
    layer: tuple[int, ...]
    #: The name up to the layer's number.
    scope: str
    #: The rest of the name, with `*` for an expert's number.
    component: str
    expert: int | None = None


class _Cut(NamedTuple):
    """A name that is cut at a number: `head`, `number`, `rest`."""

    position: int
    head: str
    number: int
    rest: str


def places(given: Sequence[str]) -> list[Place | None]:
    """The place of each name, or None for one outside all repetition."""
    folded, experts = zip(*map(_without_expert, given), strict=True) if given else ((), ())
    # Experts make most of a large model's names alike, so each is placed only once.
    distinct = list(dict.fromkeys(folded))
    found = dict(_placed(_with_first_numbers(distinct)))
    by_name = {name: found.get(position) for position, name in enumerate(distinct)}
    return [
        place._replace(expert=expert) if (place := by_name[name]) and expert is not None else place
        for name, expert in zip(folded, experts, strict=True)
    ]


def _without_expert(name: str) -> tuple[str, int | None]:
    name = name.removesuffix(":0")
    if match := _EXPERT.search(name):
        return f"{name[: match.start()]}*{name[match.end() :]}", int(match[0])
    return name, None


def _with_first_numbers(given: list[str]) -> list[str]:
    """Keras calls its layers `dense`, `dense_1`, `dense_2`, so `dense` becomes `dense_0`."""
    enclosing = [names.parse(name).enclosing for name in given]
    scopes = {scope for own in enclosing for scope in own}
    bare = {s for s in scopes if f"{s}_1" in scopes and f"{s}_0" not in scopes}
    firsts = (next((scope for scope in own if scope in bare), None) for own in enclosing)
    return [
        f"{first}_0{name[len(first) :]}" if first else name
        for name, first in zip(given, firsts, strict=True)
    ]


def _cut(position: int, name: str, start: int = 0) -> _Cut | None:
    match = _NUMBER.search(name, start)
    if match is None or not names.SEPARATOR.search(name, match.end()):
        return None
    return _Cut(position, name[: match.start()], int(match[0]), name[match.end() :])


def _placed(given: list[str]) -> Iterator[tuple[int, Place]]:
    """A name's layer is its first number under which the same components recur."""
    waiting = dict.fromkeys(range(len(given)), 0)
    while waiting:
        families = defaultdict(list)
        for position, start in waiting.items():
            if cut := _cut(position, given[position], start):
                families[cut.head].append(cut)
        waiting = {}
        for members in families.values():
            renumbered = members if _repeats(members) else _renumbered(members)
            if _repeats(renumbered):
                yield from _family(renumbered)
            else:
                waiting |= {c.position: len(given[c.position]) - len(c.rest) for c in members}


def _repeats(members: Sequence[_Cut]) -> bool:
    """Whether at least half of the names recur under another number."""
    numbers = defaultdict(set)
    for cut in members:
        numbers[cut.rest].add(cut.number)
    return 2 * sum(len(numbers[cut.rest]) > 1 for cut in members) >= len(members)


def _renumbered(members: Sequence[_Cut]) -> list[_Cut]:
    """Keras numbers sublayers across the whole model. This numbers them within each layer."""
    seen = defaultdict(set)
    for cut in members:
        for stem, number in _KERAS_NUMBER.findall(cut.rest):
            seen[cut.number, stem].add(int(number or 0))
    ranks = {key: {n: i for i, n in enumerate(sorted(found))} for key, found in seen.items()}

    def renumber(cut: _Cut) -> _Cut:
        def local(match: re.Match[str]) -> str:
            rank = ranks[cut.number, match[1]][int(match[2] or 0)]
            return f"{match[1]}_{rank}" if rank else match[1]

        return cut._replace(rest=_KERAS_NUMBER.sub(local, cut.rest))

    return list(map(renumber, members))


def _family(members: Sequence[_Cut]) -> Iterator[tuple[int, Place]]:
    blocks = _blocks(members)
    joint = next((f"{block.head}N" for block in blocks.values()), "")
    for cut in members:
        layer, scope, rest = [cut.number], f"{cut.head}{cut.number}", cut.rest
        if block := blocks.get(cut.position):
            layer.append(block.number)
            scope, rest = f"{scope}{block.head}{block.number}", block.rest
        yield cut.position, Place(f"{cut.head}N{joint}", tuple(layer), scope, rest.lstrip(_JOINTS))


def _blocks(members: Sequence[_Cut]) -> dict[int, _Cut]:
    """The second number of each name, if the layers are stages that consist of like blocks."""
    cuts = filter(None, (_cut(cut.position, cut.rest) for cut in members))
    # A block has modules of its own, unlike `fc1` and `fc2`.
    modules = [cut for cut in cuts if names.SEPARATOR.search(cut.rest, 1)]
    joints = Counter(cut.head for cut in modules).most_common(1)
    blocks = [cut for cut in modules if cut.head == joints[0][0]]
    if len(blocks) >= _IN_BLOCKS * len(members) and _repeats(blocks):
        return {cut.position: cut for cut in blocks}
    return {}


def module_of(component: str) -> str:
    """A component without the leaf that nearly every matrix has."""
    parsed = names.parse(component)
    return parsed.scope if parsed.scope and parsed.leaf in ("weight", "kernel") else component
