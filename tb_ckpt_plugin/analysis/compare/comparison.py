"""Two checkpoints, variable by variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec.structs import replace

from tb_ckpt_plugin.analysis.compare import verdicts
from tb_ckpt_plugin.analysis.compare.pairing import Pair, orientation
from tb_ckpt_plugin.analysis.compare.pairing.pool import aligned
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, Tolerance, combined
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import ROLES, Variable
from tb_ckpt_plugin.scan.scanning import Scanner

Status = Literal["identical", "close", "changed", "shape", "only_a", "only_b", "unreadable"]

#: The search for near names costs the product of the two sides' unpaired counts, up to this.
_NEAR_NAME_WORK = 1_000_000
_BYTES_PER_ROW = 2000


class Row(msgspec.Struct, frozen=True):
    """A pair, or a variable of one side. A figure is None where it has no meaning."""

    a: Variable | None
    b: Variable | None
    reason: str | None
    inferred: bool
    axes: Shape | None
    #: None until the pair is measured.
    status: Status | None = None
    difference: Difference | None = None
    note: str | None = None
    #: Why it is unreadable.
    problem: CheckpointError | None = None
    #: For an unpaired variable, the nearest unpaired names on the other side.
    nearest: Sequence[str] = ()

    @property
    def variable(self) -> Variable:
        either = self.a or self.b
        assert either is not None
        return either

    @property
    def name(self) -> str:
        return self.variable.name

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

    def __repr__(self) -> str:
        return f"<Row {self.name} {self.status} rel_l2={self.rel_l2}>"


@dataclass(frozen=True)
class Comparison:
    #: Weights first.
    rows: list[Row]
    #: How many rows each rename rule paired.
    paired_by_rule: tuple[int, ...] = ()
    #: A sentence for each pair by hand that was left out.
    set_aside: tuple[str, ...] = ()

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_ROW * len(self.rows)

    @property
    def verdict(self) -> str:
        """The outcome in a sentence, and a second if either side holds NaN or Inf."""
        outcome = verdicts.verdict([(row.variable, row.status) for row in self.rows])
        return outcome + verdicts.warning([row.difference for row in self.rows if row.difference])

    def by_scope(self) -> dict[str, Difference]:
        """The figures of each scope of several variables, as if those were one vector."""
        members = defaultdict(list)
        for row in self.rows:
            for scope in names.parse(row.name).enclosing:
                members[scope].append(row.difference)
        return {
            scope: combined([each for each in differences if each])
            for scope, differences in members.items()
            if len(differences) > 1
        }


def rows_of(pairs: Sequence[Pair]) -> list[Row]:
    """The rows as far as they can be told without reading values."""
    rows = sorted(map(_row, pairs), key=lambda row: ROLES.index(row.variable.role))
    only_a, only_b = (
        [i for i, r in enumerate(rows) if r.status == s] for s in ("only_a", "only_b")
    )
    for own, others in ((only_a, only_b), (only_b, only_a)):
        if own and others:
            near = names.NearNames(rows[i].name for i in others)
            for i in own[: _NEAR_NAME_WORK // max(len(others), 1000)]:
                rows[i] = replace(rows[i], nearest=near.to(rows[i].name))
    return rows


def _row(pair: Pair) -> Row:
    a, b = pair.a, pair.b
    status: Status | None = None
    note = None
    if a and b:
        # A variable of an unknown type may not know its shape either. Measuring reports why.
        if dtypes.OPAQUE not in (a.dtype, b.dtype) and not orientation.fits(a, b, pair.axes):
            status = "shape"
        if a.type_name != b.type_name:
            note = f"{a.type_name} and {b.type_name}, compared by value"
    else:
        status = "only_a" if a else "only_b"
    return Row(a, b, pair.reason, pair.inferred, pair.axes, status, note=note)


def measure(
    rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner, *, overlap: bool
) -> Iterator[tuple[int, Row]]:
    """Each measured row with its position, as soon as it is known."""
    waiting, measures = [], []
    for position, row in enumerate(rows):
        if not (row.a and row.b):
            continue
        if row.status != "shape" and (problem := row.a.problem or row.b.problem):
            yield position, _measured(row, problem)
        elif row.status != "shape" or (overlap and len(row.a.shape) == len(row.b.shape)):
            waiting.append(position)
            measures.append(Differ(*aligned(row.a, row.b, row.axes), tolerance))
    for position, result in zip(waiting, scanner.run(measures), strict=True):
        yield position, _measured(rows[position], result)


def _measured(row: Row, result: Difference | CheckpointError) -> Row:
    if isinstance(result, CheckpointError):
        return replace(row, status="unreadable", problem=result, note=str(result))
    if row.status == "shape":
        note = "; ".join(filter(None, (row.note, "measured on the overlap")))
        return replace(row, difference=result, note=note)
    status = "changed" if result.beyond else "close" if result.changed else "identical"
    return replace(row, status=status, difference=result)
