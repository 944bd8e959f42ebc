"""A figure for each component and layer, in an answer that stays small for any model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec

from tb_ckpt_plugin.analysis.health import infinities
from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.analysis.layers import groups, structure
from tb_ckpt_plugin.analysis.layers.figures import Figure, has_non_finite
from tb_ckpt_plugin.analysis.layers.parts import Mark, Part
from tb_ckpt_plugin.analysis.layers.ranks import Bound
from tb_ckpt_plugin.analysis.tensor.summaries import Summary
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan.scanning import Scanner

Kind = Literal["matrices", "vectors"]

_MARKS = get_args(Mark)
_MOST_GRIDS = 12
_MOST_ROWS = 48
_MOST_COLUMNS = 128
_MOST_EXPERTS = 512
_MOST_SCOPES = 40
#: Beside a grid, the list goes less deep.
_FEW_SCOPES = 8


class GridCell(Record, frozen=True):
    """`count` variables as one vector. `value` covers those that could be measured, and `marks`
    counts those with a fault. `variable` is the one that the cell opens: the only one, or else the
    first with a fault. `selection` picks the layer from a variable that stacks many.
    A rank is the mean over the matrices, and has a `bound` if any was estimated."""

    value: Num | None
    count: int
    marks: dict[Mark, int] = msgspec.field(default_factory=dict)
    variable: str | None = None
    selection: str | None = None
    bound: Bound | None = None


class GridRow(Record, frozen=True):
    """A cell is null where the layer has no such component."""

    component: str
    cells: list[GridCell | None]
    total: GridCell
    has_experts: bool = False


class GridColumn(Record, frozen=True):
    """One layer or expert or, where there are very many, a range that starts at `scope`."""

    label: str
    scope: str
    total: GridCell


class Grid(Record, frozen=True):
    family: str
    columns: list[GridColumn]
    rows: list[GridRow]


class ScopeLine(Record, frozen=True):
    scope: str
    cell: GridCell


class Overview(Record, frozen=True):
    """`grids` hold the repeated layers' variables of one `kind`, which is one of the `kinds` that
    they have. `scopes` hold all that lies outside those layers, and `total` everything."""

    total: GridCell
    kind: Kind
    kinds: list[Kind]
    grids: list[Grid]
    scopes: list[ScopeLine]


def _is_faulty(part: Part, result: object) -> bool:
    """Whether it holds NaN, or Inf that is not there on purpose, as a mask's is."""
    if isinstance(result, Summary) and result.infs and not result.nans and part.variable:
        info, is_rest_zero = VariableInfo.of(part.variable), result.min == result.max == 0
        return not infinities.is_meant(info, [result.infs], is_rest_zero=is_rest_zero, moves=False)
    return has_non_finite(result) or has_non_finite(part.difference)


class MeasuredModel:
    """Parts with their places, and with one figure's results."""

    def __init__(self, parts: Sequence[Part], figure: Figure, scanner: Scanner) -> None:
        self._parts, self._fold, self._bound = parts, figure.fold, figure.bound
        self._marks = {p: part.mark for p, part in enumerate(parts) if part.mark}
        self._results: list[Any] = [None] * len(parts)
        wanted = [p for p, part in enumerate(parts) if part.tensors or not figure.needs_values]
        for p, result in zip(wanted, figure.read([parts[p] for p in wanted], scanner), strict=True):
            if isinstance(result, CheckpointError):
                self._marks[p] = "unreadable"
            else:
                self._results[p] = result
            if figure.needs_values and _is_faulty(parts[p], result):
                self._marks[p] = "nan"
        self._lay_out()

    @collector_paused()
    def _lay_out(self) -> None:
        parts = self._parts
        self._names = [part.unstacked_name for part in parts]
        self._kinds: list[Kind] = ["matrices" if part.is_matrix else "vectors" for part in parts]
        placed = {p: place for p, place in enumerate(structure.places(self._names)) if place}
        families = groups.grouped(placed, lambda p: placed[p].family)
        if len(families) > _MOST_GRIDS:
            by_size = sorted(families, key=lambda f: -sum(parts[p].size for p in families[f]))
            for family in by_size[_MOST_GRIDS:]:
                for p in families.pop(family):
                    del placed[p]
        # Files that sort their names would put a decoder before its encoder.
        self._families = dict(sorted(families.items(), key=lambda item: "decoder" in item[0]))
        self._places = placed

    @property
    def nbytes(self) -> int:
        return 1000 * len(self._parts)

    @collector_paused()
    def overview(self, kind: Kind) -> Overview:
        """Of the other kind, if the layers have none of this one."""
        present = {self._kinds[p] for p in self._places}
        kinds = [each for each in get_args(Kind) if each in present]
        kind = kinds[0] if kinds and kind not in kinds else kind
        grids = []
        for family, members in self._families.items():
            layers = groups.by_layer([p for p in members if self._kinds[p] == kind], self._places)
            labels = [".".join(map(str, self._places[own[0]].layer)) for own in layers]
            grids += [self._grid(family, labels, layers, _MOST_COLUMNS)] if layers else []
        everything = range(len(self._parts))
        outside = [p for p in everything if p not in self._places]
        scopes = groups.by_scope(outside, self._names, _FEW_SCOPES if grids else _MOST_SCOPES)
        lines = [ScopeLine(scope, self._cell(own)) for scope, own in scopes.items()]
        return Overview(self._cell(everything), kind, kinds, grids, lines)

    def experts(self, layer: str, kind: Kind) -> Grid | None:
        """The grid of component by expert, for the layer with that scope."""
        members = [
            p for p, at in self._places.items() if at.scope == layer and at.expert is not None
        ]
        chosen = (p for p in members if self._kinds[p] == kind)
        experts = dict(
            sorted(groups.grouped(chosen, lambda p: self._places[p].expert or 0).items())
        )
        if not experts:
            return None
        return self._grid(layer, list(map(str, experts)), list(experts.values()), _MOST_EXPERTS)

    def _grid(self, family: str, labels: list[str], layers: list[list[int]], most: int) -> Grid:
        width = math.ceil(len(layers) / most)
        columns: list[GridColumn] = []
        column_of: dict[int, int] = {}
        for start in range(0, len(layers), width):
            members = [p for layer in layers[start : start + width] for p in layer]
            ends = dict.fromkeys((labels[start], labels[start : start + width][-1]))
            column_of |= dict.fromkeys(members, len(columns))
            scope = self._places[members[0]].scope
            columns.append(GridColumn("\N{EN DASH}".join(ends), scope, self._cell(members)))
        components = groups.grouped(column_of, lambda p: self._places[p].component)
        rows = []
        for component, own in groups.at_most(components, _MOST_ROWS).items():
            found = groups.grouped(own, column_of.__getitem__)
            cells = [self._cell(found[c]) if c in found else None for c in range(len(columns))]
            label = structure.module_of(component) if self._parts[own[0]].is_matrix else component
            has_experts = self._places[own[0]].expert is not None
            rows.append(GridRow(label, cells, self._cell(own), has_experts))
        return Grid(family, columns, rows)

    def _cell(self, members: Sequence[int]) -> GridCell:
        results = [result for p in members if (result := self._results[p]) is not None]
        marked = [p for p in members if p in self._marks] if self._marks else []
        counts = Counter(self._marks[p] for p in marked) if marked else {}
        opened = members[0] if len(members) == 1 else next(iter(marked), None)
        part = None if opened is None else self._parts[opened]
        return GridCell(
            self._fold(results) if results else None,
            len(members),
            {mark: counts[mark] for mark in _MARKS if mark in counts},
            part.name if part else None,
            part.selection if part else None,
            self._bound(results),
        )
