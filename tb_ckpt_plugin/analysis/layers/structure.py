"""Finds a model's repeated layers from the names of its variables."""

from __future__ import annotations

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.model import names

#: A number that ends a word of a scope. The 2 of `conv2d` counts nothing.
_NUMBER = re.compile(r"[0-9](?<![0-9]{2})[0-9]{0,8}(?=[/.]|[_-][^/.]*[/.])")
_EXPERT = re.compile(r"([Ee]xperts?|_exps)[/._]([0-9]{1,9})(?=[/.])")
_SECOND = re.compile(r"_1(?=[/.])")
_KERAS_NUMBER = re.compile(r"([^/.]+?)(?:_([0-9]{1,9}))?(?=/)")
_JOINTS = "/._-"
#: Stages and blocks are both depth only if this share of a family's variables lie in a block.
_IN_BLOCKS = 0.8


class Place(msgspec.Struct, frozen=True, gc=False):
    """Where a variable lies in a family of layers, such as `encoder.layer.N`."""

    family: str
    #: One number, or a stage and a block.
    layer: tuple[int, ...]
    #: The name up to the layer's number.
    scope: str
    #: The rest of the name, with `*` for an expert's number.
    component: str
    expert: int | None = None


class _Cut(msgspec.Struct, frozen=True, gc=False):
    """A name that is cut at a number: `head`, `number`, `rest`."""

    position: int
    head: str
    number: int
    rest: str


@collector_paused()
def places(given: Sequence[str]) -> list[Place | None]:
    """The place of each name, or None for one outside all repetition."""
    folded = [name.removesuffix(":0") for name in given]
    experts = {}
    for position, match in enumerate(list(map(_EXPERT.search, folded))):
        if match:
            folded[position] = f"{match.string[: match.start(2)]}*{match.string[match.end() :]}"
            experts[position] = int(match[2])
    # Experts make most of a large model's names alike, so each is placed only once.
    distinct = list(dict.fromkeys(folded))
    by_name = {distinct[at]: place for at, place in _placed(_with_first_numbers(distinct))}
    found = list(map(by_name.get, folded))
    for position, expert in experts.items():
        if place := found[position]:
            found[position] = replace(place, expert=expert)
    return found


def _with_first_numbers(given: list[str]) -> list[str]:
    """Keras calls its layers `dense`, `dense_1`, `dense_2`, so `dense` becomes `dense_0`."""
    in_order = sorted(given)

    def under(scope: str) -> list[str]:
        # "." and "/" are neighbours in the order of characters, and "0" follows them.
        start, stop = (bisect.bisect_left(in_order, scope + end) for end in ".0")
        return in_order[start:stop]

    seconds = (match for name in given if "_1" in name for match in _SECOND.finditer(name))
    stems = {match.string[: match.start()] for match in seconds}
    # Where one such scope lies in another, the outer one is numbered.
    renamed = {
        name: f"{stem}_0{name[len(stem) :]}"
        for stem in sorted(stems, key=len, reverse=True)
        if not under(f"{stem}_0")
        for name in under(stem)
    }
    return [renamed.get(name, name) for name in given] if renamed else given


def _cut(position: int, name: str, start: int = 0) -> _Cut | None:
    match = _NUMBER.search(name, start)
    if match is None:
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
            if _repeats(members):
                yield from _family(members)
            elif _repeats(renumbered := _renumbered(members)):
                yield from _family(renumbered)
            else:
                waiting |= {c.position: len(given[c.position]) - len(c.rest) for c in members}


def _repeats(members: Sequence[_Cut]) -> bool:
    """Whether at least half of the names recur under another number."""
    some_number = {cut.rest: cut.number for cut in members}
    recurring = {cut.rest for cut in members if cut.number != some_number[cut.rest]}
    return 2 * sum(cut.rest in recurring for cut in members) >= len(members)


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

        return replace(cut, rest=_KERAS_NUMBER.sub(local, cut.rest))

    return list(map(renumber, members))


def _family(members: Sequence[_Cut]) -> Iterator[tuple[int, Place]]:
    blocks = _blocks(Counter(cut.rest for cut in members))
    head = members[0].head
    family = f"{head}N" + next((f"{block.head}N" for block in blocks.values()), "")
    for cut in members:
        layer: tuple[int, ...] = (cut.number,)
        scope, rest = f"{head}{cut.number}", cut.rest
        if block := blocks.get(rest):
            layer = (cut.number, block.number)
            scope, rest = f"{scope}{block.head}{block.number}", block.rest
        yield cut.position, Place(family, layer, scope, rest.lstrip(_JOINTS))


def _blocks(rests: Counter[str]) -> dict[str, _Cut]:
    """Each rest cut at its own number, if the layers are stages that consist of like blocks."""
    # A block has modules of its own, unlike `fc1` and `fc2`.
    cuts = ((rest, _cut(0, rest)) for rest in rests)
    modules = {rest: cut for rest, cut in cuts if cut and names.SEPARATOR.search(cut.rest, 1)}
    joints = Counter[str]()
    for rest, cut in modules.items():
        joints[cut.head] += rests[rest]
    for joint, count in joints.most_common(1):
        blocks = {rest: cut for rest, cut in modules.items() if cut.head == joint}
        every = [cut for rest, cut in blocks.items() for _ in range(rests[rest])]
        if count >= _IN_BLOCKS * rests.total() and _repeats(every):
            return blocks
    return {}


def module_of(component: str) -> str:
    """A component without the leaf that nearly every matrix has."""
    parsed = names.parse(component)
    return parsed.scope if parsed.scope and parsed.leaf in ("weight", "kernel") else component
