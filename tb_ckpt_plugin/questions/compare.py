"""How do two checkpoints differ?"""

import math
from typing import Literal

import msgspec

from tb_ckpt_plugin.analysis.compare import comparison
from tb_ckpt_plugin.analysis.compare.comparison import Comparison, Row, Status
from tb_ckpt_plugin.analysis.compare.pairing import Rules, pair_up, renames
from tb_ckpt_plugin.analysis.tensor.differences import Difference, Tolerance
from tb_ckpt_plugin.errors import BadRequest, NotFound, Unsupported
from tb_ckpt_plugin.model import boxes, text
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.questions.common import Filter, Publish, VariableInfo, unwatched
from tb_ckpt_plugin.scan.scanning import Scanner

NamePairs = tuple[tuple[str, str], ...]
Outcome = Literal["same", "different", "unknown"]


class CompareRequest(Filter, frozen=True):
    """`pairs` holds names in A and B, and `renames` regular expressions on the names of
    `renamed_side` with their replacements. A pair that does not fit is an error, or with `lenient`
    is set aside. With `overlap`, shapes that differ are measured where both have values."""

    infer: bool = True
    pairs: tuple[tuple[str, str], ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    rtol: float = 0.0
    atol: float = 0.0
    overlap: bool = False
    renamed_side: Literal["a", "b"] = "a"
    lenient: bool = False


class Figures(Record, frozen=True):
    """Over the positions that are finite on both sides; `non_finite` counts the others.
    `max_index` is where `max_abs` is, in A's axes. All are null where nothing was measured."""

    rel_l2: Num | None
    max_abs: Num | None
    max_index: Shape | None
    cosine: float | None
    size: int | None
    changed: int | None
    non_finite: int | None


class PairRow(Figures, frozen=True):
    """`status` is null until measured. `reason` says why a pair was made, if not by name.
    `axes` puts B's axes in A's order. `nearest` has partners to consider for an unpaired row."""

    name: str
    a: VariableInfo | None
    b: VariableInfo | None
    status: Status | None
    inferred: bool
    reason: str | None
    axes: Shape | None
    note: str | None
    nearest: list[str]


class ComparisonTable(Record, frozen=True):
    """`verdict` is null, and `scopes` empty, until every row is measured."""

    verdict: str | None
    rows: list[PairRow]
    scopes: dict[str, Figures]
    paired_by_rule: tuple[int, ...] = ()
    set_aside: tuple[str, ...] = ()


def compare(
    a: Checkpoint,
    b: Checkpoint,
    request: CompareRequest,
    scanner: Scanner,
    publish: Publish[Comparison] = unwatched,
) -> Comparison:
    tolerance = Tolerance(request.rtol, request.atol)
    if not all(0 <= value < math.inf for value in tolerance):
        raise BadRequest("rtol and atol must be finite, and zero or more")
    by_hand, set_aside = _fitting(a, b, request.pairs) if request.lenient else (request.pairs, ())
    rules = Rules(request.infer, by_hand, request.renames, request.renamed_side)
    pairs = pair_up(a, b, rules, scanner.within(0, 0.1))
    rows = comparison.rows_of([pair for pair in pairs if request.keeps(pair.a, pair.b)])
    counts = _paired_by_rule(rows, request)

    def snapshot() -> Comparison:
        return Comparison(rows.copy(), counts, set_aside)

    publish(snapshot)
    measured = comparison.measure(rows, tolerance, scanner.within(0.1, 1), overlap=request.overlap)
    for position, row in measured:
        rows[position] = row
        publish(snapshot)
    if any(row.status == "unreadable" for row in rows):
        # If the files went away meanwhile, the whole answer is void and not just some rows.
        a.require_current()
        b.require_current()
    return snapshot()


def _fitting(a: Checkpoint, b: Checkpoint, pairs: NamePairs) -> tuple[NamePairs, tuple[str, ...]]:
    """The pairs that can be made, and a sentence about each of the others."""
    fitting: dict[str, str] = {}
    set_aside = []
    for typed_a, typed_b in pairs:
        try:
            one, other = a[typed_a], b[typed_b]
            if one.bookkeeping or other.bookkeeping:
                raise BadRequest("the framework's records of a save are not compared")
            if one.name in fitting or other.name in fitting.values():
                raise BadRequest("one of them is in another pair")
            fitting[one.name] = other.name
        except (NotFound, BadRequest) as error:
            set_aside.append(f"The pair {typed_a} → {typed_b} is set aside: {error}")
    return tuple(fitting.items()), tuple(set_aside)


def _paired_by_rule(rows: list[Row], request: CompareRequest) -> tuple[int, ...]:
    partners = {row.a.name: row.b.name for row in rows if row.reason and row.a and row.b}
    if request.renamed_side == "b":
        partners = {name_b: name_a for name_a, name_b in partners.items()}
    return tuple(renames.count_pairs(request.renames, partners))


def outcome(result: Comparison) -> Outcome:
    if any(row.problem and not isinstance(row.problem, Unsupported) for row in result.rows):
        return "unknown"
    return "different" if any(map(_differs, result.rows)) else "same"


def _differs(row: Row) -> bool:
    if row.status == "unreadable" and row.a and row.b:
        return row.a.type_name != row.b.type_name
    return row.status not in ("identical", "close")


def figures(found: Difference | None) -> Figures:
    return Figures(*(getattr(found, field, None) for field in Figures.__struct_fields__))


def table(result: Comparison) -> ComparisonTable:
    """The comparison without its tensors, for JSON."""
    rows = [
        PairRow(
            **msgspec.structs.asdict(figures(row.difference)),
            name=row.name,
            a=VariableInfo.of(row.a) if row.a else None,
            b=VariableInfo.of(row.b) if row.b else None,
            status=row.status,
            inferred=row.inferred,
            reason=row.reason,
            axes=row.axes,
            note=row.note,
            nearest=list(row.nearest),
        )
        for row in result.rows
    ]
    of_rules = result.paired_by_rule, result.set_aside
    if not all(row.status for row in rows):
        return ComparisonTable(None, rows, {}, *of_rules)
    scopes = {scope: figures(found) for scope, found in result.by_scope().items()}
    return ComparisonTable(result.verdict, rows, scopes, *of_rules)


def csv_lines(result: Comparison) -> list[tuple[object, ...]]:
    """A header, and then a line for each row."""
    metrics = ("rel_l2", "max_abs", "cosine", "changed", "non_finite")
    header = ("a", "b", "status", "shape_a", "shape_b", *metrics, "inferred", "reason", "note")
    lines = [
        (
            *(text.inert_cell(side.name) if side else "" for side in (row.a, row.b)),
            row.status,
            *(boxes.describe(side.shape) if side else "" for side in (row.a, row.b)),
            *(getattr(row.difference, metric, None) for metric in metrics),
            row.inferred,
            *(text.inert_cell(words or "") for words in (row.reason, row.note)),
        )
        for row in result.rows
    ]
    return [header, *lines]
