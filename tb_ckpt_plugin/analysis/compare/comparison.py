"""Two checkpoints, variable by variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tb_ckpt_plugin.analysis.compare import verdicts, views, whole_model
from tb_ckpt_plugin.analysis.compare.coverage import NOTHING, LeftOut
from tb_ckpt_plugin.analysis.compare.pairing import Pair
from tb_ckpt_plugin.analysis.compare.rows import Row, Status
from tb_ckpt_plugin.analysis.compare.settings import SettingChange
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, Tolerance, combined
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.model import dtypes, names, tables
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.model.variable import ROLES
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.scanning import Scanner

#: The search for near names costs the product of the two sides' unpaired counts, up to this.
_NEAR_NAME_WORK = 1_000_000
_BYTES_PER_ROW = 2000


@dataclass(frozen=True, repr=False)
class Comparison:
    #: Weights first.
    rows: list[Row]
    #: How many rows each rename rule paired.
    paired_by_rule: tuple[int, ...] = ()
    #: A sentence for each pair by hand that was left out.
    set_aside: tuple[str, ...] = ()
    left_out: LeftOut = NOTHING
    #: False while rows are being measured or explained.
    is_finished: bool = True
    #: The settings that differ, and how many there are in all.
    settings: Sequence[SettingChange] = ()
    settings_compared: int = 0

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_ROW * len(self.rows)

    @property
    def verdict(self) -> str:
        """How far the model moved, the outcome with its assumptions, and whatever stands out."""
        return verdicts.verdict(self.rows, self.left_out, self.settings)

    @property
    def rel_l2(self) -> float | None:
        """|B - A| / |A| of all paired weights. NaN if they hold NaN or Inf; None if none pair."""
        return whole_model.rel_l2(self.rows)

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.rows):,} rows: {self.verdict}>"

    def _repr_html_(self) -> str:
        return tables.html_of(self.verdict, self.rows)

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


@collector_paused()
def rows_of(pairs: Sequence[Pair]) -> list[Row]:
    """The rows as far as they can be told without reading values."""
    rows = sorted(map(_row, pairs), key=lambda row: ROLES.index(row.variable.role))
    only_a, only_b = (
        [i for i, r in enumerate(rows) if r.status == s] for s in ("only_a", "only_b")
    )
    for own, others in ((only_a, only_b), (only_b, only_a)):
        if own and others:
            near = names.NearNames(rows[i].variable.name for i in others)
            for i in own[: _NEAR_NAME_WORK // max(len(others), 1000)]:
                rows[i] = replace(rows[i], nearest=near.to(rows[i].name))
    return rows


def _row(pair: Pair) -> Row:
    a, b = pair.a, pair.b
    if not (a and b):
        problem = Unsupported(pair.obstacle) if pair.obstacle else None
        return Row(pair, "only_a" if a else "only_b", note=pair.obstacle, problem=problem)
    status: Status | None = None
    # A variable of an unknown type may not know its shape either. Measuring reports why.
    if not pair.fits and (dtypes.OPAQUE not in (a.dtype, b.dtype) or _stored_bytes(pair)):
        status = "shape"
    note = None
    # The type of a computed weight is ours, and no difference between the files.
    if a.type_name != b.type_name and not (a.made_of or b.made_of):
        note = f"{a.type_name} and {b.type_name}, compared by value"
    return Row(pair, status, note=note, hint=pair.doubt, is_swapped=pair.doubt is not None)


def _stored_bytes(pair: Pair) -> tuple[Tensor, Tensor] | None:
    """The bytes of both sides, if they have one type that cannot be decoded."""
    if pair.a and pair.b and pair.a.opaque_type and not (pair.view_a or pair.view_b):
        a, b = pair.a.tensor, pair.b.tensor
        if isinstance(a, Unreadable) and isinstance(b, Unreadable) and a.raw and b.raw:
            return (a.raw, b.raw) if pair.a.type_name == pair.b.type_name else None
    return None


def measure(
    rows: Sequence[Row],
    tolerance: Tolerance,
    scanner: Scanner,
    *,
    overlap: bool,
    max_rel: float | None,
) -> Iterator[tuple[int, Row]]:
    """Each measured row with its position, as soon as it is known."""
    with collector_paused():
        measures = [measure_of(row, tolerance, overlap=overlap) for row in rows]
    waiting, groups = [], []
    for position, (row, differ) in enumerate(zip(rows, measures, strict=True)):
        if differ:
            waiting.append(position)
            groups.append((differ,))
        elif row.a and row.b and row.status != "shape":
            a, b = row.pair.tensors()
            if problem := a.problem or b.problem:
                yield position, _measured(row, problem, max_rel)
    labels = (rows[position].name for position in waiting)
    for place, [result] in planning.run_on_screen_first(groups, labels, scanner):
        yield waiting[place], _measured(rows[waiting[place]], result, max_rel)


def measure_of(row: Row, tolerance: Tolerance, *, overlap: bool) -> Differ | None:
    """None for a row that has nothing to read."""
    if not (row.pair.a and row.pair.b):
        return None
    a, b = row.pair.tensors()
    if row.status == "shape":
        has_overlap = overlap and len(a.shape) == len(b.shape)
        return Differ(*views.overlapping(a, b), tolerance) if has_overlap else None
    if stored := _stored_bytes(row.pair):
        return Differ(*views.overlapping(*stored))
    return None if a.problem or b.problem else Differ(a, b, tolerance)


def _measured(row: Row, result: Difference | CheckpointError, max_rel: float | None) -> Row:
    if isinstance(result, CheckpointError):
        return replace(row, status="unreadable", problem=result, note=str(result))
    if row.status == "shape":
        note = "; ".join(filter(None, (row.note, "measured on the overlap")))
        return replace(row, difference=result, note=note)
    if stored := _stored_bytes(row.pair):
        is_same = not result.changed and stored[0].shape == stored[1].shape
        note = f"compared as bytes, since {row.variable.type_name} cannot be decoded"
        return replace(row, status="identical" if is_same else "changed", note=note, as_bytes=True)
    return replace(row, status=_status(result, max_rel), difference=result)


def _status(found: Difference, max_rel: float | None) -> Status:
    if not found.beyond:
        return "close" if found.changed else "identical"
    # The relative change leaves NaN and Inf out, so it cannot vouch for a pair that has them.
    if max_rel is None or found.rel_l2 is None or found.a_has_non_finite or found.b_has_non_finite:
        return "changed"
    return "close" if found.rel_l2 <= max_rel else "changed"
