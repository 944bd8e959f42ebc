"""Finds the numbered save that a save without a step, such as a final model, is a copy of."""

import hashlib
from collections.abc import Sequence

import cachetools.func

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.scalars.saves import SaveCounters

_SAMPLE = 256
#: This many weights rule out most saves. The one that is left is compared in all of them.
_FIRST_LOOK = 4
_NEWEST = 100


def twins(save: SaveCounters, placed: Sequence[SaveCounters]) -> list[SaveCounters]:
    """Those of `placed` that have the same values in a sample of each of the save's weights."""
    found = list(placed[-_NEWEST:])
    for count in (_FIRST_LOOK, None):
        own = _digest(save, count) if found else None
        found = [other for other in found if own and _digest(other, count) == own]
    return found


@cachetools.func.lru_cache(4096)
def _digest(save: SaveCounters, count: int | None) -> bytes | None:
    digest = hashlib.sha256()
    try:
        weights = [v for v in save.checkpoint.unread() if v.role == "weight" and v.size]
        weights.sort(key=lambda weight: weight.name)
        for weight in weights[:: -max(len(weights) // (count or len(weights) or 1), 1)]:
            corner = (0,) * (len(weight.shape) - 1) + (slice(_SAMPLE),) * bool(weight.shape)
            digest.update(weight.name.encode(errors="replace") + weight[corner].tobytes())
    except CheckpointError:
        return None
    return digest.digest() if weights else None
