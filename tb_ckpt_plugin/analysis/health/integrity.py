"""Verifies the checksums that a checkpoint stores."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tb_ckpt_plugin.errors import CheckpointError, Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Check
from tb_ckpt_plugin.scan.scanning import Scanner


@dataclass
class Verified:
    checkpoint: Checkpoint
    problem: CheckpointError | None
    variables: int = 0
    #: How many of the variables have a stored checksum.
    checksummed: int = 0
    damaged: dict[str, CheckpointError] = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        return self.problem is None and not self.damaged


def verify_once(checkpoint: Checkpoint, scanner: Scanner, *, fresh: bool) -> Verified:
    """The outcome of the last verification of these files or, if `fresh`, of a new one."""
    key = f"verified {checkpoint.version}"
    if not fresh and (known := scanner.recall(key, tuple[int, int, dict[str, str]])):
        variables, checksummed, damaged = known
        errors: dict[str, CheckpointError] = {n: Damaged(cause) for n, cause in damaged.items()}
        return Verified(checkpoint, None, variables, checksummed, errors)
    state = verify(checkpoint, scanner.report)
    if state.problem is None:
        messages = {name: str(error) for name, error in state.damaged.items()}
        scanner.remember(key, (state.variables, state.checksummed, messages))
    return state


def verify(checkpoint: Checkpoint, report: Callable[[float], None]) -> Verified:
    """Read all that has a checksum."""
    opened = checkpoint.unread()
    verified = Verified(checkpoint, opened.problem())
    try:
        variables, other_checks = opened.variables, opened.other_checks()
    except CheckpointError as error:
        verified.problem = error
        return verified
    done, total = 0, checkpoint.nbytes or 1

    def advance(count: int) -> None:
        nonlocal done
        done += count
        report(min(1.0, done / total))

    outcomes: dict[Check, CheckpointError | None] = {}
    for variable in variables:
        verified.variables += 1
        verified.checksummed += variable.tensor.is_checksummed()
        if fault := _fault(variable.problem, variable.tensor.checks(), outcomes, advance):
            verified.damaged[variable.name] = fault
    other_fault = None if verified.damaged else _fault(None, other_checks, outcomes, advance)
    verified.problem = verified.problem or other_fault
    if verified.damaged or other_fault:
        try:
            checkpoint.require_current()
        except CheckpointError as error:
            verified.problem, verified.damaged = error, {}
    return verified


def _fault(
    problem: CheckpointError | None,
    checks: Iterable[Check],
    outcomes: dict[Check, CheckpointError | None],
    advance: Callable[[int], None],
) -> CheckpointError | None:
    faults = [problem]
    for check in checks:
        if check not in outcomes:
            outcomes[check] = _attempt(check, advance)
        faults.append(outcomes[check])
    # A kind of value that we cannot show is no damage.
    return next((f for f in faults if f and not isinstance(f, Unsupported | TooLarge)), None)


def _attempt(check: Check, advance: Callable[[int], None]) -> CheckpointError | None:
    try:
        check.verify(advance)
    except CheckpointError as error:
        return type(error)(str(error))
    return None
