"""Lazy views of a tensor: a selection, another order of axes, another shape."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Computed, Tensor

#: A reshaped read may fetch this many elements that it does not need, and hold this many at once.
_SPARE_ELEMENTS = 2048
_HELD_ELEMENTS = 4 << 20


class View(Computed):
    """The values of one tensor, rearranged."""

    def __init__(self, base: Tensor, shape: Shape, parameters: object) -> None:
        super().__init__(shape, base.dtype, (base,), parameters)
        self.base = base


class Selected(View):
    """One range for each axis, which may descend. The rank stays."""

    def __init__(self, base: Tensor, ranges: tuple[range, ...]) -> None:
        super().__init__(base, boxes.shape_of(ranges), ranges)
        self._ranges = ranges

    def read(self, box: Box) -> Array:
        stored, flips = self._in_base(box)
        return boxes.part(self.base.read(stored), flips)

    def read_into(self, box: Box, out: Array) -> None:
        stored, flips = self._in_base(box)
        self.base.read_into(stored, boxes.part(out, flips))

    def _in_base(self, box: Box) -> tuple[Box, list[slice]]:
        wanted = [axis[part] for axis, part in zip(self._ranges, boxes.as_slices(box), strict=True)]
        flips = [slice(None, None, 1 if axis.step > 0 else -1) for axis in wanted]
        return tuple(axis[flip] for axis, flip in zip(wanted, flips, strict=True)), flips

    def fast_axes(self) -> Shape:
        return self.base.fast_axes()

    def block_shape(self) -> Shape:
        steps = zip(self.base.block_shape(), self._ranges, strict=True)
        return tuple(max(1, min(len(axis), n // abs(axis.step))) for n, axis in steps)

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(self.base, self._in_base(box)[0])]


class Permuted(View):
    """As `numpy.transpose`."""

    def __init__(self, base: Tensor, axes: Shape) -> None:
        super().__init__(base, tuple(base.shape[axis] for axis in axes), axes)
        self._axes = axes
        self._inverse = tuple(map(axes.index, range(len(axes))))

    def read(self, box: Box) -> Array:
        return self.base.read(self._in_base(box)).transpose(self._axes)

    def read_into(self, box: Box, out: Array) -> None:
        self.base.read_into(self._in_base(box), out.transpose(self._inverse))

    def _in_base(self, box: Box) -> Box:
        return tuple(box[axis] for axis in self._inverse)

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(self.base, self._in_base(box))]

    def block_shape(self) -> Shape:
        return tuple(map(self.base.block_shape().__getitem__, self._axes))

    def fast_axes(self) -> Shape:
        return tuple(map(self._axes.index, self.base.fast_axes()))


class Squeezed(View):
    """Without some axes of length 1."""

    def __init__(self, base: Tensor, axes: Collection[int]) -> None:
        self._kept = [axis for axis in range(len(base.shape)) if axis not in axes]
        super().__init__(base, tuple(base.shape[axis] for axis in self._kept), self._kept)

    def read(self, box: Box) -> Array:
        return self.base.read(self._in_base(box)).reshape(boxes.shape_of(box))

    def _in_base(self, box: Box) -> Box:
        given = dict(zip(self._kept, box, strict=True))
        return tuple(given.get(axis, range(1)) for axis in range(len(self.base.shape)))

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        return [(self.base, self._in_base(box))]

    def block_shape(self) -> Shape:
        return tuple(map(self.base.block_shape().__getitem__, self._kept))

    def fast_axes(self) -> Shape:
        return tuple(self._kept.index(axis) for axis in self.base.fast_axes() if axis in self._kept)


class Reshaped(View):
    """As `numpy.reshape`, over any layout on disk."""

    def __init__(self, base: Tensor, shape: Shape) -> None:
        super().__init__(base, shape, shape)

    def read(self, box: Box) -> Array:
        out = np.empty(boxes.shape_of(box), self.dtype)
        if out.size:
            self._fill(box, out)
        return out

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        if not all(box):
            return []
        first, last = boxes.flat_ends(box, self.shape)
        return [(self.base, part) for part in runs(self.base.shape, first, last + 1)]

    def _fill(self, box: Box, out: Array) -> None:
        strides = boxes.row_major_strides(self.shape)
        first, last = boxes.flat_ends(box, self.shape)
        span = last - first + 1
        long_axes = [axis for axis, indices in enumerate(box) if len(indices) > 1]
        run_count = out.size // len(box[-1]) if box and box[-1].step == 1 else out.size
        if span <= min(_HELD_ELEMENTS, out.size + run_count * _SPARE_ELEMENTS):
            parts = runs(self.base.shape, first, last + 1)
            flat = np.concatenate([self.base.read(part).reshape(-1) for part in parts])
            steps = [a.step * s * out.itemsize for a, s in zip(box, strides, strict=True)]
            out[...] = np.lib.stride_tricks.as_strided(flat, out.shape, steps)
            return
        axis = long_axes[0]
        middle = len(box[axis]) // 2
        for half in (slice(middle), slice(middle, None)):
            part = (*box[:axis], box[axis][half], *box[axis + 1 :])
            self._fill(part, out[(slice(None),) * axis + (half,)])


def runs(shape: Shape, start: int, stop: int) -> Iterator[Box]:
    """The few boxes that hold row-major positions `start` to `stop`, in order."""
    if not shape:
        yield ()
        return
    row = boxes.row_major_strides(shape)[0]
    while start < stop:
        index, offset = divmod(start, row)
        rows = (stop - start) // row
        if rows and not offset:
            yield (range(index, index + rows), *boxes.whole(shape[1:]))
            start += rows * row
        else:
            end = min(row, offset + stop - start)
            for inner in runs(shape[1:], offset, end):
                yield (range(index, index + 1), *inner)
            start += end - offset
