"""Tells a mask or a bound, which holds Inf on purpose, from a variable that has overflowed."""

import math
import re
from collections.abc import Sequence

from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.model import names

#: Values that are infinite on purpose: masks, bounds and records.
_BOUND = re.compile(
    r"mask|(?<![a-z])(min|max|best|low|high|lower|upper|bound|limit|clip)s?(?![a-z])", re.I
)
_PARAMETER = re.compile(
    r"(?!min_|max_|best_)(.*_)?((weight|kernel|embeddings?)(_.*)?|scale|token|gamma|temperature)"
)
_BIAS = re.compile(r"(in_proj_|[qkv]_)?bias(_[ih]h_.*)?")


def is_parameter(info: VariableInfo) -> bool:
    """Whether it is marked or named as one. GPT-2's mask is a `bias` too, but no vector."""
    leaf = names.parse(info.name).leaf
    is_bias = _BIAS.fullmatch(leaf) and len(info.shape) == 1
    return bool(info.trainable or is_bias or _PARAMETER.fullmatch(leaf))


def is_meant(info: VariableInfo, infs: Sequence[int], *, is_rest_zero: bool, moves: bool) -> bool:
    """`infs` counts its Inf in each save, and `is_rest_zero` is about the first save."""
    if not infs[0] or is_parameter(info) or (info.role == "optimizer" and info.shape):
        return False
    # Only its own name counts, since a scope such as `mask_decoder` or `clip` holds a whole model.
    # That of an item in a list, as in `bounds.0`, is the list's.
    own = [part for part in names.parse(info.name).parts if not part.isdigit()][-1:]
    if any(map(_BOUND.search, own)) or infs[-1] < infs[0]:
        return True
    if not info.shape:  # In 16 bits it is far more likely to have overflowed.
        return info.dtype not in ("float16", "bfloat16")
    # A constant table, such as ALiBi's, mixes Inf with other values.
    is_constant = info.trainable is False or (not moves and (is_rest_zero or len(infs) > 1))
    return is_constant and infs[0] < math.prod(info.shape)
