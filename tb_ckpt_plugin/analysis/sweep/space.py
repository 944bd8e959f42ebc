"""Places checkpoints among one another, and sets aside those that have no place."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.sweep import alignment
from tb_ckpt_plugin.analysis.sweep.alignment import Aligned
from tb_ckpt_plugin.analysis.sweep.distances import distances
from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.scan.scanning import Scanner

#: Two models have one architecture if this share of the larger one pairs. A new head is less.
_SAME_ARCHITECTURE = 0.8


class Space(Record, frozen=True):
    """`placed` and the keys of `set_aside` are positions among the checkpoints. `between` and
    `norms` follow `placed`, and cover the `shared` values that all of those have."""

    placed: list[int]
    between: list[list[float]]
    norms: list[float]
    set_aside: dict[int, str]
    shared: int = 0
    #: The number of values in the largest of the placed models.
    largest: int = 0
    is_inferred: bool = False


def between_all(checkpoints: Sequence[Checkpoint], scanner: Scanner) -> Array:
    """The distances with nothing set aside: a checkpoint that cannot be read is an error."""
    if not checkpoints:
        return np.zeros((0, 0))
    weights = alignment.shared([alignment.align(checkpoints[0], each) for each in checkpoints])
    if not weights:
        raise BadRequest("no weight is in all of these checkpoints with one shape")
    found = distances(weights, scanner)
    for model, error in found.errors.items():
        raise checkpoints[model].interpret(error)
    return found.between


def _key(checkpoints: Sequence[Checkpoint]) -> str:
    return "space " + " ".join(checkpoint.version for checkpoint in checkpoints)


def bytes_to_place(checkpoints: Sequence[Checkpoint], scanner: Scanner) -> int:
    """At most, as only the weights are read."""
    return 0 if scanner.recall(_key(checkpoints), Space) else sum(c.nbytes for c in checkpoints)


def place(checkpoints: Sequence[Checkpoint], scanner: Scanner) -> Space:
    key = _key(checkpoints)
    if known := scanner.recall(key, Space):
        return known
    models, set_aside, is_readable = _aligned(checkpoints, scanner.within(0, 0.1))
    weights = alignment.shared(list(models.values())) if models else []
    if not weights:
        return Space([], [], [], dict.fromkeys(models, "no weight is in all runs") | set_aside)
    found = distances(weights, scanner.within(0.1, 1))
    positions, sound = list(models), np.flatnonzero(~np.isnan(found.norms))
    for model, position in enumerate(positions):
        if error := found.errors.get(model):
            set_aside[position] = str(checkpoints[position].interpret(error))
        elif math.isnan(found.norms[model]):
            set_aside[position] = "it holds NaN or Inf"
    placed = [positions[model] for model in sound]
    space = Space(
        placed,
        found.between[np.ix_(sound, sound)].tolist(),
        found.norms[sound].tolist(),
        set_aside,
        sum(tensors[0].size for tensors in weights),
        max((models[position].size for position in placed), default=0),
        any(models[position].is_inferred for position in placed),
    )
    if is_readable and not found.errors:  # Errors are not cached, as they may clear.
        scanner.remember(key, space)
    return space


def _aligned(
    checkpoints: Sequence[Checkpoint], scanner: Scanner
) -> tuple[dict[int, Aligned], dict[int, str], bool]:
    """The models of one architecture, why the others are left out, and whether all would open."""
    opened, set_aside = {}, {}
    for position, _ in scanner.within(0, 0.5).each(range(len(checkpoints))):
        try:
            checkpoint = checkpoints[position].unread()
            alignment.sizes(checkpoint)
            opened[position] = checkpoint
        except CheckpointError as error:
            set_aside[position] = str(error)
    is_readable, models = not set_aside, {}
    if opened:
        reference = alignment.most_typical(list(opened.values()))
        size = sum(alignment.sizes(reference))
        for position, _ in scanner.within(0.5, 1).each(list(opened)):
            model = alignment.align(reference, opened[position])
            share = model.paired / max(model.size, size, 1)
            if share >= _SAME_ARCHITECTURE:
                models[position] = model
            elif model.size:
                pairing = f"{words.percent(share)} of the weights pair up"
                set_aside[position] = f"it has another architecture ({pairing})"
            else:
                set_aside[position] = "it has no weights"
    return models, set_aside, is_readable
