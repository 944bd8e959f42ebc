"""What are these variables' values and statistics?"""

import itertools
import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor import exports
from tb_ckpt_plugin.analysis.tensor.distributions import Distribution, distribution
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes, selection, text
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.selection import Selection
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.questions.common import Filter, ListedVariable, Problem
from tb_ckpt_plugin.scan.scanning import Scanner


class ShowRequest(Filter, frozen=True, kw_only=True):
    """`variables` are names with optional selections; without any, the filter chooses.
    A whole variable of over `most_values` gives only `edge_items` at the ends of each axis."""

    variables: tuple[str, ...]
    bins: int
    most_values: float
    edge_items: int


class Shown(NamedTuple):
    variable: Variable
    #: The selection as typed, or empty.
    typed: str
    chosen: Selection
    distribution: Distribution | None = None
    #: All the values or, if `is_cut`, only those at the edges.
    values: Array | None = None
    is_cut: bool = False
    problem: CheckpointError | None = None

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = msgspec.to_builtins(ListedVariable.of(self.variable))
        if self.typed:
            record["select"] = self.typed
        if found := self.distribution:
            record |= {**msgspec.structs.asdict(found.summary), "histogram": found.histogram}
        if self.values is not None and not self.is_cut:
            record["values"] = text.json_values(self.values)
        return record | ({"problem": Problem.of(self.problem)} if self.problem else {})


def show(checkpoint: Checkpoint, request: ShowRequest, scanner: Scanner) -> list[Shown]:
    """Among several variables, one that cannot be read does not stop the others."""
    wanted = [_parse(checkpoint, spelling) for spelling in request.variables] or [
        Shown(v, "", selection.resolve((), v.shape)) for v in request.kept(checkpoint)
    ]
    results = []
    for shown, part in scanner.each(wanted):
        try:
            results.append(_read(shown, request, part))
        except CheckpointError as error:
            if len(wanted) == 1:
                raise
            results.append(shown._replace(problem=error))
    return results


def _parse(checkpoint: Checkpoint, spelling: str) -> Shown:
    name, bracket, rest = spelling.rpartition("[")
    if spelling in checkpoint or not bracket:  # A name may itself hold brackets.
        name, bracket, rest = spelling, "", ""
    variable, typed = checkpoint[name], bracket + rest
    return Shown(variable, typed, selection.resolve(selection.parse(typed), variable.shape))


def _read(shown: Shown, request: ShowRequest, scanner: Scanner) -> Shown:
    stored = shown.variable.tensor
    tensor = Selected(stored, shown.chosen.ranges) if shown.typed else stored
    tensor.require_readable()
    is_cut = not shown.typed and tensor.size > request.most_values
    if is_cut:
        values = _edges(tensor, request.edge_items)
    else:
        exports.require_exportable(tensor, as_text=True)
        values = tensor.read_all().reshape(shown.chosen.shape)
    found = distribution(tensor, scanner, request.bins) if dtypes.is_numeric(tensor.dtype) else None
    return shown._replace(distribution=found, values=values, is_cut=is_cut)


def _edges(tensor: Tensor, count: int) -> Array:
    """A small array that NumPy prints just as it would the whole, with one filler on long axes."""
    shape = tuple(min(length, 2 * count + 1) for length in tensor.shape)
    limits.require(math.prod(shape), limits.SLICE_TEXT_ELEMENTS, "the edges' size")
    out = np.zeros(shape, tensor.dtype)
    ends = [
        [(range(n), slice(None))]
        if n == kept
        else [(range(count), slice(count)), (range(n - count, n), slice(count + 1, None))]
        for n, kept in zip(tensor.shape, shape, strict=True)
    ]
    for corner in itertools.product(*ends):
        out[tuple(place for _, place in corner)] = tensor.read(tuple(axis for axis, _ in corner))
    return out
