"""Makes a checkpoint from another, by giving it a format whose reader applies a `Derivation`."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Parsed
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File


class Outcome(NamedTuple):
    variables: Sequence[Variable]
    #: What was done, in sentences.
    notes: Sequence[str] = ()
    #: What is wrong with any other checkpoint that was used.
    problem: CheckpointError | None = None


class Derivation(ABC):
    """A frozen dataclass. Its repr and `files` must hold all that decides the result."""

    @property
    def files(self) -> tuple[File, ...]:
        """The files that it reads, besides the checkpoint's own."""
        return ()

    @abstractmethod
    def apply(self, checkpoint: Checkpoint) -> Outcome:
        """Describe the new variables, without reading tensors in bulk."""


def derive(checkpoint: Checkpoint, derivation: Derivation) -> Checkpoint:
    """Nothing is read until the variables are asked for, which is also when a refusal is raised."""
    source = _DerivedFiles(
        _Reader(checkpoint, derivation),
        checkpoint.path,
        tuple(dict.fromkeys(checkpoint.source.files + derivation.files)),
        checkpoint.source.stands_for_folder,
        checkpoint.source.rank,
    )
    labels: dict[str, Any] = {key: getattr(checkpoint, key) for key in ("series", "step", "epoch")}
    derived = Checkpoint(source, checkpoint.name, **labels)
    derived.is_settled = checkpoint.is_settled
    return derived


def notes(checkpoint: Checkpoint) -> list[str]:
    """What was done to the stored values, in order. Empty if they are as stored."""
    if not isinstance(checkpoint.source, _DerivedFiles):
        return []
    return checkpoint.ask(lambda found: list(found.notes) if isinstance(found, _Derived) else [])


@dataclass(frozen=True)
class _Derived(Parsed):
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Reader:
    parent: Checkpoint
    derivation: Derivation

    @property
    def name(self) -> str:
        return self.parent.source.format.name

    def audit(self, source: CheckpointFiles) -> Audit:
        return self.parent.source.format.audit(self.parent.source)

    def settings_beside(self, source: CheckpointFiles) -> Mapping[str, str]:
        return self.parent.source.format.settings_beside(self.parent.source)

    def read(self, source: CheckpointFiles) -> _Derived:
        # A pass over a run must not leave every parent parsed.
        parent = self.parent if self.parent.is_parsed else self.parent.unread()
        outcome = self.derivation.apply(parent)
        step, epoch, problem = parent.ask(lambda found: (found.step, found.epoch, found.problem))
        return _Derived(
            _without_dangling_links(outcome.variables),
            step,
            epoch,
            parent.ask(lambda found: found.details),
            problem or outcome.problem,
            notes=[*notes(parent), *outcome.notes],
        )


@dataclass(frozen=True)
class _DerivedFiles(CheckpointFiles):
    format: _Reader

    @cached_property
    def version(self) -> str:
        recipe = self.format.parent.version, self.format.derivation, self.files
        return hashlib.sha256(ascii(recipe).encode()).hexdigest()[:24]


def _without_dangling_links(variables: Sequence[Variable]) -> list[Variable]:
    """A tie holds only while both have the same values, and a slot while its weight is listed."""
    tensors = {variable.name: variable.tensor for variable in variables}

    def checked(v: Variable) -> Variable:
        if v.tied_to and not (
            v.tied_to in tensors and tensors[v.tied_to].identity() == v.tensor.identity()
        ):
            v = replace(v, tied_to=None)
        return replace(v, slot_of=None, slot=None) if v.slot_of and v.slot_of not in tensors else v

    return list(map(checked, variables))


def beside(checkpoint: Checkpoint, *names: str) -> tuple[File, ...]:
    """Those of the named files that lie in the checkpoint's folder."""
    folders = [files.split(file.path)[0] for file in checkpoint.source.files[:1]]
    found = (files.look_up(files.join(folder, name)) for folder in folders for name in names)
    return tuple(filter(None, found))


def read_config(file: File) -> dict[str, Any]:
    return documents.read_object(Member.whole(file))


def computed(name: str, tensor: Tensor, parts: Iterable[Variable]) -> Variable:
    """A weight that stands for `parts`, and takes up their bytes."""
    unique = dict.fromkeys(parts)
    made_of = tuple(stored for part in unique for stored in part.made_of or (part.name,))
    return Variable(name, name, tensor, stored_bytes=sum(v.nbytes for v in unique), made_of=made_of)


def substituted(
    variables: Iterable[Variable], groups: Iterable[tuple[Variable, Sequence[Variable]]]
) -> list[Variable]:
    """`variables`, with each group's new variable in the place of the first of its parts."""
    made_from = {part: made for made, parts in groups for part in parts}
    return list(dict.fromkeys(made_from.get(variable, variable) for variable in variables))
