"""How much memory an open checkpoint holds."""

import gc
import sys
from collections.abc import Iterable, Sequence
from types import FunctionType, ModuleType

from tb_ckpt_plugin.model.variable import Variable

_SAMPLED = 32
#: Its entries in the lists and the index by name, and the identity that a scan gives its tensor.
_BYTES_BESIDE_VARIABLE = 200
#: These lead to the whole program.
_NOT_FOLLOWED = (type, ModuleType, FunctionType)


def footprint(variables: Sequence[Variable]) -> int:
    """From two samples. The first also meets what all share, so the second shows what each adds."""
    step = len(variables) // _SAMPLED | 1
    first, second = variables[::step], variables[step // 2 :: step]
    seen: set[int] = set()
    total = _new_bytes(first, seen)
    if step > 1:
        total += _new_bytes(second, seen) * (len(variables) - len(first)) // len(second)
    return total + _BYTES_BESIDE_VARIABLE * len(variables)


def _new_bytes(roots: Iterable[object], seen: set[int]) -> int:
    total, waiting = 0, list(roots)
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, _NOT_FOLLOWED):
            seen.add(id(item))
            total += sys.getsizeof(item)
            waiting += gc.get_referents(item)
    return total
