"""How many parameters a checkpoint's model has, which can be fewer than the values it stores."""

from collections.abc import Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived import quantized, reparametrized
from tb_ckpt_plugin.derived.copies import copies
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import Variable


class Parameters(Record, frozen=True):
    """`count` is null for packed weights, which count once they are dequantised. `note` says what
    is left out of it, besides tied weights."""

    count: int | None
    note: str | None


def count(variables: Sequence[Variable]) -> Parameters:
    if quantized.is_quantized(variables):
        return Parameters(None, "the weights are quantised")
    repeats = [copy for copy in copies(variables) if not copy.is_in_slots]
    masks = [group.companion for group in reparametrized.groups(variables) if group.is_pruned]
    left_out = {*masks, *(member for copy in repeats for member in copy.originals)}
    total = sum(
        v.size for v in variables if v.role == "weight" and not v.tied_to and v not in left_out
    )
    omitted = [f"the copy in {copy.name}" for copy in repeats]
    omitted += [words.count(len(masks), "pruning mask")] * bool(masks)
    return Parameters(total, f"without {words.listed(omitted)}" if omitted else None)
