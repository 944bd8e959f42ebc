"""Cuts whole tensors out of the flat partitions that the ranks hold."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Sequence
from functools import partial

from tb_ckpt_plugin.model import pieces
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.deferred import Deferred
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.tensor import Tensor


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
        return pieces.join_flat(runs, shape, self._dtype, where)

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
    return pieces.join_flat(runs, shape, dtype, where)
