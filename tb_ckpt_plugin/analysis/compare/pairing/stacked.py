"""Splits a variable that stacks many layers or experts, where the other side has them apart."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.compare.pairing.state import PairingState, Part, Side
from tb_ckpt_plugin.analysis.compare.views import along, view
from tb_ckpt_plugin.model.variable import Variable

#: A scope that holds layers or experts, with the number of one if it follows. Outermost first.
_FAMILIES = {
    noun: re.compile(rf"(?<![^/.])(?:{stem})(?:(?P<joint>[/._])(?P<number>\d{{1,6}}))?(?=[/.])")
    for noun, stem in (
        ("layer", r"(?:[a-z]+_)?(?:layer|block)s?|h"),
        ("expert", r"(?:local_)?experts"),
    )
}
#: Most stack along the first axis, and MaxText along the second.
_AXES = (0, 1)


def split(state: PairingState) -> None:
    side_a, side_b = state.sides
    for noun in _FAMILIES if state.a and state.b else ():
        _split(side_a, side_b, noun)
        _split(side_b, side_a, noun)


def _weights(side: Side) -> Iterator[Variable]:
    return (variable for variable in side.free.values() if variable.role == "weight")


def _split(own: Side, other: Side, noun: str) -> None:
    stacks = defaultdict(list)
    for variable in _weights(own):
        name = own.name_of(variable)
        if (match := _FAMILIES[noun].search(name)) and not match["number"]:
            stacks[name[: match.end()]].append((variable, name[match.end() :]))
    numbers = defaultdict(set)
    for variable in _weights(other) if stacks else ():
        name = other.name_of(variable)
        if (match := _FAMILIES[noun].search(name)) and match["number"]:
            numbers[name[: match.start("joint")], match["joint"]].add(int(match["number"]))
    joints = {max(found) + 1: joint for (_, joint), found in numbers.items()}
    parts, room = {}, limits.VARIABLES
    for scope, members in stacks.items():
        for axis in _AXES:
            lengths = {v.shape[axis] if len(v.shape) > axis else 0 for v, _ in members}
            count = lengths.pop()
            if lengths or count not in joints or count * len(members) > room:
                continue
            room -= count * len(members)
            for variable, rest in members:
                parts[variable] = [
                    Part(
                        f"{scope}{joints[count]}{n}{rest}",
                        view(along(axis, n), label=f"[{n}]"),
                        f"{noun} {n} of a stack of {count}",
                    )
                    for n in range(count)
                ]
            break
    if parts:
        own.split(parts)
