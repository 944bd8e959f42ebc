"""How do two checkpoints differ?"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import asdict, replace

from tb_ckpt_plugin.analysis.compare import (
    comparison,
    coverage,
    explanations,
    quick_look,
    settings,
    verdicts,
)
from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.compare.coverage import Coverage
from tb_ckpt_plugin.analysis.compare.pairing import (
    Pair,
    Rules,
    by_content,
    by_hand,
    pair_up,
    renames,
)
from tb_ckpt_plugin.analysis.compare.rows import Row, Status
from tb_ckpt_plugin.analysis.compare.settings import SettingChange
from tb_ckpt_plugin.analysis.compare.views import View
from tb_ckpt_plugin.analysis.tensor.differences import Difference, Tolerance
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import BadRequest, Unsupported
from tb_ckpt_plugin.model import boxes, text
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.questions.common import Filter, ListedVariable, Publish, unwatched
from tb_ckpt_plugin.questions.settings import settings_of
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.budget import Estimate
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run

Outcome = Literal["same", "different", "unknown"]
#: The runs of A and B, which add the hparams that they logged to the settings.
Runs = tuple[Run | None, Run | None]


class CompareRequest(Filter, frozen=True):
    """`pairs` holds names in A and B, each perhaps with a view, and `renames` regular expressions
    on the names of `renamed_side` with their replacements. A pair that does not fit is an error, or
    with `lenient` is set aside. With `overlap`, shapes that differ are measured where both have
    values. A pair whose relative change is at most `max_rel` counts as close."""

    infer: bool = True
    pairs: tuple[tuple[str, str], ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    rtol: float = 0.0
    atol: float = 0.0
    overlap: bool = False
    renamed_side: Literal["a", "b"] = "a"
    lenient: bool = False
    max_rel: float | None = None

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.rtol, self.atol)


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


_UNMEASURED: dict[str, Any] = dict.fromkeys(Figures.__struct_fields__)


class SideView(Record, frozen=True):
    """How a side is lined up, as NumPy would spell it, and the shape that this gives."""

    text: str
    shape: Shape


class PairRow(Figures, frozen=True):
    """`status` is null until measured. `reason` says why a pair was made, if not by name.
    `axes` puts B's axes in A's order. `nearest` has partners to consider for an unpaired row.
    `name` says which part of a fused or stacked variable this is. `hint` may explain a change."""

    name: str
    a: ListedVariable | None
    b: ListedVariable | None
    status: Status | None
    inferred: bool
    reason: str | None
    axes: Shape | None
    note: str | None
    nearest: list[str]
    hint: str | None = None
    view_a: SideView | None = None
    view_b: SideView | None = None
    #: The figures of a sample, until the row is measured.
    sample: Figures | None = None


class ComparisonTable(Record, frozen=True):
    """`verdict`, `rel_l2` and `coverage` are null, and `scopes` empty, until every row is measured.
    `rel_l2` is of all paired weights. `settings` are those that differ, of `settings_compared`."""

    verdict: str | None
    rows: list[PairRow]
    scopes: dict[str, Figures]
    rel_l2: Num | None
    settings: list[SettingChange]
    settings_compared: int
    paired_by_rule: tuple[int, ...] = ()
    set_aside: tuple[str, ...] = ()
    coverage: Coverage | None = None
    #: Stands in for the verdict while any row is only sampled.
    quick_look: str | None = None


def compare(
    a: Checkpoint,
    b: Checkpoint,
    request: CompareRequest,
    scanner: Scanner,
    publish: Publish[Comparison] = unwatched,
    *,
    runs: Runs = (None, None),
    besides: Callable[[list[Row]], Estimate] | None = None,
) -> Comparison:
    """`besides` gives the bytes and the seconds of arithmetic that will be spent on the rows
    afterwards, so that one estimate covers it all."""
    tolerance = request.tolerance
    if not all(0 <= value < math.inf for value in tolerance):
        raise BadRequest("rtol and atol must be finite, and zero or more")
    if not 0 <= (request.max_rel or 0) < math.inf:
        raise BadRequest("the largest relative change must be finite, and zero or more")
    typed = request.pairs
    typed, set_aside = by_hand.fitting(a, b, typed) if request.lenient else (typed, ())
    rules = Rules(request.infer, typed, request.renames, request.renamed_side)
    previews = _announce(a, b, rules, request, scanner.within(0, 0), publish, besides)
    kept: list[Pair] = []
    dropped: list[Pair] = []
    for pair in pair_up(a, b, rules, scanner.within(0, 0.01)):
        (kept if request.keeps(pair.a, pair.b) else dropped).append(pair)
    rows, left_out = comparison.rows_of(kept), coverage.left_out(a, b, kept, dropped, request.roles)
    known = Comparison([], _paired_by_rule(rows, request), set_aside, left_out)
    known = with_settings(known, a, b, runs)

    def snapshot(*, is_finished: bool = False) -> Comparison:
        return dataclasses.replace(known, rows=rows.copy(), is_finished=is_finished)

    unmeasured = rows.copy()
    rows[:] = [previews.get((row.pair.name_a, row.pair.name_b), row) for row in rows]
    publish(snapshot)
    measured = comparison.measure(
        unmeasured,
        tolerance,
        scanner.within(0.01, 0.99),
        overlap=request.overlap,
        max_rel=request.max_rel,
    )
    for position, row in measured:
        rows[position] = row
        publish(snapshot)
    explanations.explain(rows, tolerance, scanner.within(0.99, 1))
    if any(row.status == "unreadable" for row in rows):
        # If the files went away meanwhile, the whole answer is void and not just some rows.
        a.require_current()
        b.require_current()
    return snapshot(is_finished=True)


def with_settings(result: Comparison, a: Checkpoint, b: Checkpoint, runs: Runs) -> Comparison:
    """With the settings as they are now. Their files are no part of a checkpoint's version."""
    in_a, in_b = map(settings_of, (a, b), runs)
    changes = settings.changes(in_a, in_b)
    return dataclasses.replace(result, settings=changes, settings_compared=len(in_a | in_b))


def _announce(
    a: Checkpoint,
    b: Checkpoint,
    rules: Rules,
    request: CompareRequest,
    scanner: Scanner,
    publish: Publish[Comparison],
    besides: Callable[[list[Row]], Estimate] | None,
) -> dict[tuple[str, str], Row]:
    """Tell the budget the cost. If it takes a quick look, those rows by their names in A and B."""
    most = sum(v.nbytes for side in (a, b) for v in side) if scanner.budget.has_limit else 0
    if not (besides or scanner.budget.exceeds(most, a.path)):
        return {}
    # Pairing by contents is itself a scan, of the weights whose names do not pair.
    pairs = pair_up(a, b, rules, None)
    rows = comparison.rows_of([pair for pair in pairs if request.keeps(pair.a, pair.b)])
    publish(lambda: Comparison(rows, is_finished=False))
    tolerance, previews = request.tolerance, {}
    with collector_paused():
        unread = quick_look.unread_bytes(rows, tolerance, scanner, overlap=request.overlap)
    unread += planning.unread_bytes(by_content.measures_for(pairs) if rules.infer else [], scanner)

    def look() -> None:
        shown = quick_look.sampled_rows(rows, tolerance, scanner, request.max_rel)
        previews.update({(r.pair.name_a, r.pair.name_b): r for r in shown if r.a and r.b})
        publish(lambda: Comparison(shown, is_finished=False))

    more = besides(rows) if besides else Estimate(0, 0)
    scanner.budget.announce(unread + more.bytes, a.path, look, computing=more.seconds)
    return previews


def _paired_by_rule(rows: list[Row], request: CompareRequest) -> tuple[int, ...]:
    partners = {row.a.name: row.b.name for row in rows if row.reason and row.a and row.b}
    if request.renamed_side == "b":
        partners = {name_b: name_a for name_a, name_b in partners.items()}
    return tuple(renames.count_pairs(request.renames, partners))


def outcome(result: Comparison, *, strict: bool = False) -> Outcome:
    """It is "same" only if all that was asked for was read. With `strict`, a guess is a difference.

    Damage makes it "unknown" even beside a difference, as it puts the whole checkpoint in doubt.
    """
    problems = [row.problem for row in result.rows if row.problem]
    if not all(isinstance(problem, Unsupported) for problem in problems):
        return "unknown"
    if any(row.differs or (strict and row.inferred) for row in result.rows):
        return "different"
    is_incomplete = problems or result.left_out.damage or verdicts.holds_no_values(result.rows)
    return "unknown" if is_incomplete else "same"


def figures(found: Difference) -> Figures:
    return Figures(*(getattr(found, field) for field in _UNMEASURED))


def _pair_row(row: Row) -> PairRow:
    pair = row.pair
    return PairRow(
        **(asdict(figures(row.difference)) if row.difference else _UNMEASURED),
        name=row.name,
        a=ListedVariable.of(pair.a) if pair.a else None,
        b=ListedVariable.of(pair.b) if pair.b else None,
        status=row.status,
        inferred=row.inferred,
        reason=pair.reason,
        axes=pair.axes,
        note=row.note,
        nearest=list(row.nearest),
        hint=row.hint,
        view_a=_side_view(pair.a, pair.view_a),
        view_b=_side_view(pair.b, pair.view_b),
        sample=figures(replace(row.sample, max_index=None)) if row.sample else None,
    )


@collector_paused()
def table(result: Comparison) -> ComparisonTable:
    """The comparison without its tensors, for JSON."""
    rows = list(map(_pair_row, result.rows))
    of_settings = list(result.settings), result.settings_compared
    of_rules = result.paired_by_rule, result.set_aside
    if not result.is_finished:
        so_far = quick_look.summary(result.rows)
        return ComparisonTable(None, rows, {}, None, *of_settings, *of_rules, quick_look=so_far)
    scopes = {scope: figures(found) for scope, found in result.by_scope().items()}
    covered = coverage.coverage(result.rows, result.left_out)
    return ComparisonTable(
        result.verdict, rows, scopes, result.rel_l2, *of_settings, *of_rules, covered
    )


def _side_view(variable: Variable | None, view: View) -> SideView | None:
    return SideView(str(view), view.of(variable.tensor).shape) if variable and view else None


def csv_lines(result: Comparison) -> list[tuple[object, ...]]:
    """A header, and then a line for each row."""
    metrics = ("rel_l2", "max_abs", "cosine", "changed", "non_finite")
    remarks = ("reason", "note", "hint")
    header = ("a", "b", "status", "shape_a", "shape_b", *metrics, "inferred", *remarks)
    lines = [
        (
            *map(text.inert_cell, (row.pair.name_a, row.pair.name_b)),
            row.status,
            *(boxes.describe(side.shape) if side else "" for side in (row.a, row.b)),
            *(getattr(row.difference, metric, None) for metric in metrics),
            row.inferred,
            *(text.inert_cell(getattr(row, remark) or "") for remark in remarks),
        )
        for row in result.rows
    ]
    return [header, *lines]
