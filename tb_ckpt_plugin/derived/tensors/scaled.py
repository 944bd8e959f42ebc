"""Quantised values, with a scale and perhaps an offset for each block."""

import numpy as np

from tb_ckpt_plugin.derived.tensors.tiled import FLOAT32, Tiled
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor

#: A NumPy function of two arguments, by name, and its second: a number, or one for each block.
Step = tuple[str, Tensor | float]


class Scaled(Tiled):
    """`codes` after each of `steps` in turn. Blocks at the far edges may be partial.

    `groups` gives each index of the last axis its block, where those are not consecutive.
    """

    def __init__(
        self, codes: Tensor, block: Shape, *steps: Step, groups: Tensor | None = None
    ) -> None:
        self._block, self._steps, self._groups = block, steps, groups
        self._grids = [operand for _, operand in steps if isinstance(operand, Tensor)]
        described = [(name, None if isinstance(by, Tensor) else by) for name, by in steps]
        inputs = (codes, *self._grids, *filter(None, [groups]))
        super().__init__(codes.shape, FLOAT32, inputs, (block, described))

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        if not all(box):
            return []
        cells = self._cells(box)
        needed = [(self.inputs[0], box), *((grid, cells) for grid in self._grids)]
        return [*needed, (self._groups, box[-1:])] if self._groups else needed

    def _cells(self, box: Box) -> Box:
        """The part of the grids that `box` needs. Any group may be among its `groups`."""
        cells = tuple(
            range(axis[0] // n, axis[-1] // n + 1, 1 if axis.step % n else axis.step // n)
            for axis, n in zip(box, self._block, strict=True)
        )
        return (*cells[:-1], range(self._grids[0].shape[-1])) if self._groups else cells

    def fill(self, box: Box, out: Array) -> None:
        codes = self.inputs[0]
        # Narrow codes are widened by the first step that needs it, which saves a pass.
        values = out if codes.dtype == FLOAT32 else np.empty(out.shape, codes.dtype)
        codes.read_into(box, values)
        cells, located = self._locate(box)
        # Where an axis is cut into equal runs, splitting it lets NumPy broadcast over each run.
        split: list[int] = []
        picks: list[Array | None] = []
        for positions in located:
            count = int(positions[-1]) + 1
            run = len(positions) // count
            is_even = np.array_equal(positions, np.arange(count).repeat(run))
            split += (count, run) if is_even else (len(positions), 1)
            picks.append(None if is_even else positions)
        values, result = values.reshape(split), out.reshape(split)
        for name, operand in self._steps:
            by: Array | float
            if isinstance(operand, Tensor):
                by = np.ascontiguousarray(operand.read(cells))
                for axis, pick in enumerate(picks):
                    by = by if pick is None else by.take(pick, axis)
                by = np.expand_dims(by, tuple(range(1, len(split), 2)))
            else:
                by = operand
            if name == "subtract" and _are_narrow(codes, operand):
                values -= by
            else:
                by = np.asarray(by, np.float32)
                values = getattr(np, name)(values, by, out=result, dtype=np.float32)

    def _locate(self, box: Box) -> tuple[Box, list[Array]]:
        """The cells to read and, for each axis, where among them the block of each index is."""
        cells = self._cells(box)
        positions = [
            (np.arange(axis.start, axis.stop, axis.step) // n - own.start) // own.step
            for axis, n, own in zip(box, self._block, cells, strict=True)
        ]
        if not self._groups:
            return cells, positions
        groups = self._groups.read(box[-1:]).astype(np.intp)
        used = range(groups.min(), groups.max() + 1)
        if used.start < 0 or used.stop > len(cells[-1]):
            path = next(self._groups.stored()).byte_range.file.path
            raise Damaged(f"{path}: g_idx names a group that has no scale")
        return (*cells[:-1], used), [*positions[:-1], groups - used.start]


def _are_narrow(*operands: Tensor | float) -> bool:
    """Whether they are int8 that were unpacked from fewer bits, so subtracting cannot overflow."""
    return all(isinstance(t, Tensor) and t.dtype == np.int8 and _is_unpacked(t) for t in operands)


def _is_unpacked(tensor: Tensor) -> bool:
    return all(stored.dtype.name in ("int32", "uint32") for stored in tensor.stored())
