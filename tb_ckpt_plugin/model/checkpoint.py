"""One save of a model."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.errors import BeingWritten, Changed, CheckpointError, Damaged, Gone, NotFound
from tb_ckpt_plugin.model import names, tables, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files, parsing

T = TypeVar("T")

#: A checkpoint that is not whole, but was touched this recently, is taken to be unfinished.
SETTLING_SECONDS = 10


class Checkpoint:
    """One save of a model, as its files were when it was found. Nothing is read until needed.

    Index it by a variable's name or key. Iterating gives its variables.
    """

    def __init__(
        self,
        source: CheckpointFiles,
        name: str,
        *,
        series: str = "",
        step: int | None = None,
        epoch: int | None = None,
    ) -> None:
        self.source = source
        self.name = name
        self.series = series
        self.step = step
        self.epoch = epoch
        #: Set by a caller that has watched the files stand still, so that damage is called damage.
        self.is_settled = False
        self._lock = threading.RLock()
        self._contents: Contents | None = None
        self._variables: Sequence[Variable] | None = None

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def nbytes(self) -> int:
        return sum(file.size for file in self.source.files)

    @property
    def modified(self) -> float:
        return self.source.modified_ns / 1e9

    @property
    def version(self) -> str:
        return self.source.version

    @property
    def title(self) -> str:
        """What to call it in a sentence."""
        return self.name if self.step is None else f"step {self.step}"

    @property
    def moment(self) -> str:
        """A phrase such as "at step 100", for use in a sentence."""
        return f"in {self.name}" if self.step is None else f"at step {self.step}"

    @property
    def is_parsed(self) -> bool:
        return self._contents is not None

    def unread(self) -> Checkpoint:
        """A copy without the parsed contents, so that a pass over a run does not keep them all."""
        return copy.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        labels = {"series": self.series, "step": self.step, "epoch": self.epoch}
        return type(self), (self.source, self.name), {**labels, "is_settled": self.is_settled}

    def __repr__(self) -> str:
        return f"<Checkpoint {self.path} step={self.step}>"

    def _repr_html_(self) -> str:
        step = "" if self.step is None else f", step {self.step}"
        return tables.html_of(f"{self.path} ({self.source.format.name}{step})", self.variables)

    def shapes(self) -> dict[str, Shape]:
        """The shape of every variable, by key."""
        return self.ask(lambda contents: contents.shapes())

    @property
    def variables(self) -> Sequence[Variable]:
        return self.ask(self._checked_variables)

    def _checked_variables(self, contents: Contents) -> Sequence[Variable]:
        if self._variables is None:
            self._variables = validation.checked_variables(contents.variables, self.path)
        return self._variables

    @property
    def details(self) -> Mapping[str, str]:
        """The plain values and settings that are stored in it or beside it, as text."""
        stored = self.ask(lambda contents: contents.details)
        return {**stored, **self.source.format.settings_beside(self.source)}

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def __getitem__(self, name: str) -> Variable:
        variable = self.get(name)
        if variable is None:
            hint = names.suggestion(str(name), (known.name for known in self.variables))
            raise NotFound(f"{self.name} has no variable {name!r}{hint}")
        return variable

    def get(self, name: str) -> Variable | None:
        text = str(name)
        known = self._by_name
        return known.get(text) or known.get(text.strip().removesuffix(":0"))

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        by_key = {variable.key: variable for variable in self.variables}
        return by_key | {variable.name: variable for variable in self.variables}

    def ask(self, question: Callable[[Contents], T]) -> T:
        """Apply `question` to the contents, which are parsed on first use."""
        try:
            with self._lock:
                return self._answer(question)
        except CheckpointError as error:
            raise self.interpret(error) from error.__cause__

    def _answer(self, question: Callable[[Contents], T]) -> T:
        session = parsing.Session()
        try:
            with session.joined(), collector_paused():
                if self._contents is None:
                    self._contents = self.source.format.read(self.source)
                return question(self._contents)
        finally:
            try:
                session.verify()
            except BaseException:  # What was parsed may mix two versions of a file.
                self._contents = self._variables = None
                raise

    def problem(self) -> CheckpointError | None:
        """What is wrong with the files, as far as can be told without reading values."""
        try:
            found = self.ask(lambda contents: contents.problem)
        except CheckpointError as error:
            return error
        return self.interpret(found) if found else None

    def audit(self) -> Audit:
        """What has to hold for the files to count as intact, besides the variables' own checks."""

        return self.ask(lambda contents: self.source.format.audit(self.source))

    def interpret(self, error: CheckpointError) -> CheckpointError:
        """Tell damage from a trainer at work on the files."""
        if not isinstance(error, Damaged):
            return error
        try:
            self.require_current()
        except (Changed, Gone) as reason:
            return reason
        if abs(time.time() - self.modified) < SETTLING_SECONDS and not self.is_settled:
            return BeingWritten(f"{self.name} is being written, or was cut off just now: {error}")
        return copy.copy(error)

    def require_current(self) -> None:
        for file in self.source.files:
            files.require_current(file)
