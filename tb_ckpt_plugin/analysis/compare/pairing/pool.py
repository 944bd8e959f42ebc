"""The pairs made so far, and the variables still free."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Permuted, Selected

Key = Callable[[Variable], Hashable | None]


@dataclass(slots=True)
class Pair:
    a: Variable | None
    b: Variable | None
    #: Why they are paired, if not by name, and whether that is a guess.
    reason: str | None = None
    inferred: bool = False
    #: B's axes in A's order, as `numpy.transpose` takes them.
    axes: Shape | None = None


def aligned(one: Variable, other: Variable, axes: Shape | None) -> tuple[Tensor, Tensor]:
    """A and B with B's axes in A's order, cut to their overlap."""
    a, b = one.tensor_beside(other), other.tensor_beside(one)
    if axes:
        if sorted(axes) != list(range(len(b.shape))):
            raise BadRequest(f"{boxes.describe(axes)} is not an order of {len(b.shape)} axes")
        b = Permuted(b, axes)
    if a.shape == b.shape:
        return a, b
    if len(a.shape) != len(b.shape):
        raise BadRequest(
            f"shapes {boxes.describe(a.shape)} and {boxes.describe(b.shape)} have no overlap,"
            " as their numbers of axes differ"
        )
    overlap = boxes.whole(tuple(map(min, a.shape, b.shape)))
    return Selected(a, overlap), Selected(b, overlap)


def grouped(variables: Iterable[Variable], key: Key) -> dict[Hashable, list[Variable]]:
    groups: dict[Hashable, list[Variable]] = defaultdict(list)
    for variable in variables:
        if (value := key(variable)) is not None:
            groups[value].append(variable)
    return dict(groups)


class PairingState:
    def __init__(self, a: Sequence[Variable], b: Sequence[Variable]) -> None:
        self.all_a = [variable for variable in a if not variable.bookkeeping]
        self.all_b = [variable for variable in b if not variable.bookkeeping]
        #: The free variables, by name.
        self.a = {variable.name: variable for variable in self.all_a}
        self.b = {variable.name: variable for variable in self.all_b}
        #: By A's name.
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
        pair = self.pairs[a.name] = Pair(a, b, reason, inferred)
        return pair

    def take_unique(self, key_a: Key, key_b: Key, reason: str, *, inferred: bool = True) -> None:
        """Pair free variables whose key no other free variable has, on either side."""
        groups_a = grouped(self.a.values(), key_a)
        groups_b = grouped(self.b.values(), key_b) if groups_a else {}
        for key, members in groups_a.items():
            if len(members) == len(groups_b.get(key, ())) == 1:
                self.take(members[0], groups_b[key][0], reason, inferred=inferred)

    def in_order(self) -> list[Pair]:
        from_a = [self.pairs.get(variable.name) or Pair(variable, None) for variable in self.all_a]
        return from_a + [Pair(None, variable) for variable in self.b.values()]
