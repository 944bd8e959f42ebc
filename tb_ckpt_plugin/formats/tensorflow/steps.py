"""The training step and epoch, found by key so that listing a run stays cheap."""

from collections.abc import Callable, Iterable

from tb_ckpt_plugin.formats.conventions.details import EPOCH_NAMES, STEP_NAMES, scalar_count
from tb_ckpt_plugin.model.variable import Variable

_SUFFIX = b"/.ATTRIBUTES/VARIABLE_VALUE"

Lookup = Callable[[bytes], Variable]


def stored_step(keys: Iterable[bytes], lookup: Lookup) -> int | None:
    return _counter(STEP_NAMES, keys, lookup)


def stored_epoch(keys: Iterable[bytes], lookup: Lookup) -> int | None:
    return _counter(EPOCH_NAMES, keys, lookup)


def _counter(names: tuple[str, ...], keys: Iterable[bytes], lookup: Lookup) -> int | None:
    wanted = [name.encode() for name in names]
    endings = tuple(name + suffix for name in wanted for suffix in (b"", _SUFFIX))
    candidates = []
    for key in keys:
        if key.endswith(endings):
            *scopes, leaf = key.removesuffix(_SUFFIX).split(b"/")
            if leaf.lstrip(b"_") in wanted:
                candidates.append((wanted.index(leaf.lstrip(b"_")), len(scopes), key))
    found = None
    for _, _, key in sorted(candidates)[:16]:
        # An unused counter holds 0 or -1, so the other counters are tried too.
        count = scalar_count(lookup(key))
        if count:
            return count
        found = found if count is None else count
    return found
