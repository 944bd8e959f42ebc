"""The distance between every two of many models, from one reading of each."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor
from tb_ckpt_plugin.scan import blocks
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.scanning import Scanner

#: A squared distance that is a smaller share than this of its terms has lost too many digits.
_TRUSTED = 1e-5
#: The results that wait to be summed hold at most this many numbers.
_WAITING = 1 << 22


class Distances(NamedTuple):
    """A model that holds NaN or Inf, or could not be read, has NaN for its norm and distances."""

    between: Array
    norms: Array
    #: By the model's position.
    errors: dict[int, CheckpointError]


class _Stack(Computed):
    """One weight of each model, along a new first axis. The models are read one after another, so
    that a block of hundreds has only one file open."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        is_complex = any(dtypes.kind(tensor.dtype) == "complex" for tensor in tensors)
        shape = (len(tensors), *tensors[0].shape)
        super().__init__(shape, np.dtype(complex if is_complex else float), tensors)

    def read(self, box: Box) -> Array:
        out = np.empty(boxes.shape_of(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        for place, (tensor, part) in enumerate(self.input_boxes(box)):
            out[place] = tensor.read(part)

    def input_boxes(self, box: Box) -> Iterable[tuple[Tensor, Box]]:
        return [(self.inputs[model], box[1:]) for model in box[0]]


class _SquaredDistances(Measure[Array]):
    """Its diagonal holds each model's squared norm."""

    takes_blocks = True

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = (_Stack(tensors),)

    def blocks(self, tensors: Sequence[Tensor], sizes: blocks.Sizes) -> Iterable[Box]:
        models = tensors[0].inputs
        share = sizes._replace(block_bytes=max(64, sizes.block_bytes // len(models)))
        return ((range(len(models)), *box) for box in blocks.blocks(models, share))

    def empty(self) -> Array:
        return np.zeros(self.tensors[0].shape[:1] * 2)

    def merge(self, first: Array, second: Array) -> Array:
        return np.asarray(first + second)

    def measure(self, box: Box, values: Sequence[Array]) -> Array:
        points = values[0].reshape(len(box[0]), -1).view(float)
        norms = np.einsum("ij,ij->i", points, points)
        if not np.isfinite(norms).all():
            # The -Inf of an attention mask is the same in every model, and is no distance.
            points = points[:, ~np.isneginf(points).all(axis=0)]
            norms = np.einsum("ij,ij->i", points, points)
        sound = np.flatnonzero(np.isfinite(norms))
        found = np.full((len(points), len(points)), math.nan)
        if len(sound):
            found[np.ix_(sound, sound)] = _squared(points, sound)
            found[sound, sound] = norms[sound]
        return found


def _squared(points: Array, chosen: Array) -> Array:
    """The squared distances among the chosen rows, from their Gram matrix about the first of them.

    Rows that are close together and far from the first cancel, so they are measured again about
    one of their own.
    """
    centred = points[chosen]
    centred -= points[chosen[0]]
    gram = centred @ centred.T
    del centred
    terms = np.add.outer(gram.diagonal(), gram.diagonal())
    found = terms - 2 * gram
    doubtful = found < _TRUSTED * terms
    np.fill_diagonal(doubtful, False)
    for row in range(1, len(chosen)):
        if doubtful[row].any():
            near = np.append(row, np.flatnonzero(doubtful[row]))
            found[np.ix_(near, near)] = _squared(points, chosen[near])
            doubtful[np.ix_(near, near)] = False
    return np.asarray(found)


def distances(weights: Sequence[Sequence[Tensor]], scanner: Scanner) -> Distances:
    """`weights` has, for each weight, its tensor in every model."""
    count = len(weights[0])
    total = np.zeros((count, count))
    errors: dict[int, CheckpointError] = {}
    length = max(1, _WAITING // count**2)
    for start, part in scanner.each(range(0, len(weights), length)):
        batch = weights[start : start + length]
        while batch:
            sound = [model for model in range(count) if model not in errors]
            measures = [_SquaredDistances([each[m] for m in sound]) for each in batch if sound]
            failed = []
            for tensors, found in zip(batch, part.run(measures), strict=False):
                if isinstance(found, CheckpointError):
                    errors |= _blame(tensors, sound, found, part)
                    failed.append(tensors)
                else:
                    total[np.ix_(sound, sound)] += found
            batch = failed
    unsound = [*errors, *np.flatnonzero(~np.isfinite(total.diagonal()))]
    between = np.sqrt(total)
    norms = between.diagonal().copy()
    np.fill_diagonal(between, 0)
    norms[unsound] = between[unsound] = between[:, unsound] = math.nan
    return Distances(between, norms, errors)


def _blame(
    tensors: Sequence[Tensor], models: Sequence[int], error: CheckpointError, scanner: Scanner
) -> dict[int, CheckpointError]:
    """Which of the models cannot be read, so that the others can be measured without them."""
    found = scanner.within(0, 0).run([Summarize(tensors[model]) for model in models])
    errors = {m: e for m, e in zip(models, found, strict=True) if isinstance(e, CheckpointError)}
    if not errors:
        raise error
    return errors
