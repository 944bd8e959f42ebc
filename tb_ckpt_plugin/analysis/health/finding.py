"""A sentence about a run, with links to its evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Evidence(Record, frozen=True):
    """A checkpoint to inspect or, with `against` as A, to compare."""

    checkpoint: str
    variable: str | None = None
    index: Shape | None = None
    against: str | None = None


class Phrase(Record, frozen=True):
    text: str
    link: Evidence | None = None


class Finding(Record, frozen=True):
    """`phrases` is `message` in parts. `variable` is the first of all the `variables` concerned."""

    kind: str
    severity: Severity
    run: str
    checkpoint: str
    step: int | None
    variable: str | None
    index: Shape | None
    message: str
    variables: list[str]
    phrases: list[Phrase]


def finding(
    kind: str,
    severity: Severity,
    parts: Sequence[str | Phrase],
    checkpoint: Checkpoint,
    variables: Sequence[str] = (),
    index: Shape | None = None,
) -> Finding:
    phrases = [Phrase(part) if isinstance(part, str) else part for part in parts]
    where = ".", checkpoint.name, checkpoint.step, next(iter(variables), None), index
    message = "".join(phrase.text for phrase in phrases)
    return Finding(kind, severity, *where, message, list(variables), phrases)


def link(
    text: str,
    checkpoint: Checkpoint,
    variable: str | None = None,
    index: Shape | None = None,
    against: Checkpoint | None = None,
) -> Phrase:
    return Phrase(
        text, Evidence(checkpoint.name, variable, index, against.name if against else None)
    )


def as_subject(checkpoint: Checkpoint) -> str:
    """Its name at the start of a sentence, where a bare number would read as a count."""
    return f"Checkpoint {checkpoint.name}" if checkpoint.name.isdigit() else checkpoint.name
