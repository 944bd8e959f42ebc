"""Reads a run once, for both its history and its health."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import msgspec

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.health import integrity
from tb_ckpt_plugin.analysis.health.evidence import Loss, RunEvidence
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.health.report import RunReport
from tb_ckpt_plugin.analysis.history.table import HistoryTable, Progress, read_table
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.discovery.saves import Track, saves_of, tracks_of
from tb_ckpt_plugin.errors import Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.questions.common import Filter, Publish
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace import known_faults
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.run_scalars import RunScalars

#: Beside this many bytes, a checkpoint's headers and companion files hardly count.
_LARGE_BYTES = 1024 * limits.MIB


@dataclass(frozen=True)
class ReadPlan:
    """Which of a run's saves and variables to read, and which to judge."""

    selection: Filter = field(default_factory=Filter)
    #: The series to read first. It becomes the report's first table.
    track: Track | None = None
    #: Whether to read only `track`, and to verify no checksum.
    is_narrowed: bool = False
    #: For each checkpoint, a second one to measure its change from.
    references: Mapping[Checkpoint, Checkpoint] = field(default_factory=dict)
    since: int | None = None
    #: Whether to verify checksums again, even if the files are unchanged since the last time.
    verifies_anew: bool = False
    #: Whether some of the run's saves were left out, so that none can be named to resume from.
    has_gaps: bool = False

    def judges(self, checkpoint: Checkpoint) -> bool:
        return self.since is None or checkpoint.step is None or checkpoint.step > self.since


def tables_of(run: Run, plan: ReadPlan) -> list[HistoryTable]:
    """The tables to fill, in order."""
    tracks = [plan.track] if plan.track else []
    if not plan.is_narrowed:
        tracks += [track for track in tracks_of(saves_of(run.checkpoints)) if track not in tracks]
    return [HistoryTable(*track) for track in tracks]


def is_untouched(table: HistoryTable, scanner: Scanner) -> bool:
    """Whether its checkpoints are large, and no scan of them has begun. Their sizes then tell what
    reading them costs, where opening one could take seconds."""
    return all(
        c.nbytes >= _LARGE_BYTES and not scanner.recall(f"begun {c.version}", bool)
        for c in table.checkpoints
    )


def examine(run: Run, plan: ReadPlan, scanner: Scanner, publish: Publish[RunReport]) -> RunReport:
    choosing.settle(run.checkpoints, run.problem_of)
    saves, tables = saves_of(run.checkpoints), tables_of(run, plan)
    judged = {part for save in saves if plan.judges(save.model) for part in save.parts}
    states: dict[Checkpoint, Verified] = {}

    loss = None if plan.is_narrowed else _loss(run)

    def report(tables: list[HistoryTable], states: dict[Checkpoint, Verified]) -> RunReport:
        evidence = RunEvidence(saves, tables, states, judged, loss)
        return RunReport.of(run.name, evidence, is_complete=not (plan.is_narrowed or plan.has_gaps))

    publish(partial(report, tables.copy(), {}))
    for position, (table, part) in enumerate(scanner.each(tables.copy())):
        for large in (c for c in table.checkpoints if c.nbytes >= _LARGE_BYTES):
            scanner.remember(f"begun {large.version}", True)
        for progress in read_table(
            table,
            plan.selection,
            plan.references,
            part,
            verifies=not plan.is_narrowed,
            is_anew=plan.verifies_anew,
        ):
            checkpoint = progress.table.columns[-1].checkpoint
            is_anew = plan.verifies_anew and checkpoint in judged
            states[checkpoint] = _verified(progress, plan, part, is_anew=is_anew)
            tables[position] = progress.table
            publish(partial(report, tables.copy(), states.copy()))
    final = report(tables, states)
    for checkpoint, state in states.items():
        if isinstance(state.cause, Damaged):
            known_faults.remember(checkpoint, "damaged", scanner)
        elif final.is_complete and checkpoint in final.evidence.non_finite:
            known_faults.remember(checkpoint, "non_finite", scanner)
        elif final.is_complete and state.whole and checkpoint.name in run.faults:
            known_faults.remember(checkpoint, None, scanner)
    return final


def _loss(run: Run) -> Loss | None:
    placed = RunScalars(run).training_loss()
    if placed is None:
        return None
    steps, values = placed.on_axis()
    return Loss(placed.curve.tag, placed.curve.points.steps, steps, values)


def _verified(progress: Progress, plan: ReadPlan, scanner: Scanner, *, is_anew: bool) -> Verified:
    column = progress.table.columns[-1]
    state = None if is_anew else integrity.recall(column.checkpoint, scanner)
    if state is None and plan.is_narrowed:
        state = Verified(column.checkpoint, None)  # A checksum may cover a whole file.
    elif state is None:
        state = integrity.verify(progress.opened, scanner.within(0, 0).report, progress.ledger)
        integrity.remember(state, scanner)
    errors = {
        name: progress.opened.interpret(error) if not state.problem else error
        for name, error in column.errors.items()
        if not isinstance(error, Unsupported | TooLarge)
    }
    unread = [name for name in column.errors if name not in errors]
    inventory = msgspec.structs.replace(
        state.inventory, undecoded=[*state.inventory.undecoded, *unread]
    )
    problem = state.problem or column.problem
    return Verified(column.checkpoint, problem, inventory, {**errors, **state.damaged})
