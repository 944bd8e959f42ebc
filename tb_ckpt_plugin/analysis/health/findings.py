"""What a series of checkpoints shows, in plain sentences. Derived from surveys, with no reading."""

from collections.abc import Sequence

from tb_ckpt_plugin.analysis.health import faults, movement, structure
from tb_ckpt_plugin.analysis.health.finding import SEVERITIES, Finding
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.health.timeline import HistoryArrays
from tb_ckpt_plugin.analysis.history.survey import HistoryTable

__all__ = ["Finding", "findings_of"]


def findings_of(
    surveys: Sequence[HistoryTable], verified: Sequence[Verified] = ()
) -> list[Finding]:
    """Worst first. The first survey is of the weights; while it is unfinished, this gives only
    what its later columns cannot overturn."""
    timelines = [HistoryArrays(survey) for survey in surveys]
    is_finished = len(surveys[0].columns) == len(surveys[0].series)
    found = list(faults.find(timelines, verified, is_finished=is_finished))
    if is_finished:
        found += [*structure.find(timelines[0]), *movement.find(timelines[0].before_non_finite())]
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
