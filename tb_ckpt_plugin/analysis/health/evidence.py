"""All that has been read of a run. The rules go by this alone, and read nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.analysis.history.table import HistoryTable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.save import Save
from tb_ckpt_plugin.model.variable import Role


class Loss(NamedTuple):
    """A training loss, with each point's step as it was logged and on the saves' axis."""

    tag: str
    logged_steps: Array
    steps: Array
    values: Array


@dataclass(frozen=True)
class RunEvidence:
    saves: Sequence[Save]
    tables: Sequence[HistoryTable]
    #: For the checkpoints that have been read so far.
    states: Mapping[Checkpoint, Verified]
    #: Findings are raised only in these checkpoints. The others are what they are held against.
    judged: Collection[Checkpoint]
    loss: Loss | None = None

    @property
    def is_finished(self) -> bool:
        return all(table.is_finished for table in self.tables)

    def states_of(self, save: Save) -> list[Verified]:
        return [self.states[part] for part in save.parts if part in self.states]

    def judged_states(self) -> Iterator[Verified]:
        for save in self.saves:
            yield from (state for state in self.states_of(save) if state.checkpoint in self.judged)

    def is_whole(self, save: Save) -> bool:
        return all(part in self.states and self.states[part].whole for part in save.parts)

    def count(self, save: Save, role: Role) -> int:
        return sum(state.inventory.roles.get(role, 0) for state in self.states_of(save))

    @cached_property
    def weights(self) -> list[HistoryArrays]:
        return self._arrays("weight")

    @cached_property
    def optimizers(self) -> list[HistoryArrays]:
        return self._arrays("optimizer")

    @cached_property
    def others(self) -> list[HistoryArrays]:
        return self._arrays("other")

    @cached_property
    def non_finite(self) -> set[Checkpoint]:
        return {
            column.checkpoint
            for arrays in (*self.weights, *self.optimizers)
            for column, faults in zip(arrays.columns, arrays.non_finite, strict=True)
            if faults.any()
        }

    def _arrays(self, role: Role) -> list[HistoryArrays]:
        whole = {checkpoint for checkpoint, state in self.states.items() if state.whole}
        every = (HistoryArrays(table, role, whole, self.judged) for table in self.tables)
        return [arrays for arrays in every if arrays.columns]
