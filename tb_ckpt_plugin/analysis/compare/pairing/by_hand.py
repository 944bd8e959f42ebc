"""Pairs that the user names, each side perhaps with a view."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from tb_ckpt_plugin.analysis.compare import views
from tb_ckpt_plugin.analysis.compare.pairing.state import Pair, PairingState
from tb_ckpt_plugin.analysis.compare.views import Add, Select, View
from tb_ckpt_plugin.errors import BadRequest, BadSelection, NotFound
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable

Typed = tuple[tuple[str, str], ...]

_REASON = "paired by hand"


def take(state: PairingState, a: Checkpoint, b: Checkpoint, text_a: str, text_b: str) -> None:
    """A variable may be in several pairs, if each takes a slice of it."""
    (one, view_a), (other, view_b) = views.find(a, text_a), views.find(b, text_b)
    if one.bookkeeping or other.bookkeeping:
        raise BadRequest("the framework's records of a save are not compared")
    pair = Pair(one, other, _REASON, view_a=view_a, view_b=view_b)
    earlier = state.pairs.values()
    sliced_a = view_a.label and any(p.a is one and p.view_a.label for p in earlier)
    sliced_b = view_b.label and any(p.b is other and p.view_b.label for p in earlier)
    is_free = (sliced_a or one.name in state.a) and (sliced_b or other.name in state.b)
    if not is_free or pair.name_a in state.pairs:
        raise BadRequest(f"cannot pair {text_a!r} with {text_b!r}: one is in another pair")
    for letter, free, variable, view in (
        ("A", state.a, one, view_a),
        ("B", state.b, other, view_b),
    ):
        for used in (variable, *(step.addend for step in view.operations if isinstance(step, Add))):
            free.pop(used.name, None)
        if view:
            pair.reason = f"{pair.reason}, as {letter}{view}"
    state.pairs[pair.name_a] = pair


def fitting(a: Checkpoint, b: Checkpoint, pairs: Typed) -> tuple[Typed, tuple[str, ...]]:
    """The pairs that can be made, and a sentence about each of the others."""
    state, kept, set_aside = PairingState(a.variables, b.variables), [], []
    for text_a, text_b in pairs:
        try:
            take(state, a, b, text_a, text_b)
            kept.append((text_a, text_b))
        except (NotFound, BadRequest, BadSelection) as error:
            set_aside.append(f"The pair {text_a} → {text_b} is set aside: {error}")
    return tuple(kept), tuple(set_aside)


def partly_paired(pairs: Sequence[Pair]) -> list[str]:
    """The variables whose slices are not known to cover them."""
    slices = defaultdict(list)
    for pair in (pair for pair in pairs if pair.reason and pair.reason.startswith(_REASON)):
        for side, (variable, view) in enumerate(((pair.a, pair.view_a), (pair.b, pair.view_b))):
            if variable and view.label:
                slices[side, variable].append(view)
    names = (v.name for (_, v), taken in slices.items() if _covered(v, taken) < v.size)
    return list(dict.fromkeys(names))


def _covered(variable: Variable, taken: Sequence[View]) -> int:
    """At least this many elements are in the slices. One that may overlap another adds nothing."""
    counted: list[tuple[View, tuple[range, ...]]] = []
    total = 0
    for view in taken:
        before = View(
            tuple(itertools.takewhile(lambda step: not isinstance(step, Select), view.operations))
        )
        cut = next(step for step in view.operations if isinstance(step, Select))
        box = cut.resolve(before.of(variable.tensor).shape).ranges
        if all(before == base and any(map(_are_apart, box, other)) for base, other in counted):
            counted.append((before, box))
            total += view.of(variable.tensor).size
    return total


def _are_apart(one: range, other: range) -> bool:
    if not (one and other):
        return True
    (low, high), (start, end) = (sorted((axis[0], axis[-1])) for axis in (one, other))
    is_interleaved = abs(one.step) == abs(other.step) and (low - start) % one.step != 0
    return high < start or end < low or is_interleaved
