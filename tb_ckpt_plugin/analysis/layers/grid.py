"""A figure for each component and layer, in an answer that stays small for any model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec

from tb_ckpt_plugin.analysis.layers import groups, structure
from tb_ckpt_plugin.analysis.layers.figures import Figure, has_non_finite
from tb_ckpt_plugin.analysis.layers.parts import Mark, Part
from tb_ckpt_plugin.analysis.layers.ranks import Bound
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan.scanning import Scanner

Kind = Literal["matrices", "vectors"]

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


class MeasuredModel:
    """Parts with their places, and with one figure's results."""

    def __init__(self, parts: Sequence[Part], figure: Figure, scanner: Scanner) -> None:
        self._parts, self._fold, self._bound = parts, figure.fold, figure.bound
        self._names = [part.unstacked_name for part in parts]
        self._marks = [part.mark for part in parts]
        self._results: dict[int, Any] = {}
        wanted = [p for p, part in enumerate(parts) if part.tensors or not figure.needs_values]
        for p, result in zip(wanted, figure.read([parts[p] for p in wanted], scanner), strict=True):
            if isinstance(result, CheckpointError):
                self._marks[p] = "unreadable"
            elif result is not None:
                self._results[p] = result
            if has_non_finite(result) or has_non_finite(parts[p].difference):
                self._marks[p] = "nan"
        placed = {p: place for p, place in enumerate(structure.places(self._names)) if place}
        families = groups.grouped(placed, lambda p: placed[p].family)
        largest = sorted(families, key=lambda f: -sum(parts[p].size for p in families[f]))
        # Files that sort their names would put a decoder before its encoder.
        in_order = sorted(families, key=lambda family: "decoder" in family)
        self._families = {f: families[f] for f in in_order if f in largest[:_MOST_GRIDS]}
        self._places = {p: placed[p] for own in self._families.values() for p in own}

    @property
    def nbytes(self) -> int:
        return 1000 * len(self._parts)

    def overview(self, kind: Kind) -> Overview:
        """Of the other kind, if the layers have none of this one."""
        present = {self._kind(p) for p in self._places}
        kinds = [each for each in get_args(Kind) if each in present]
        kind = kinds[0] if kinds and kind not in kinds else kind
        grids = []
        for family, members in self._families.items():
            layers = groups.by_layer((p for p in members if self._kind(p) == kind), self._places)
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
        chosen = (p for p in members if self._kind(p) == kind)
        experts = dict(
            sorted(groups.grouped(chosen, lambda p: self._places[p].expert or 0).items())
        )
        if not experts:
            return None
        return self._grid(layer, list(map(str, experts)), list(experts.values()), _MOST_EXPERTS)

    def _kind(self, position: int) -> Kind:
        return "matrices" if self._parts[position].is_matrix else "vectors"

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
        results = [self._results[p] for p in members if p in self._results]
        marked = {p: mark for p in members if (mark := self._marks[p])}
        counts = Counter(marked.values())
        opened = members[0] if len(members) == 1 else next(iter(marked), None)
        part = None if opened is None else self._parts[opened]
        return GridCell(
            self._fold(results) if results else None,
            len(members),
            {mark: counts[mark] for mark in get_args(Mark) if mark in counts},
            part.name if part else None,
            part.selection if part else None,
            self._bound(results),
        )
