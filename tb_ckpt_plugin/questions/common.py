"""The parts that requests and answers share."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar, cast

from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import ROLES, Role, StackedAxis, Variable

if TYPE_CHECKING:
    from tb_ckpt_plugin.questions.searching import Search

T = TypeVar("T")

#: Offers a partial answer. The inner function builds it, and is called only if someone waits.
Publish = Callable[[Callable[[], T]], None]

ErrorCode = Literal[
    "not_found",
    "bad_request",
    "bad_selection",
    "too_large",
    "unsupported",
    "being_written",
    "incomplete",
    "damaged",
    "gone",
    "changed",
    "unreadable",
]


def unwatched(snapshot: Callable[[], object]) -> None:
    """The `Publish` of a caller that wants only the final answer."""


class Problem(Record, frozen=True):
    code: ErrorCode
    message: str

    @classmethod
    def of(cls, error: CheckpointError | None) -> Problem | None:
        return cls(cast(ErrorCode, error.code), str(error)) if error else None


class Failure(Record, frozen=True):
    error: Problem | None


class Filter(Record, frozen=True, dict=True):
    """Which variables a question is about. `include` and `exclude` are regular expressions,
    and `within` is a search as it is typed in the tab."""

    roles: tuple[Role, ...] = ROLES
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    within: str = ""

    @cached_property
    def _search(self) -> Search:
        from tb_ckpt_plugin.questions.searching import Search  # `ls` starts faster without it.

        return Search(self.within)

    def kept(self, checkpoint: Checkpoint) -> list[Variable]:
        return [variable for variable in checkpoint if self.keeps(variable)]

    def keeps(self, *sides: Variable | None) -> bool:
        """For a pair, one side is enough to include it, or to exclude it."""
        for side in sides:
            if side and side.role in self.roles:
                return not (self.include or self.exclude or self.within) or self._by_name(sides)
        return False

    def _by_name(self, sides: Sequence[Variable | None]) -> bool:
        given = [side for side in sides if side]

        def matches(patterns: tuple[str, ...]) -> bool:
            return any(re.search(pattern, side.name) for pattern in patterns for side in given)

        return (
            (not self.include or matches(self.include))
            and not matches(self.exclude)
            and (not self.within or any(map(self._is_found, given)))
        )

    def _is_found(self, variable: Variable) -> bool:
        return self._search.finds(variable.name) or self._search.spells(variable.key)


class Steps(NamedTuple):
    """A range of steps with its ends, and of the saves in it every nth, counted from the newest."""

    first: int | None = None
    last: int | None = None
    every: int = 1

    def choose(self, checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
        if self.every < 1:
            raise BadRequest("'every' must be 1 or more")
        return [c for c in checkpoints if self._holds(c.step)][:: -self.every][::-1]

    def _holds(self, step: int | None) -> bool:
        first, last = self.first, self.last
        if step is None:
            return first is None and last is None
        return (first is None or first <= step) and (last is None or step <= last)


class ListedVariable(Record, frozen=True, gc=False):
    """An optimizer slot names its weight in `slot_of`. A variable that shares its storage with
    another names it in `tied_to`, and its size counts only there. `stacked` says what the leading
    axes count, if one variable holds the weights of many layers or experts."""

    key: str
    name: str
    shape: Shape
    dtype: str
    role: Role
    bytes: int
    trainable: bool | None = None
    slot_of: str | None = None
    slot: str | None = None
    tied_to: str | None = None
    problem: Problem | None = None
    stacked: tuple[StackedAxis, ...] | None = None
    #: What `slot_of` was guessed from, if it is a guess.
    slot_guess: str | None = None
    #: The stored variables that a derived weight is computed from.
    made_of: tuple[str, ...] | None = None

    @classmethod
    def of(cls, v: Variable) -> ListedVariable:
        # A listing calls this for every variable, so it spares itself calls and tuples.
        tensor = v.tensor
        return cls(
            v.key,
            v.name,
            tensor.shape,
            v.type_name,
            v.role,
            v.nbytes,
            v.trainable,
            v.slot_of,
            v.slot,
            v.tied_to,
            Problem.of(tensor.problem) if tensor.problem else None,
            v.stacked or None,
            v.slot_guess,
            v.made_of or None,
        )
