"""A sentence whose parts lead to the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


def as_subject(checkpoint: Checkpoint) -> str:
    """Its name at the start of a sentence, where a bare number would read as a count."""
    return f"Checkpoint {checkpoint.name}" if checkpoint.name.isdigit() else checkpoint.name


class Link(NamedTuple):
    """Leads to `checkpoint` or, with `against`, to the comparison of that with this."""

    text: str
    checkpoint: Checkpoint
    variable: str | None = None
    element: Shape | None = None
    against: Checkpoint | None = None

    def as_json(self) -> dict[str, Any]:
        target = {
            "checkpoint": self.checkpoint.name,
            "variable": self.variable,
            "index": self.element,
            "against": self.against.name if self.against else None,
        }
        return {"text": self.text, "link": {k: v for k, v in target.items() if v is not None}}


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    phrases: Sequence[str | Link]
    checkpoint: Checkpoint
    variables: Sequence[str] = ()
    index: Shape | None = None

    @property
    def message(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.phrases)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            "checkpoint": self.checkpoint.name,
            "step": self.checkpoint.step,
            "variable": self.variables[0] if self.variables else None,
            "index": self.index,
            "message": self.message,
            "variables": self.variables,
        }

    def phrases_json(self) -> list[dict[str, Any]]:
        return [{"text": p} if isinstance(p, str) else p.as_json() for p in self.phrases if p]
