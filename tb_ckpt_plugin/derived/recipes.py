"""A derivation as plain data, which a command's flags or a request can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec

from tb_ckpt_plugin.derived import adapters, quantized
from tb_ckpt_plugin.derived.adapter_config import is_adapter
from tb_ckpt_plugin.derived.reparametrized import Fold
from tb_ckpt_plugin.derived.scopes import Scope
from tb_ckpt_plugin.derived.source import Derivation, Outcome, derive
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint


@dataclass(frozen=True)
class _NoChange(Derivation):
    """Whole weights must not be charted beside an adapter's change, as if they were one."""

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        raise BadRequest(f"{checkpoint.name} is not an adapter, so it has no change to show")


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The steps apply in this order. A checkpoint that is no adapter is as good as merged."""

    merge: Literal["base", "change"] | None = None
    #: The run and name of a listed checkpoint.
    base: tuple[str, str] | None = None
    dequantize: bool = False
    #: Only the pruning masks and weight normalisation, which `dequantize` includes.
    fold: bool = False
    scope: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Recipe":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise BadRequest(f"'derive' is not valid ({error}): {text!r}") from None

    @property
    def text(self) -> str | None:
        """As a request names it. None if it does nothing."""
        return None if self == Recipe() else msgspec.json.encode(self).decode()

    def apply(
        self, checkpoint: Checkpoint, base_of: Callable[[Checkpoint], Checkpoint | None]
    ) -> Checkpoint:
        """`base_of` gives an adapter's base, dequantised, or None."""
        if self.merge and is_adapter(checkpoint):
            as_change = self.merge == "change"
            checkpoint = adapters.merged(checkpoint, base_of(checkpoint), as_change=as_change)
        elif self.merge == "change":
            checkpoint = derive(checkpoint, _NoChange())
        elif self.dequantize:
            checkpoint = quantized.dequantized(checkpoint)
        elif self.fold:
            checkpoint = derive(checkpoint, Fold())
        return checkpoint if self.scope is None else derive(checkpoint, Scope(self.scope))
