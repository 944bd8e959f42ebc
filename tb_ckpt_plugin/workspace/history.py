"""All that is learned from reading a whole series: its surveys and its findings."""

from __future__ import annotations

from collections.abc import Sequence

from tb_ckpt_plugin.analysis.findings import Finding, findings_of
from tb_ckpt_plugin.analysis.findings.faults import spoiled_checkpoints
from tb_ckpt_plugin.analysis.findings.timeline import Timeline
from tb_ckpt_plugin.analysis.integrity import Verified
from tb_ckpt_plugin.analysis.scanning import Scanner
from tb_ckpt_plugin.analysis.survey import Survey
from tb_ckpt_plugin.core.checkpoint import Checkpoint


class Examination:
    """Fills in as it runs. The weights go first, as they are what people look at; an optimizer's
    state is only searched for NaN and Inf, which would spoil a resumed run just the same."""

    def __init__(self, series: Sequence[Checkpoint]) -> None:
        self.weights = Survey(series, "weight", "previous")
        self._optimizer = Survey(series, "optimizer", None)
        self.findings: list[Finding] = []
        self.non_finite: list[str] = []

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self._optimizer.nbytes

    def run(self, scanner: Scanner, verified: Sequence[Verified] = ()) -> Examination:
        for column in self.weights.run(scanner.within(0, 0.7)):
            if column.spots and not self.findings:
                self._conclude([self.weights])
        self._conclude([self.weights])
        self._optimizer.finish(scanner.within(0.7, 1))
        self._conclude([self.weights, self._optimizer], verified)
        return self

    def _conclude(self, surveys: Sequence[Survey], verified: Sequence[Verified] = ()) -> None:
        spoiled = spoiled_checkpoints([Timeline(survey) for survey in surveys])
        self.non_finite = [c.name for c in self.weights.series if c in spoiled]
        self.findings = findings_of(surveys, verified)
