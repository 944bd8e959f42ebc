"""The checkpoint that the public API hands out. The model's own class cannot know of this package.

The methods import their modules on first use, so that opening a checkpoint does not load them.
"""

from __future__ import annotations

import os

from tb_ckpt_plugin.model.checkpoint import Checkpoint


class DerivableCheckpoint(Checkpoint):
    """Each method gives a checkpoint like any other, which reads lazily."""

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> DerivableCheckpoint:
        """The same checkpoint, with whatever has been parsed of it."""
        made = cls.__new__(cls)
        vars(made).update(vars(checkpoint))
        return made

    @property
    def derivation(self) -> list[str]:
        """What was done to the stored values, in sentences. Empty if they are as stored."""
        from tb_ckpt_plugin.derived.source import notes

        return notes(self)

    def __repr__(self) -> str:
        own = super().__repr__()
        return f"{own[:-1]} derived>" if self.is_parsed and self.derivation else own

    def scope(self, name: str) -> DerivableCheckpoint:
        """The variables under `name`, without that prefix. "" is the model without its copies."""
        from tb_ckpt_plugin.derived.scopes import Scope
        from tb_ckpt_plugin.derived.source import derive

        return _opened(derive(self, Scope(name)))

    def dequantized(self) -> DerivableCheckpoint:
        """Quantised weights as float32, with pruning masks and weight normalisation applied."""
        from tb_ckpt_plugin.derived.quantized import dequantized

        return _opened(dequantized(self))

    def merged(
        self, base: Checkpoint | str | os.PathLike[str] | None = None
    ) -> DerivableCheckpoint:
        """This LoRA adapter merged into `base`: by default the model that its config names, if
        that is on this machine. Without a base, each adapted weight is the change alone."""
        from tb_ckpt_plugin.derived import adapters, bases, quantized

        if base is None:
            base = bases.on_this_machine(self)
        elif not isinstance(base, Checkpoint):
            base = bases.model_at(base)
        return _opened(adapters.merged(self, base and quantized.dequantized(base)))


def _opened(derived: Checkpoint) -> DerivableCheckpoint:
    """A refusal is raised by the call that asked for it."""
    derived.ask(lambda contents: None)
    return DerivableCheckpoint.of(derived)
