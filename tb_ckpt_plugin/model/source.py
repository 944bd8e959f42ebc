"""What a format returns: the files of a checkpoint, and then their contents."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Check
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File


class Contents(Protocol):
    """Any member may be computed on first use, and may then raise a `CheckpointError`."""

    @property
    def variables(self) -> Sequence[Variable]:
        """With unique keys, in the model's order where that is known."""

    @property
    def step(self) -> int | None:
        """The stored training step. A count of saves is not a step."""

    @property
    def epoch(self) -> int | None: ...

    @property
    def details(self) -> Mapping[str, str]:
        """Plain values stored beside the tensors."""

    @property
    def problem(self) -> CheckpointError | None:
        """A file that is missing or short, as far as can be told without reading values."""

    def shapes(self) -> dict[str, Shape]: ...


@dataclass(frozen=True)
class Parsed:
    """`Contents` for a format that parses everything at once."""

    variables: Sequence[Variable]
    step: int | None = None
    epoch: int | None = None
    details: Mapping[str, str] = field(default_factory=dict)
    problem: CheckpointError | None = None

    def shapes(self) -> dict[str, Shape]:
        return {variable.key: variable.shape for variable in self.variables}


class Audit(NamedTuple):
    """What only a full check of a checkpoint looks at."""

    #: The names of the files beside the tensors that a resume loads.
    companions: tuple[str, ...] = ()
    #: Damage to one of those.
    problem: CheckpointError | None = None
    #: Why the framework's own loader would fail or mislead, though the values are readable.
    warnings: tuple[str, ...] = ()
    #: Checksums over bytes that belong to no variable, such as pickled settings.
    checks: tuple[Check, ...] = ()
    #: Nothing records how many ranks wrote it, so the loss of the last ones might not show.
    is_open_ended: bool = False


class ContentsReader(Protocol):
    """What the model needs of a format. `formats.base.Format` is the whole of one."""

    @property
    def name(self) -> str:
        """As shown to users."""

    def read(self, source: CheckpointFiles) -> Contents:
        """Describe the checkpoint, without reading tensors in bulk."""

    def settings_beside(self, source: CheckpointFiles) -> Mapping[str, str]:
        """Plain values from files that lie with the checkpoint, such as `config.json`."""

    def audit(self, source: CheckpointFiles) -> Audit: ...


@dataclass(frozen=True)
class CheckpointFiles:
    """The files of a checkpoint that was found but not yet read."""

    format: ContentsReader
    #: The prefix or main file. Its last part, less a usual suffix, tells the series and number.
    path: str
    #: All of its files that exist, the main one first. Together they are its identity.
    files: tuple[File, ...]
    #: It is the one model of its folder (`model.safetensors`), whose name can stand for it.
    stands_for_folder: bool = False
    #: Its place in a list that the trainer keeps, for ordering checkpoints without numbers.
    rank: int = 0

    @cached_property
    def modified_ns(self) -> int:
        return max((file.modified_ns for file in self.files), default=0)

    @cached_property
    def version(self) -> str:
        """Differs whenever any of the files does."""
        return hashlib.sha256(ascii((self.path, self.files)).encode()).hexdigest()[:24]
