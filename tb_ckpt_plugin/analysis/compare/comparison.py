"""Two checkpoints, variable by variable."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict

from tb_ckpt_plugin.analysis.compare import verdicts
from tb_ckpt_plugin.analysis.compare.pairing import Pair, Rules, orientation, pair_up
from tb_ckpt_plugin.analysis.compare.pairing.pool import aligned
from tb_ckpt_plugin.analysis.tensor.differences import EXACT, Differ, Difference, Tolerance
from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.model import dtypes, text
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.names import NearNames
from tb_ckpt_plugin.model.variable import ROLES, Role, Variable
from tb_ckpt_plugin.scan.scanning import Scanner

Status = Literal["identical", "close", "changed", "shape", "only_a", "only_b", "unreadable"]

#: Looking for near names costs the product of the two sides' unpaired counts; this caps it.
_NEAR_NAME_WORK = 1_000_000
#: With a cosine this high, a pair's axes are in the same order.
_ALIKE = 0.99


@dataclass(slots=True, repr=False)
class Row(Pair):
    """A pair, or a variable of one side. A metric is None where it has no meaning."""

    #: None only while a comparison is still running.
    status: Status | None = None
    difference: Difference | None = None
    note: str | None = None
    #: Why it is unreadable.
    problem: CheckpointError | None = None
    #: For an unpaired variable, the nearest unpaired names on the other side.
    nearest: list[str] = field(default_factory=list)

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

    def fail(self, problem: CheckpointError) -> None:
        self.problem, self.note, self.status = problem, str(problem), "unreadable"

    def __repr__(self) -> str:
        return f"<Row {self.name} {self.status} rel_l2={self.rel_l2}>"

    def as_json(self) -> dict[str, Any]:
        return {
            "a": self.a.as_json() if self.a else None,
            "b": self.b.as_json() if self.b else None,
            "status": self.status,
            "difference": difference_json(self.difference) if self.difference else None,
            "inferred": self.inferred,
            "reason": self.reason,
            "axes": self.axes,
            "note": self.note,
            "nearest": self.nearest,
        }


def difference_json(difference: Difference) -> Any:
    return msgspec.json.decode(text.to_json({**asdict(difference), "rel_l2": difference.rel_l2}))


@dataclass(frozen=True)
class Options:
    rules: Rules = field(default_factory=Rules)
    tolerance: Tolerance = EXACT
    roles: Collection[Role] = ROLES
    overlap: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in self.tolerance):
            raise BadRequest("rtol and atol must be finite, and zero or more")


@dataclass
class Comparison:
    #: Weights first.
    rows: list[Row]

    @property
    def verdict(self) -> str:
        """The outcome in a sentence, and a second if either side holds NaN or Inf."""
        outcome = verdicts.verdict([(row.variable, row.status) for row in self.rows])
        return outcome + verdicts.warning([row.difference for row in self.rows if row.difference])

    def measure(self, options: Options, scanner: Scanner) -> None:
        """Fill in the rows, one after another."""
        _measure(self.rows, options, scanner)
        if options.rules.infer:
            # A square matrix may have been transposed and kept its name.
            unlike = [
                row
                for row in self.rows
                if row.status == "changed" and not row.reason and (row.cosine or 0) < _ALIKE
            ]
            for row in unlike:
                scanner.report(1)
                orientation.orient(row, read=True)
            _measure([row for row in unlike if row.axes], options, scanner)


def _measure(rows: list[Row], options: Options, scanner: Scanner) -> None:
    waiting, measures = [], []
    for row in rows:
        if not (row.a and row.b):
            continue
        if row.status != "shape" and (problem := row.a.problem or row.b.problem):
            row.fail(problem)
        elif row.status != "shape" or (options.overlap and len(row.a.shape) == len(row.b.shape)):
            waiting.append(row)
            measures.append(
                Differ(*aligned(row.a.tensor, row.b.tensor, row.axes), options.tolerance)
            )
    for row, result in zip(waiting, scanner.run(measures), strict=True):
        if isinstance(result, CheckpointError):
            row.fail(result)
            continue
        row.difference = result
        if row.status == "shape":
            row.note = "; ".join(filter(None, (row.note, "measured on the overlap")))
        else:
            row.status = "changed" if result.beyond else "close" if result.changed else "identical"


def compare(
    a: Checkpoint,
    b: Checkpoint,
    *,
    rtol: float = 0.0,
    atol: float = 0.0,
    infer: bool = True,
    pairs: Mapping[str, str] | None = None,
    renames: Mapping[str, str] | None = None,
    overlap: bool = False,
) -> Comparison:
    """Compare every variable of `a` with its partner in `b`, in bounded memory.

    Variables pair by name and then, with `infer`, by inference. `pairs` maps names in A to names
    in B, and `renames` maps regular expressions in A's names to replacements. A pair is
    `close` if every element has |B - A| <= atol + rtol * |A|. With `overlap`, a pair whose shapes
    differ is measured where both have values.
    """
    rules = Rules(infer, tuple((pairs or {}).items()), tuple((renames or {}).items()))
    options, scanner = Options(rules, Tolerance(rtol, atol), overlap=overlap), Scanner()
    comparison = prepare(a, b, options, scanner)
    comparison.measure(options, scanner)
    return comparison


def prepare(a: Checkpoint, b: Checkpoint, options: Options, scanner: Scanner) -> Comparison:
    """The rows, paired but not yet measured."""
    rows = [
        _row(pair)
        for pair in pair_up(a, b, options.rules, scanner)
        if any(side and side.role in options.roles for side in (pair.a, pair.b))
    ]
    rows.sort(key=lambda row: ROLES.index(row.variable.role))
    only_a, only_b = ([row for row in rows if row.status == s] for s in ("only_a", "only_b"))
    for own, others in ((only_a, only_b), (only_b, only_a)):
        if own and others:
            near = NearNames(row.name for row in others)
            for row in own[: _NEAR_NAME_WORK // max(len(others), 1000)]:
                row.nearest = near.to(row.name)
    return Comparison(rows)


def _row(pair: Pair) -> Row:
    row = Row(pair.a, pair.b, pair.reason, pair.inferred, pair.axes)
    if not (pair.a and pair.b):
        row.status = "only_a" if pair.a else "only_b"
        return row
    # A variable whose type is unknown may not know its shape either; measuring will say why.
    is_opaque = dtypes.OPAQUE in (pair.a.dtype, pair.b.dtype)
    if not (is_opaque or orientation.fits(pair.a, pair.b, pair.axes)):
        row.status = "shape"
    if pair.a.type_name != pair.b.type_name:
        row.note = f"{pair.a.type_name} and {pair.b.type_name}, compared by value"
    return row
