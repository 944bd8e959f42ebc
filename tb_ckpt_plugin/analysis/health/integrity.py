"""Whether a checkpoint's files are whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, TooLarge, Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Check
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner


class Inventory(msgspec.Struct, frozen=True):
    """What a checkpoint consists of."""

    variables: int = 0
    #: How many of the variables have a stored checksum.
    checksummed: int = 0
    #: How many have each role, without the framework's bookkeeping.
    roles: dict[Role, int] = {}
    #: Weights and optimizer state of a type that cannot be decoded.
    undecoded: list[str] = []
    #: The files beside the tensors that a resume loads.
    companions: tuple[str, ...] = ()
    #: Why the framework's own loader would fail or mislead, though the values are readable.
    warnings: tuple[str, ...] = ()
    #: As in `Audit`.
    is_open_ended: bool = False


@dataclass(frozen=True)
class Verified:
    checkpoint: Checkpoint
    problem: CheckpointError | None
    inventory: Inventory = field(default_factory=Inventory)
    #: By variable.
    damaged: Mapping[str, CheckpointError] = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        return self.problem is None and not self.damaged

    @property
    def cause(self) -> CheckpointError | None:
        return self.problem or next(iter(self.damaged.values()), None)


class _Cached(NamedTuple):
    inventory: Inventory
    problem: str | None
    is_incomplete: bool
    damaged: dict[str, str]


def recall(checkpoint: Checkpoint, scanner: Scanner) -> Verified | None:
    """The outcome of the last verification of these files."""
    known = scanner.recall(f"verified {checkpoint.version}", _Cached)
    if known is None:
        return None
    inventory, problem, is_incomplete, messages = known
    kind = Incomplete if is_incomplete else Damaged
    damaged = {name: kind(message) for name, message in messages.items()}
    return Verified(checkpoint, kind(problem) if problem else None, inventory, damaged)


def remember(state: Verified, scanner: Scanner) -> None:
    """Only damage lasts. Other errors, such as a refused permission, may clear."""
    if all(e is None or isinstance(e, Damaged) for e in (state.problem, *state.damaged.values())):
        messages = {name: str(error) for name, error in state.damaged.items()}
        problem = str(state.problem) if state.problem else None
        entry = _Cached(state.inventory, problem, isinstance(state.cause, Incomplete), messages)
        scanner.remember(f"verified {state.checkpoint.version}", entry)


def verify(
    checkpoint: Checkpoint, report: Callable[[float], None], ledger: Ledger | None = None
) -> Verified:
    """Read all that has a checksum, except what a scan has just entered in the `ledger`."""
    try:
        variables, audit = checkpoint.variables, checkpoint.audit()
    except CheckpointError as error:
        return Verified(checkpoint, error)
    done, total = 0, checkpoint.nbytes or 1

    def advance(count: int) -> None:
        nonlocal done
        done += count
        report(min(1.0, done / total))

    outcomes: dict[Check, CheckpointError | None] = {}
    known = ledger or Ledger()

    def fault(problem: CheckpointError | None, checks: Iterable[Check]) -> CheckpointError | None:
        for check in checks:
            if check not in outcomes:
                outcomes[check] = _attempt(check, known, advance)
            if problem is None or isinstance(problem, Unsupported | TooLarge):
                problem = outcomes[check]
        # A kind of value that we cannot show is no damage.
        return None if isinstance(problem, Unsupported | TooLarge) else problem

    unproven = [v for v in variables if v.tensor.problem or not known.has_passed(v.tensor)]
    damaged = {v.name: found for v in unproven if (found := fault(v.problem, v.tensor.checks()))}
    undecoded = [v.name for v in unproven if v.role != "other" and v.dtype == dtypes.OPAQUE]
    inventory = Inventory(
        len(variables),
        sum(variable.tensor.is_checksummed() for variable in variables),
        dict(Counter(variable.role for variable in variables if not variable.bookkeeping)),
        [name for name in undecoded if name not in damaged],
        audit.companions,
        audit.warnings,
        audit.is_open_ended,
    )
    other = None if damaged else fault(audit.problem, audit.checks)
    problem = checkpoint.problem() or (checkpoint.interpret(other) if other else None)
    try:
        if damaged:
            checkpoint.require_current()
    except CheckpointError as error:
        return Verified(checkpoint, error, inventory)
    return Verified(checkpoint, problem, inventory, damaged)


def _attempt(
    check: Check, ledger: Ledger, advance: Callable[[int], None]
) -> CheckpointError | None:
    try:
        ledger.verify(check, advance)
    except CheckpointError as error:
        return type(error)(str(error))
    return None
