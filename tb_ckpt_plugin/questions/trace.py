"""How did one variable's values move through a run?"""

from collections.abc import Sequence
from contextlib import suppress

from tb_ckpt_plugin.analysis.compare.counterparts import counterpart
from tb_ckpt_plugin.analysis.compare.views import WHOLE
from tb_ckpt_plugin.analysis.tensor.distributions import Histogram, distribution
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Publish, unwatched
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.scanning import Scanner


class TracePoint(Record, frozen=True):
    checkpoint: str
    step: int | None
    summary: Summary
    histogram: Histogram | None = None


class Trace(Record, frozen=True):
    points: list[TracePoint]

    @property
    def nbytes(self) -> int:
        return 6000 * len(self.points)


def _announce_trace(
    like: Tensor, name: str, series: Sequence[Checkpoint], scanner: Scanner, passes: int
) -> None:
    if series and scanner.budget.exceeds(
        passes * len(series) * like.bytes_to_read(), series[0].path
    ):
        groups = []
        for checkpoint, _ in scanner.within(0, 0).each(series):
            with suppress(CheckpointError):
                groups.append([Summarize(checkpoint.unread()[name].tensor)])
        scanner.budget.announce(passes * planning.unread_bytes(groups, scanner), series[0].path)


def trace(
    home: Checkpoint,
    name: str,
    series: Sequence[Checkpoint],
    scanner: Scanner,
    publish: Publish[Trace] = unwatched,
    *,
    histograms: bool,
) -> Trace:
    """A variable of `home` through a series: in another run, the variable that it pairs with."""
    is_own_run = home.path in (checkpoint.path for checkpoint in series)
    partner = (name, WHOLE) if is_own_run else counterpart(home, name, series)
    if partner is None:
        return Trace([])
    own_name, (name, view) = name, partner
    _announce_trace(home[own_name].tensor, name, series, scanner, passes=1 + histograms)
    points: list[TracePoint] = []
    for checkpoint, part in scanner.each(series):
        with suppress(CheckpointError):
            tensor, at = checkpoint.unread()[name].tensor, (checkpoint.name, checkpoint.step)
            tensor = view.of(tensor)
            if histograms:
                found = distribution(tensor, part)
                points.append(TracePoint(*at, found.summary, found.histogram))
            else:
                points.append(TracePoint(*at, part.one(Summarize(tensor))))
        publish(lambda: Trace(points.copy()))
    return Trace(points)
