"""A tensor that is stored in pieces: shards, partitions or chunks."""

from __future__ import annotations

import bisect
import copy
import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.model import boxes, views
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import Computed, Tensor, Unreadable, new_array
from tb_ckpt_plugin.storage.files import File


class Piece(NamedTuple):
    """The part of a larger tensor that starts at the index `origin`."""

    origin: Shape
    tensor: Tensor

    @property
    def box(self) -> Box:
        spans = zip(self.origin, self.tensor.shape, strict=True)
        return tuple(range(start, start + length) for start, length in spans)


def join(
    shape: Shape,
    dtype: DType,
    pieces: Iterable[Piece],
    where: str,
    absent: CheckpointError | None = None,
) -> Tensor:
    """The tensor that `pieces` make up. Raises `Damaged` unless they cover `shape` exactly once.

    An `Unreadable` piece becomes the tensor's `problem`, but boxes that avoid it can still be read.
    With `absent`, gaps are allowed too, and a read that touches one raises that error.
    """
    fault = Damaged(f"{where}: its parts do not make up the shape {boxes.describe(shape)}")
    filled = []
    for piece in pieces:
        origin, part = piece
        if not len(origin) == len(part.shape) == len(shape) or part.dtype != dtype:
            raise fault
        spans = zip(origin, part.shape, shape, strict=True)
        if any(start < 0 or n < 0 or start + n > length for start, n, length in spans):
            raise fault
        if part.size:
            filled.append(piece)
    has_gaps = sum(piece.tensor.size for piece in filled) != math.prod(shape)
    if has_gaps and not (absent and shape):
        raise copy.copy(absent or fault)
    if len(filled) == 1 and not has_gaps:
        return filled[0].tensor
    # Pieces that lie inside the shape and add up to its size tile it unless two of them overlap.
    tiled = _Gapped(shape, dtype, filled, absent) if has_gaps else Tiled(shape, dtype, filled)
    if tiled.has_overlap():
        raise fault
    return tiled


def join_flat(
    runs: Iterable[tuple[Tensor, int, int]], shape: Shape, dtype: DType, where: str
) -> Tensor:
    """Each run is a flat tensor, a start in it and a count. In turn they fill `shape` by rows."""

    def cut() -> Iterator[Piece]:
        done = 0
        for flat, start, count in runs:
            # A run that ends in the middle of a row takes several boxes.
            for box in views.runs(shape, done, done + count):
                origin = tuple(axis.start for axis in box)
                yield Piece(origin, _flat_part(flat, start, boxes.shape_of(box)))
                start += boxes.size_of(box)
            done += count

    return join(shape, dtype, cut(), where)


def _flat_part(flat: Tensor, start: int, shape: Shape) -> Tensor:
    if problem := flat.problem:
        return Unreadable(shape, flat.dtype, problem)
    if isinstance(flat, RawTensor) and flat.strides is None:
        offset = flat.offset + start * flat.dtype.itemsize
        return dataclasses.replace(flat, shape=shape, offset=offset)
    return views.Reshaped(views.Selected(flat, (range(start, start + math.prod(shape)),)), shape)


class Tiled(Computed):
    """Made by `join`, which validates the pieces."""

    def __init__(self, shape: Shape, dtype: DType, pieces: Sequence[Piece]) -> None:
        origins = [piece.origin for piece in pieces]
        super().__init__(shape, dtype, [piece.tensor for piece in pieces], origins)
        self.pieces = pieces
        self._index = _Index(pieces, 0)

    def has_overlap(self) -> bool:
        if self._index.is_disjoint:
            return False
        return any(len(self.input_boxes(piece.box)) > 1 for piece in self.pieces)

    def overlaps(self, box: Box) -> Iterator[tuple[Tensor, tuple[slice, ...], Box]]:
        for origin, tensor in self._index.near(box) if all(box) else ():
            if overlap := boxes.overlap(box, origin, tensor.shape):
                yield tensor, *overlap

    def read(self, box: Box) -> Array:
        out = new_array(boxes.shape_of(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        for tensor, positions, inside in self.overlaps(box):
            tensor.read_into(inside, boxes.part(out, positions))

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(tensor, inside) for tensor, _, inside in self.overlaps(box)]

    def contiguous_range(self, box: Box) -> tuple[File, int] | None:
        for tensor, _, inside in self.overlaps(box):
            is_all = boxes.shape_of(inside) == boxes.shape_of(box)
            return tensor.contiguous_range(inside) if is_all else None
        return None

    def fast_axes(self) -> Shape:
        return self.inputs[0].fast_axes() if self.inputs else super().fast_axes()

    def block_shape(self) -> Shape:
        return self.inputs[0].block_shape() if self.inputs else super().block_shape()


class _Gapped(Tiled):
    """Pieces that leave gaps. A read that touches a gap raises `absent`."""

    def __init__(
        self, shape: Shape, dtype: DType, pieces: Sequence[Piece], absent: CheckpointError | None
    ) -> None:
        super().__init__(shape, dtype, pieces)
        self._problem = absent

    def read_into(self, box: Box, out: Array) -> None:
        if sum(boxes.size_of(inside) for _, inside in self.input_boxes(box)) < out.size:
            self.require_readable()
        super().read_into(box, out)


class _Index:
    """Pieces grouped by their interval on one axis, with each group indexed on the next axis."""

    def __init__(self, pieces: Iterable[Piece], axis: int) -> None:
        groups = defaultdict(list)
        for piece in pieces:
            start = piece.origin[axis]
            groups[start, start + piece.tensor.shape[axis]].append(piece)
        intervals = sorted(groups)
        self._axis = axis
        self._starts = [start for start, _ in intervals]
        #: The furthest end among the intervals up to each one.
        self._ends = list(itertools.accumulate((end for _, end in intervals), max))
        self._groups = [
            _Index(group, axis + 1) if group[1:] and group[0].origin[axis + 1 :] else group
            for group in map(groups.__getitem__, intervals)
        ]
        #: True proves that no two pieces overlap. False leaves it open.
        self.is_disjoint: bool = all(map(int.__le__, self._ends, self._starts[1:])) and all(
            group.is_disjoint if isinstance(group, _Index) else len(group) == 1
            for group in self._groups
        )

    def near(self, box: Box) -> Iterator[Piece]:
        """The pieces that `box` may touch."""
        wanted = box[self._axis]
        first, stop = bisect.bisect(self._ends, wanted[0]), bisect.bisect(self._starts, wanted[-1])
        for group in self._groups[first:stop]:
            yield from group.near(box) if isinstance(group, _Index) else group
