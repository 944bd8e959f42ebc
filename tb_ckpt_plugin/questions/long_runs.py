"""A long read of a run before it starts: what it costs, its variables, and what samples show."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tb_ckpt_plugin.analysis.health import integrity
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.history import cost
from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.analysis.history.table import Column, HistoryTable, is_measured, read_table
from tb_ckpt_plugin.analysis.tensor.quick_look import SamplingScanner
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.discovery.saves import saves_of
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.questions.common import Filter, Publish, unwatched
from tb_ckpt_plugin.questions.examining import ReadPlan, examine, is_untouched, tables_of
from tb_ckpt_plugin.scan.budget import QuickLook
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run

#: Gives a checkpoint of the same version that is open already, if there is one.
Opener = Callable[[Checkpoint], Checkpoint]


@dataclass(frozen=True)
class QuickReport(RunReport):
    """Its table holds samples. Findings come only from what has been read exactly."""

    #: For each column, the names of the variables that were only sampled.
    sampled: Sequence[frozenset[str]] = ()


def announce(
    plans: Sequence[tuple[Run, ReadPlan]],
    scanner: Scanner,
    quick_look: QuickLook | None = None,
    *,
    besides: int = 0,
) -> None:
    """Tell the scanner's budget what examining these runs would read, with some bytes `besides`."""
    read = [c for run, plan in plans for c in (*run.checkpoints, *plan.references.values())]
    if read and scanner.budget.exceeds(besides + sum(c.nbytes for c in read), read[0].path):
        quiet = scanner.within(0, 0)
        total = besides + sum(_unread_bytes(run, plan, quiet) for run, plan in plans)
        scanner.budget.announce(total, read[0].path, quick_look)


def _unread_bytes(run: Run, plan: ReadPlan, scanner: Scanner) -> int:
    total = 0
    for table in tables_of(run, plan):
        if is_untouched(table, scanner) and plan.selection == Filter() and not plan.references:
            total += sum(checkpoint.nbytes for checkpoint in table.checkpoints)
            continue
        ledger = None if plan.is_narrowed else Ledger(is_anew=plan.verifies_anew)
        unread = cost.unread_bytes(table, plan.selection, plan.references, ledger, scanner)
        # Checksums that were verified before are read again, though their figures are cached.
        for checkpoint in table.checkpoints if plan.verifies_anew else ():
            state = integrity.recall(checkpoint, scanner)
            if state and state.inventory.checksummed and plan.judges(checkpoint):
                unread += checkpoint.nbytes
        total += unread
    return total


def examine_with_previews(
    run: Run, plan: ReadPlan, scanner: Scanner, publish: Publish[RunReport], opened: Opener
) -> RunReport:
    """Like `examine`. Whoever watches gets the variables first, and of a long scan a quick look."""
    listed = empty = tables_of(run, plan)[0]
    if publish is not unwatched:
        listed = replace(empty, variables=_listed(run, empty, plan, opened))
    findings: Callable[[], list[Finding]] = list
    is_sampled = False

    def quick_look(through: Scanner) -> QuickReport:
        sampling = SamplingScanner(through, len(listed.variables) * len(empty.checkpoints))
        table = listed
        for progress in read_table(
            empty, plan.selection, plan.references, sampling, verifies=False
        ):
            table = progress.table
        return _preview(run, table, findings())

    def look_first() -> None:
        nonlocal is_sampled
        is_sampled, first = True, quick_look(scanner.within(0, 0))
        publish(lambda: first)

    def publish_exact(snapshot: Callable[[], RunReport]) -> None:
        nonlocal findings
        findings = lambda: snapshot().findings  # noqa: E731 - it replaces a callable
        if not is_sampled:
            publish(lambda: r if (r := snapshot()).evidence.states else _preview(run, listed, []))

    def report(share: float) -> None:
        # Looking again picks up the exact results that have reached the cache since.
        if is_sampled and share:
            publish(lambda: quick_look(scanner.reporting(lambda share: None)))
        scanner.report(share)

    publish(lambda: _preview(run, listed, []))
    announce([(run, plan)], scanner, look_first)
    return examine(run, plan, scanner.reporting(report), publish_exact)


def _listed(run: Run, table: HistoryTable, plan: ReadPlan, opened: Opener) -> list[VariableInfo]:
    """The variables of the newest checkpoint that opens."""
    for checkpoint in reversed(table.checkpoints):
        with suppress(CheckpointError), collector_paused():
            if not run.problem_of(checkpoint) and (found := opened(checkpoint.unread()).variables):
                return [VariableInfo.of(v) for v in found if is_measured(v, plan.selection)]
    return []


def _preview(run: Run, table: HistoryTable, findings: list[Finding]) -> QuickReport:
    states: dict[Checkpoint, Verified] = {
        column.checkpoint: Verified(column.checkpoint, column.problem) for column in table.columns
    }
    sizes = [math.prod(info.shape) for info in table.variables]

    def sampled(column: Column) -> frozenset[str]:
        cells = zip(table.variables, sizes, column.cells["size"].tolist(), strict=False)
        return frozenset(info.name for info, size, read in cells if 0 < read < size)

    names = list(map(sampled, table.columns))
    for column in table.columns:
        # A group's share of zeros weighs its members by their sizes.
        cells = column.cells
        cells["size"][cells["present"]] = [
            size for size, present in zip(sizes, cells["present"], strict=False) if present
        ]
    evidence = RunEvidence(saves_of(run.checkpoints), [table], states, ())
    return QuickReport(run.name, evidence, findings, False, None, [], False, set(), sampled=names)
