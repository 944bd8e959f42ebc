"""The training step and epoch, told from keys alone so that listing a run stays cheap."""

import re
from collections.abc import Callable, Iterable

from tb_ckpt_plugin.core import dtypes
from tb_ckpt_plugin.core.errors import Damaged, Unsupported
from tb_ckpt_plugin.core.variable import Variable

_SUFFIX = b"/.ATTRIBUTES/VARIABLE_VALUE"
#: Best first. `save_counter` is not among them: it counts saves.
_STEP_NAMES = (
    b"global_step",
    b"_global_step",
    b"step",
    b"train_step",
    b"training_step",
    b"steps",
    b"_step",
    b"_iterations",
    b"iterations",
    b"iteration",
    b"iter",
)
_EPOCH_NAMES = (b"epoch", b"_epoch", b"current_epoch", b"global_epoch")

Lookup = Callable[[bytes], Variable]


def stored_step(keys: Iterable[bytes], lookup: Lookup) -> int | None:
    return _counter(_STEP_NAMES, keys, lookup)


def stored_epoch(keys: Iterable[bytes], lookup: Lookup) -> int | None:
    return _counter(_EPOCH_NAMES, keys, lookup)


def _counter(wanted: tuple[bytes, ...], keys: Iterable[bytes], lookup: Lookup) -> int | None:
    endings = tuple(name + suffix for name in wanted for suffix in (b"", _SUFFIX))
    candidates = []
    for key in keys:
        if key.endswith(endings):
            path = re.split(b"/", key.removesuffix(_SUFFIX))
            if path[-1] in wanted:
                candidates.append((wanted.index(path[-1]), len(path), key))
    found = None
    for _, _, key in sorted(candidates)[:16]:
        variable = lookup(key)
        if variable.size != 1 or dtypes.kind(variable.dtype) not in ("int", "float"):
            continue
        try:
            value = dtypes.plain(variable.read_all()).item()
        except (Damaged, Unsupported):
            continue
        # A counter that nobody advanced holds 0 or -1, and another may know better.
        if value >= 0 and float(value).is_integer():
            found = int(value)
            if found:
                break
    return found
