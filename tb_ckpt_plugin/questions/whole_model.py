"""What does a model, or its change, look like layer by layer?"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.compare import whole_model
from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.layers import parts
from tb_ckpt_plugin.analysis.layers.figures import OF_CHANGE, OF_NOISE, OF_VALUES, Figure, Unit
from tb_ckpt_plugin.analysis.layers.grid import Grid, Kind, MeasuredModel, Overview
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Filter
from tb_ckpt_plugin.scan.scanning import Scanner

#: A figure that would read more than this waits for the user's consent.
_UNASKED_BYTES = 2048 * limits.MIB


class FigureChoice(Record, frozen=True):
    key: str
    title: str
    unit: Unit


class WholeModel(Record, frozen=True):
    """`overview` is null if the figure would read `scan_bytes` and nobody has consented.
    `experts` is the grid of the one layer that was asked for."""

    figure: FigureChoice
    figures: list[FigureChoice]
    overview: Overview | None
    experts: Grid | None = None
    scan_bytes: int = 0


class MeasuredFigure(NamedTuple):
    """One figure of every variable. Each kind and each layer's experts is a view of it."""

    figure: str
    figures: Mapping[str, Figure]
    model: MeasuredModel | None
    scan_bytes: int

    @property
    def nbytes(self) -> int:
        return self.model.nbytes if self.model else 0

    @collector_paused()
    def describe(self, kind: Kind = "matrices", layer: str | None = None) -> WholeModel:
        choices = {key: FigureChoice(key, f.title, f.unit) for key, f in self.figures.items()}
        overview = self.model.overview(kind) if self.model else None
        experts = None
        if self.model and overview and layer is not None:
            experts = self.model.experts(layer, overview.kind)
        figures = list(choices.values())
        return WholeModel(choices[self.figure], figures, overview, experts, self.scan_bytes)


def of_values(
    checkpoint: Checkpoint, request: Filter, figure: str | None, scanner: Scanner, *, consent: bool
) -> MeasuredFigure:
    return _read(parts.of_variables(request.kept(checkpoint)), OF_VALUES, figure, scanner, consent)


def of_change(
    result: Comparison, figure: str | None, scanner: Scanner, *, consent: bool
) -> MeasuredFigure:
    figures = OF_CHANGE | OF_NOISE if has_noise(result) else OF_CHANGE
    return _read(whole_model.parts_of(result.rows), figures, figure, scanner, consent)


def has_noise(result: Comparison) -> bool:
    """Whether a side is quantised: it has floats that are stored in under 16 bits each."""
    paired = (side for row in result.rows if row.a and row.b for side in (row.a, row.b))
    return any(v.nbytes < 2 * v.size and dtypes.kind(v.dtype) == "float" for v in paired)


def _read(
    found: Sequence[parts.Part],
    figures: Mapping[str, Figure],
    key: str | None,
    scanner: Scanner,
    consent: bool,
) -> MeasuredFigure:
    # The tab keeps its choice from one view to the next, where the figures are others.
    key = key if key and key in figures else next(iter(figures))
    tensors = (tensor for part in found for tensor in part.tensors) if figures[key].scans else ()
    cost = sum(tensor.size * tensor.dtype.itemsize for tensor in tensors)
    is_allowed = consent or cost <= _UNASKED_BYTES
    # A figure that reads no values is all small objects, and soon done.
    with nullcontext() if figures[key].needs_values else collector_paused():
        model = MeasuredModel(found, figures[key], scanner) if is_allowed else None
    return MeasuredFigure(key, figures, model, cost)
