"""The pairs made so far, and the variables still free."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin.analysis.compare.views import WHOLE, Transpose, View
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable

Key = Callable[[Variable], Hashable | None]
#: The kinds of assumption, as a verdict counts them.
Guess = Literal["rename", "transpose", "reshape", "slice", "sum", "slot owner"]


class Pair(msgspec.Struct, gc=False):
    a: Variable | None
    b: Variable | None
    #: Why they are paired and what was done to them, unless they simply have one name.
    reason: str | None = None
    guesses: tuple[Guess, ...] = ()
    view_a: View = WHOLE
    view_b: View = WHOLE
    #: What speaks against a guess that the values bear out.
    doubt: str | None = None
    #: Why a variable is unpaired although the other side may well have it.
    obstacle: str | None = None

    @property
    def name_a(self) -> str:
        return self.a.name + self.view_a.label if self.a else ""

    @property
    def name_b(self) -> str:
        return self.b.name + self.view_b.label if self.b else ""

    @property
    def axes(self) -> Shape | None:
        """B's axes in A's order, as `numpy.transpose` takes them."""
        last = self.view_b.operations[-1] if self.view_b else None
        return last.axes if isinstance(last, Transpose) else None

    @property
    def fits(self) -> bool:
        if not (self.a and self.b):
            return False
        a, b = self.tensors()
        return a.shape == b.shape

    def tensors(self) -> tuple[Tensor, Tensor]:
        """Both sides as they are compared."""
        assert self.a is not None
        assert self.b is not None
        if self.view_a is self.view_b is WHOLE:
            return self.a.tensor, self.b.tensor
        return self.view_a.of(self.a.tensor), self.view_b.of(self.b.tensor)

    def assume(self, guess: Guess, reason: str, a: View = WHOLE, b: View = WHOLE) -> None:
        self.guesses += () if guess in self.guesses else (guess,)
        self.reason = f"{self.reason}; {reason}" if self.reason else reason
        self.view_a += a
        self.view_b += b


class Part(NamedTuple):
    """Some of a variable, under the name that it would have if it were stored alone."""

    name: str
    view: View
    reason: str


class Side:
    """One checkpoint's variables. Parts stand in for those that have been split."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.all = [variable for variable in variables if not variable.bookkeeping]
        self.free = {variable.name: variable for variable in self.all}
        #: What the user's rules make of names. Inference starts from those.
        self.renamed: Mapping[str, str] = {}
        self._origins: dict[Variable, tuple[Variable, Part]] = {}

    def name_of(self, variable: Variable) -> str:
        return self.renamed.get(variable.name, variable.name)

    def split(self, parts: Mapping[Variable, Sequence[Part]]) -> None:
        taken = {variable.name for variable in self.all}
        self.all = [new for v in self.all for new in self._split(v, parts.get(v, ()), taken)]

    def _split(self, variable: Variable, parts: Sequence[Part], taken: set[str]) -> list[Variable]:
        if not parts or any(part.name in taken for part in parts):
            return [variable]
        del self.free[variable.name]
        whole, outer = self._origins.get(variable, (variable, None))
        for name, view, reason in parts:
            taken.add(name)
            self.free[name] = replace(variable, name=name, tensor=view.of(variable.tensor))
            if outer:
                view, reason = outer.view + view, f"{outer.reason}; {reason}"
            self._origins[self.free[name]] = whole, Part(name, view, reason)
        return [self.free[part.name] for part in parts]

    def whole(self, variable: Variable) -> Variable:
        """The stored variable that this is, or is a part of."""
        return self._origins[variable][0] if variable in self._origins else variable

    def part(self, variable: Variable | None) -> Part | None:
        return self._origins[variable][1] if variable in self._origins else None

    def unpaired(self) -> dict[Variable, tuple[Variable, View]]:
        """What to list for the free variables. One none of whose parts paired is listed whole."""
        in_use = {self.whole(v) for v in self.all if v.name not in self.free}
        found, seen = {}, set()
        for variable in (v for v in self.all if v.name in self.free):
            whole, part = self.whole(variable), self.part(variable)
            if part and whole in in_use:
                found[variable] = whole, part.view
            elif whole not in seen:
                found[variable] = whole, WHOLE
                seen.add(whole)
        return found


def grouped(variables: Iterable[Variable], key: Key) -> dict[Hashable, list[Variable]]:
    groups: dict[Hashable, list[Variable]] = defaultdict(list)
    for variable in variables:
        if (value := key(variable)) is not None:
            groups[value].append(variable)
    return dict(groups)


class PairingState:
    def __init__(self, a: Sequence[Variable], b: Sequence[Variable]) -> None:
        self.sides = Side(a), Side(b)
        #: The free variables, by name.
        self.a, self.b = (side.free for side in self.sides)
        #: By A's name, with its label if the pair takes a slice.
        self.pairs: dict[str, Pair] = {}

    def free_a(self) -> list[Variable]:
        return list(self.a.values())

    def take(
        self, a: Variable, b: Variable, reason: str | None, *, inferred: bool = False
    ) -> Pair | None:
        """Pair them, if both are free."""
        if a.name not in self.a or b.name not in self.b:
            return None
        del self.a[a.name], self.b[b.name]
        pair = self.pairs[a.name] = Pair(a, b, reason, ("rename",) if inferred else ())
        return pair

    def take_unique(self, key_a: Key, key_b: Key, reason: str, *, inferred: bool = True) -> None:
        """Pair free variables whose key no other free variable has, on either side."""
        groups_a = grouped(self.a.values(), key_a)
        groups_b = grouped(self.b.values(), key_b) if groups_a else {}
        for key, members in groups_a.items():
            if len(members) == len(groups_b.get(key, ())) == 1:
                self.take(members[0], groups_b[key][0], reason, inferred=inferred)

    def in_order(self) -> Iterator[Pair]:
        """The final pairs, which hold stored variables and no stand-ins."""
        by_a = defaultdict(list)
        for pair in self.pairs.values():
            by_a[pair.a].append(pair)
        only_a, only_b = (side.unpaired() for side in self.sides)
        for variable in self.sides[0].all:
            yield from map(self._of_stored, by_a.get(variable, ()))
            if variable in only_a:
                yield Pair(only_a[variable][0], None, view_a=only_a[variable][1])
        yield from (Pair(None, whole, view_b=view) for whole, view in only_b.values())

    def _of_stored(self, pair: Pair) -> Pair:
        side_a, side_b = self.sides
        if pair.a and (part := side_a.part(pair.a)):
            pair.a, pair.view_a = side_a.whole(pair.a), part.view + pair.view_a
            pair.assume("slice", f"in A, {part.reason}")
        if pair.b and (part := side_b.part(pair.b)):
            pair.b, pair.view_b = side_b.whole(pair.b), part.view + pair.view_b
            pair.assume("slice", f"in B, {part.reason}")
        return pair
