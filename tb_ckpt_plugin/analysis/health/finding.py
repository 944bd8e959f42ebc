"""A sentence about a run, with links to its evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from tb_ckpt_plugin.model import tables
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


@tables.tabular("run", "checkpoint", "step", "severity", "kind", "variable", "message")
class Finding(Record, frozen=True):
    """`phrases` is `message` in parts. `variable` and `checkpoint` are the first of all
    the `variables` and `checkpoints` concerned."""

    kind: str
    severity: Severity
    run: str
    checkpoint: str
    step: int | None
    variable: str | None
    index: Shape | None
    message: str
    variables: list[str]
    checkpoints: list[str]
    phrases: list[Phrase]

    def __repr__(self) -> str:
        return f"<Finding {self.severity}: {self.message}>"


def finding(
    kind: str,
    severity: Severity,
    parts: Sequence[str | Phrase],
    where: Checkpoint | Sequence[Checkpoint],
    variables: Sequence[str] = (),
    index: Shape | None = None,
) -> Finding:
    every = [where] if isinstance(where, Checkpoint) else where
    first = every[0].name, every[0].step, next(iter(variables), None), index
    names = [checkpoint.name for checkpoint in every]
    return extended(Finding(kind, severity, ".", *first, "", [*variables], names, []), *parts)


def extended(found: Finding, *parts: str | Phrase) -> Finding:
    phrases = found.phrases + [Phrase(p) if isinstance(p, str) else p for p in parts if p]
    return replace(found, phrases=phrases, message="".join(phrase.text for phrase in phrases))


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


def subject(
    checkpoint: Checkpoint, variable: str | None = None, against: Checkpoint | None = None
) -> Phrase:
    """Its name at the start of a sentence, where a bare number would read as a count."""
    name = f"Checkpoint {checkpoint.name}" if checkpoint.name.isdigit() else checkpoint.name
    return link(name, checkpoint, variable, against=against)
