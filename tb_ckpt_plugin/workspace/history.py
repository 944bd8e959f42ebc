"""All that is learned from reading a whole series: its surveys and its findings."""

from __future__ import annotations

from collections.abc import Sequence

from tb_ckpt_plugin.analysis.health.faults import spoiled_checkpoints
from tb_ckpt_plugin.analysis.health.findings import Finding, findings_of
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.health.timeline import HistoryArrays
from tb_ckpt_plugin.analysis.history.survey import HistoryTable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner


class SeriesReport:
    """Fills in as it runs. The weights go first, as they are what people look at; an optimizer's
    state is only searched for NaN and Inf, which would spoil a resumed run just the same."""

    def __init__(self, series: Sequence[Checkpoint]) -> None:
        self.weights = HistoryTable(series, "weight", "previous")
        self._optimizer = HistoryTable(series, "optimizer", None)
        self.findings: list[Finding] = []
        self.non_finite: list[str] = []

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self._optimizer.nbytes

    def run(self, scanner: Scanner, verified: Sequence[Verified] = ()) -> SeriesReport:
        for column in self.weights.run(scanner.within(0, 0.7)):
            if column.spots and not self.findings:
                self._conclude([self.weights])
        self._conclude([self.weights])
        self._optimizer.finish(scanner.within(0.7, 1))
        self._conclude([self.weights, self._optimizer], verified)
        return self

    def _conclude(self, surveys: Sequence[HistoryTable], verified: Sequence[Verified] = ()) -> None:
        spoiled = spoiled_checkpoints([HistoryArrays(survey) for survey in surveys])
        self.non_finite = [c.name for c in self.weights.series if c in spoiled]
        self.findings = findings_of(surveys, verified)
