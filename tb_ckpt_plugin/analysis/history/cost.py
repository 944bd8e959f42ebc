"""How many bytes a table's scan will read, from headers and the cache alone."""

from collections.abc import Mapping, Sequence
from itertools import islice

from tb_ckpt_plugin.analysis.history import step_stats, table
from tb_ckpt_plugin.analysis.history.step_stats import Step
from tb_ckpt_plugin.analysis.history.table import HistoryTable, Selection
from tb_ckpt_plugin.analysis.tensor.quick_look import SamplingScanner
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner

#: Checkpoints are opened until they have listed this many variables. The rest count as alike.
_OPENED_VARIABLES = 30_000


def unread_bytes(
    empty: HistoryTable,
    selection: Selection,
    references: Mapping[Checkpoint, Checkpoint],
    ledger: Ledger | None,
    scanner: Scanner,
) -> int:
    steps: list[Step] = []
    seen = listed = size = 0
    # Pairing with another run may look at contents, for which samples will do here.
    for _, opened, _, work in table.plan(empty, selection, references, SamplingScanner(scanner, 0)):
        seen += 1
        if isinstance(work, Step):
            steps.append(work)
            listed, size = listed + len(opened.variables), size + opened.nbytes
        if listed > _OPENED_VARIABLES:
            break
    unread = _unread_in(steps, ledger, scanner)
    rest: Sequence[Checkpoint] = list(islice(empty.checkpoints, seen, None))
    return unread + unread * sum(checkpoint.nbytes for checkpoint in rest) // max(size, 1)


def _unread_in(steps: Sequence[Step], ledger: Ledger | None, scanner: Scanner) -> int:
    """Of very many variables, a sample is planned and stands for the rest."""
    names = list(dict.fromkeys(variable.name for step in steps for variable in step.variables))
    chosen = set(planning.sample(names))
    some = [s._replace(variables=[v for v in s.variables if v.name in chosen]) for s in steps]
    groups = list(step_stats.grouped(some, ledger, scanner)[0].values())
    unread = planning.unread_bytes(groups, scanner)
    part, whole = (sum(v.nbytes for step in each for v in step.variables) for each in (some, steps))
    return unread * whole // part if part else whole
