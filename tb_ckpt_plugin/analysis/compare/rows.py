"""What a comparison knows about one pair."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from tb_ckpt_plugin.analysis.compare.pairing import Pair
from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import names, tables
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Variable

Status = Literal["identical", "close", "changed", "shape", "only_a", "only_b", "unreadable"]


class Cast(NamedTuple):
    """How many elements differ once both sides have the narrower type."""

    dtype: str
    unequal: int


class Outside(NamedTuple):
    """The values of one side that lie outside the overlap."""

    side: Literal["A", "B"]
    size: int
    non_finite: int


@tables.tabular(
    "name", "partner", "status", "rel_l2", "max_abs", "cosine", "changed", "inferred", "reason"
)
class Row(msgspec.Struct, frozen=True):
    """A pair, or a variable of one side. A figure is None where it has no meaning."""

    pair: Pair
    #: None until the pair is measured.
    status: Status | None = None
    difference: Difference | None = None
    #: How it was measured, or why it was not.
    note: str | None = None
    #: What may explain the difference, such as "equal if transposed". It never alters the status.
    hint: str | None = None
    #: Why it could not be examined.
    problem: CheckpointError | None = None
    #: For an unpaired variable, the nearest unpaired names on the other side.
    nearest: Sequence[str] = ()
    as_bytes: bool = False
    #: Whether it is equal with its axes in another order, and whether another row has its values.
    is_transposed: bool = False
    is_swapped: bool = False
    cast: Cast | None = None
    outside: Sequence[Outside] = ()
    #: The difference of a sample, until the pair is measured.
    sample: Difference | None = None

    @property
    def a(self) -> Variable | None:
        return self.pair.a

    @property
    def b(self) -> Variable | None:
        return self.pair.b

    @property
    def reason(self) -> str | None:
        return self.pair.reason

    @property
    def inferred(self) -> bool:
        return bool(self.pair.guesses)

    @property
    def axes(self) -> Shape | None:
        return self.pair.axes

    @property
    def variable(self) -> Variable:
        either = self.a or self.b
        assert either is not None
        return either

    @property
    def name(self) -> str:
        return self.pair.name_a or self.pair.name_b

    @property
    def partner(self) -> str | None:
        """B's name, in a pair."""
        return self.b.name if self.a and self.b else None

    @property
    def max_abs(self) -> float | None:
        return self.difference.max_abs if self.difference else None

    @property
    def rel_l2(self) -> float | None:
        return self.difference.rel_l2 if self.difference else None

    @property
    def cosine(self) -> float | None:
        return self.difference.cosine if self.difference else None

    @property
    def changed(self) -> int | None:
        return self.difference.changed if self.difference else None

    @property
    def differs(self) -> bool:
        """Whether a difference was found. Without values, only the types can show one."""
        if self.problem:
            return bool(self.a and self.b and self.a.type_name != self.b.type_name)
        return self.status not in ("identical", "close")

    def __repr__(self) -> str:
        return f"<Row {self.name} {self.status} rel_l2={self.rel_l2}>"


Order = Literal["rel_l2", "max_abs", "cosine", "changed", "name", "position"]


def in_order(rows: Sequence[Row], order: Order) -> list[Row]:
    """By a figure, the most changed come first, and before them any that is unreadable, holds NaN
    or changed shape. Those without a partner follow the changed, and the unchanged come last."""
    if order == "position":
        return list(rows)
    if order == "name":
        return sorted(rows, key=lambda row: names.natural(row.name))

    def rank(row: Row) -> tuple[int, float]:
        found, figure = row.difference, getattr(row, order)
        has_nan = found and (found.a_has_non_finite or found.b_has_non_finite)
        if has_nan or row.status in ("unreadable", "shape"):
            return 0, 0
        if row.status == "identical":
            return 3, 0
        return (2, 0) if figure is None else (1, figure if order == "cosine" else -figure)

    return sorted(rows, key=rank)
