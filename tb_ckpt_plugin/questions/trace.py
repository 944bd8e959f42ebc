"""How did one variable's values move through a run?"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from tb_ckpt_plugin.analysis.compare.counterparts import counterpart
from tb_ckpt_plugin.analysis.compare.views import WHOLE
from tb_ckpt_plugin.analysis.health import infinities
from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.analysis.tensor.distributions import Histogram, distribution
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError, NotFound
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
    #: It holds NaN, or Inf that is not a mask's, so the figures of its finite part would mislead.
    is_faulty: bool = False


class Trace(Record, frozen=True):
    points: list[TracePoint]
    #: The checkpoints that have no point because they could not be read.
    unreadable: list[str]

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
        return Trace([], [])
    own_name, (name, view) = name, partner
    _announce_trace(home[own_name].tensor, name, series, scanner, passes=1 + histograms)
    points: list[TracePoint] = []
    unreadable: list[str] = []

    def so_far() -> Trace:
        return Trace(_with_faults(points, VariableInfo.of(home[own_name])), unreadable.copy())

    for checkpoint, part in scanner.each(series):
        try:
            tensor, at = checkpoint.unread()[name].tensor, (checkpoint.name, checkpoint.step)
            tensor = view.of(tensor)
            if histograms:
                found = distribution(tensor, part)
                points.append(TracePoint(*at, found.summary, found.histogram))
            else:
                points.append(TracePoint(*at, part.one(Summarize(tensor))))
        except NotFound:
            continue
        except CheckpointError:
            unreadable.append(checkpoint.name)
        publish(so_far)
    return so_far()


def _with_faults(points: Sequence[TracePoint], info: VariableInfo) -> list[TracePoint]:
    summaries = [point.summary for point in points]
    is_meant = bool(summaries) and infinities.is_meant(
        info,
        [summary.infs for summary in summaries],
        is_rest_zero=summaries[0].min == summaries[0].max == 0,
        moves=any(summary != summaries[0] for summary in summaries),
    )
    return [
        replace(point, is_faulty=bool(summary.nans or (summary.infs and not is_meant)))
        for point, summary in zip(points, summaries, strict=False)
    ]
