"""GPT-2's layers are [in, out] as Transformers' Conv1D, and [out, in] as Linear, under one name."""

from collections.abc import Iterable

from tb_ckpt_plugin.model.variable import Variable

#: These have more outputs than inputs, so their shapes tell the two layouts apart.
_WIDENING = ("c_attn", "c_fc")
MODULES = (*_WIDENING, "c_proj", "q_attn")


def is_used(variables: Iterable[Variable]) -> bool | None:
    """Whether a model's `MODULES` are [in, out]. None if it has none that can tell."""
    shapes = [
        v.shape
        for v in variables
        if len(v.shape) == 2 and "".join(v.parsed_name.parts[-2:-1]) in _WIDENING
    ]
    return 2 * sum(rows <= columns for rows, columns in shapes) >= len(shapes) if shapes else None
