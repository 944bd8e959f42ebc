"""Cuts whole tensors out of the flat partitions that the ranks hold."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tb_ckpt_plugin.model import boxes, pieces, views
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.deferred import Deferred
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable


def share(count: int, ranks: int) -> int:
    """How many of `count` values each rank takes, padding included."""
    return -(-count // ranks)


class Partitions:
    """One flat tensor for each rank. That of a rank whose file is lost is `Unreadable`.

    `version` identifies them all.
    """

    def __init__(self, by_rank: Sequence[Tensor], dtype: DType, version: object) -> None:
        self._by_rank, self._dtype, self._version = by_rank, dtype, version
        self._lost = [rank for rank, tensor in enumerate(by_rank) if tensor.problem]

    def consecutive(self, shape: Shape, start: int, length: int, where: str) -> Tensor:
        """The tensor at `start` when partitions of `length` are laid end to end: stages 1 and 2."""
        stop = start + math.prod(shape)
        ranks = range(start // length, share(stop, length)) if stop > start else range(0)
        cuts = [max(start, rank * length) for rank in ranks] + [stop]
        runs = [
            (self._by_rank[rank], first - rank * length, last - first)
            for rank, (first, last) in zip(ranks, itertools.pairwise(cuts), strict=True)
        ]
        return _joined(runs, where, shape, self._dtype)

    def spread(self, shape: Shape, start: int, where: str) -> Tensor:
        """The tensor of which every rank has an equal share at `start`: stage 3."""
        size = math.prod(shape)
        length = share(size, len(self._by_rank))
        ranks = share(size, length) if size else 0
        is_lost = bisect.bisect_left(self._lost, ranks) > 0
        problem = self._by_rank[self._lost[0]].problem if is_lost else None
        build = partial(_spread, self._by_rank, start, length, where)
        return Deferred(shape, self._dtype, build, (self._version, start), problem)


def _spread(
    by_rank: Sequence[Tensor], start: int, length: int, where: str, shape: Shape, dtype: DType
) -> Tensor:
    size = math.prod(shape)
    shares = zip(by_rank, range(0, size, length or 1), strict=False)
    runs = ((tensor, start, min(length, size - done)) for tensor, done in shares)
    return _joined(runs, where, shape, dtype)


def _joined(
    runs: Iterable[tuple[Tensor, int, int]], where: str, shape: Shape, dtype: DType
) -> Tensor:
    """Each run is a flat tensor, a start in it and a count. In turn they fill `shape` by rows."""

    def cut() -> Iterator[Piece]:
        done = 0
        for flat, start, count in runs:
            # A run that ends in the middle of a row takes several boxes.
            for box in views.runs(shape, done, done + count):
                origin = tuple(axis.start for axis in box)
                yield Piece(origin, _part(flat, start, boxes.shape_of(box)))
                start += boxes.size_of(box)
            done += count

    return pieces.join(shape, dtype, cut(), where)


def _part(flat: Tensor, start: int, shape: Shape) -> Tensor:
    if problem := flat.problem:
        return Unreadable(shape, flat.dtype, problem)
    if isinstance(flat, RawTensor) and flat.strides is None:
        offset = flat.offset + start * flat.dtype.itemsize
        return dataclasses.replace(flat, shape=shape, offset=offset)
    return views.Reshaped(views.Selected(flat, (range(start, start + math.prod(shape)),)), shape)
