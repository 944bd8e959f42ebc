"""Short ways to speak of many variables."""

import re
from collections.abc import Collection, Iterable, Iterator

from tb_ckpt_plugin.model.names import scope_and_leaf

_STATISTIC = re.compile(r"(moving|running)_(mean|var|variance)(:0)?|num_batches_tracked")


def is_statistic(name: str) -> bool:
    """A normalisation layer updates these by itself, with or without gradients."""
    return _STATISTIC.fullmatch(scope_and_leaf(name)[1]) is not None


def _enclosing(name: str) -> Iterator[str]:
    return (name[: match.start()] for match in re.finditer(r"(?<=.)[/.]", name))


def whole_scopes(chosen: Collection[str], everything: Iterable[str]) -> list[str]:
    """`chosen`, with the widest scope that holds nothing else standing for its members."""
    members = set(chosen)
    mixed = {scope for name in everything if name not in members for scope in _enclosing(name)}
    if len(chosen) == 1:
        return list(chosen)
    widest = (next((s for s in _enclosing(name) if s not in mixed), name) for name in chosen)
    return list(dict.fromkeys(widest))
