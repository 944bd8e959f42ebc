"""What is known of a save before it is placed, and what is known after."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import cachetools.func

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint


@dataclass(frozen=True)
class SaveCounters:
    checkpoint: Checkpoint
    #: The number in its name, whatever that counts.
    number: int | None = None
    #: The counters inside it.
    stored_step: int | None = None
    stored_epoch: int | None = None
    #: Its name calls the number a step.
    names_step: bool = False
    is_whole: bool = True

    def __hash__(self) -> int:
        return hash(self.checkpoint.version)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SaveCounters) and self.checkpoint.version == other.checkpoint.version
        )

    @property
    def name(self) -> str:
        return self.checkpoint.name

    def counter(self, name: str) -> int | None:
        """Its "step" or "epoch" as listed, or its "number"."""
        return {"step": self.checkpoint.step, "epoch": self.checkpoint.epoch}.get(name, self.number)

    def stored_count(self, ending: str) -> int | None:
        """The whole number among its details whose name ends so. This opens the checkpoint."""
        return next((n for name, n in _counts(self).items() if name.endswith(ending)), None)


@cachetools.func.lru_cache(4096)
def _counts(save: SaveCounters) -> Mapping[str, int]:
    with suppress(CheckpointError):
        details = save.checkpoint.unread().ask(lambda contents: contents.details)
        return {name: int(text) for name, text in details.items() if text.isdecimal()}
    return {}


class Value(NamedTuple):
    """A scalar at a save."""

    value: float
    #: The step under which it was logged.
    step: int
    #: How many of the scalar's steps before the save that was. 0 if it was logged just then.
    lag: float
