"""A derivation as plain data, which a command's flags or a request can name."""

from collections.abc import Callable
from typing import Literal

import msgspec

from tb_ckpt_plugin.derived import adapters, quantized
from tb_ckpt_plugin.derived.adapter_config import is_adapter
from tb_ckpt_plugin.derived.reparametrized import Fold
from tb_ckpt_plugin.derived.scopes import Scope
from tb_ckpt_plugin.derived.source import derive
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The steps apply in this order. `merge` leaves a checkpoint that is no adapter as it is."""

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
        elif self.dequantize:
            checkpoint = quantized.dequantized(checkpoint)
        elif self.fold:
            checkpoint = derive(checkpoint, Fold())
        return checkpoint if self.scope is None else derive(checkpoint, Scope(self.scope))
