"""Tells a mask or a bound, which holds Inf on purpose, from a variable that has overflowed."""

import math
import re
from collections.abc import Sequence

from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.model import names

#: Names of values that are infinite on purpose: masks, bounds and records.
_BOUND = re.compile(r"mask|(?<![a-z])(min|max|best|lower|upper|bound|limit|clip)s?(?![a-z])", re.I)
PARAMETER = re.compile(r"(.*_)?(weight|kernel|embeddings?)(_.*)?|bias")


def is_meant(info: VariableInfo, infs: Sequence[int], *, is_rest_zero: bool, moves: bool) -> bool:
    """`infs` counts its Inf in each save, and `is_rest_zero` is about the first save."""
    if not infs[0] or info.trainable:
        return False
    if _BOUND.search(info.name) or infs[-1] < infs[0]:
        return True
    if not info.shape:  # In 16 bits it is far more likely to have overflowed.
        return info.dtype not in ("float16", "bfloat16")
    has_finite = infs[0] < math.prod(info.shape)
    if has_finite and is_rest_zero:
        return not moves
    # A constant table, such as ALiBi's, mixes Inf with other values.
    is_constant = info.trainable is False or (not moves and len(infs) > 1)
    is_parameter = PARAMETER.fullmatch(names.parse(info.name).leaf) and len(info.shape) < 3
    return has_finite and is_constant and not is_parameter
