"""A run judged as one: its findings, and the save to resume from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from tb_ckpt_plugin.analysis.health.causes import Causes
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import SEVERITIES, Finding, Phrase, extended, link
from tb_ckpt_plugin.analysis.health.resume import PassedOver, resume_point
from tb_ckpt_plugin.analysis.health.rules import COMPLETE_RULES, EARLY_RULES, RULES
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.save import Save


@dataclass(frozen=True)
class RunReport:
    name: str
    evidence: RunEvidence
    #: Worst first. An unfinished report has only those that further reading cannot overturn.
    findings: list[Finding]
    #: False if only some of the variables or saves were read, so that no save can be vouched for.
    is_complete: bool
    resume_from: Checkpoint | None
    passed_over: list[PassedOver]
    #: Whether the update to `resume_from` was already growing.
    is_run_up: bool
    #: The names of the checkpoints that are sound and have every file that a resume loads.
    whole: set[str]

    @property
    def nbytes(self) -> int:
        # The rules' arrays copy the cells once, and the table's own array does too.
        return 3 * sum(table.nbytes for table in self.evidence.tables)

    @classmethod
    def of(cls, name: str, run: RunEvidence, *, is_complete: bool) -> RunReport:
        is_complete &= run.is_finished
        causes = _apply_rules(run, is_complete=is_complete)
        found, resume, is_run_up = causes.merged(), None, False
        passed_over: list[PassedOver] = []
        if is_complete and len(run.judged) < len(run.states):
            # Trouble in a save that is not judged still rules that save out.
            causes = _apply_rules(replace(run, judged=run.states.keys()), is_complete=True)
        whole = _whole(run, causes)
        if is_complete:
            resume, passed_over = resume_point(run, causes)
            found = [extended(each, *_advice(each, run, whole, resume)) for each in found]
            names = [part.name for part in resume.parts] if resume else []
            is_run_up = any(f.checkpoint in names for f in causes.findings if causes.is_run_up(f))
        found = [msgspec.structs.replace(each, run=name) for each in found]
        found.sort(key=lambda each: (SEVERITIES.index(each.severity), each.kind != "non_finite"))
        model = resume.model if resume else None
        return cls(name, run, found, is_complete, model, passed_over, is_run_up, whole)


def _apply_rules(run: RunEvidence, *, is_complete: bool) -> Causes:
    judged = {checkpoint.name for checkpoint in run.judged}
    rules = EARLY_RULES + RULES * run.is_finished + COMPLETE_RULES * is_complete
    with np.errstate(all="ignore"):
        # A model and its average may give the same sentence.
        found = {each.message: each for rule in rules for each in rule(run)}
    return Causes([each for each in found.values() if each.checkpoint in judged], run.saves)


def _whole(run: RunEvidence, causes: Causes) -> set[str]:
    short = (f.checkpoints for f in causes.findings if f.kind in ("missing_parts", "being_written"))
    return {c.name for c, state in run.states.items() if state.whole}.difference(*short)


def _advice(
    found: Finding, run: RunEvidence, whole: set[str], resume: Save | None
) -> list[str | Phrase]:
    if found.kind == "non_finite":
        if resume:
            return [" The last clean checkpoint is ", link(resume.model.name, resume.model), "."]
        return [" There is no clean checkpoint before it."] if len(run.saves) > 1 else []
    saves = (save for save in run.saves[::-1] if all(part.name in whole for part in save.parts))
    newest = next((save for save in saves if run.count(save, "weight")), None)
    if found.kind != "damaged" or not newest:
        return []
    if newest is resume:
        caveat = "."
    elif run.non_finite.intersection(newest.parts):
        caveat = ", but it holds NaN or Inf."
    else:
        caveat = ", but it is not fit to resume from."
    return [" The newest whole checkpoint is ", link(newest.model.name, newest.model), caveat]
