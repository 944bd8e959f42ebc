"""Short ways to speak of many variables."""

import re
from collections.abc import Collection, Iterable

from tb_ckpt_plugin.model.names import parse

_STATISTIC = re.compile(r"(moving|running)_(mean|var|variance)|num_batches_tracked")


def is_statistic(name: str) -> bool:
    """A normalisation layer updates these by itself, with or without gradients."""
    return _STATISTIC.fullmatch(parse(name).leaf) is not None


def whole_scopes(chosen: Collection[str], everything: Iterable[str]) -> list[str]:
    """`chosen`, with the widest scope that holds nothing else standing for its members."""
    members = set(chosen)
    mixed = {scope for name in everything if name not in members for scope in parse(name).enclosing}
    if len(chosen) == 1:
        return list(chosen)
    widest = (next((s for s in parse(name).enclosing if s not in mixed), name) for name in chosen)
    return list(dict.fromkeys(widest))
