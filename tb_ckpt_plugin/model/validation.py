"""Checks on what a file claims, before any of it is believed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import ranges


def checked_shape(lengths: Iterable[object], where: str) -> Shape:
    """`lengths` as a shape. `where` names the file and the variable."""
    shape = tuple(lengths)
    limits.require(len(shape), limits.RANK, f"{where}: the number of axes")
    valid = tuple(n for n in shape if type(n) is int and n >= 0)
    if len(valid) != len(shape):
        raise Damaged(f"{where} has an impossible shape")
    limits.require(math.prod(n or 1 for n in valid), limits.ELEMENTS, f"{where}: the size")
    return valid


def shortfall(pieces: Iterable[Piece], itemsize: int) -> CheckpointError | None:
    """The `problem` of a variable whose pieces reach outside their files."""
    try:
        for piece in pieces:
            if piece.decoder is None:
                ranges.require_within(piece.file, piece.offset, piece.extent(itemsize))
    except CheckpointError as error:
        return error.with_traceback(None)
    return None


def require_tiling(pieces: Sequence[Piece], shape: Shape, where: str) -> None:
    """Raise unless the pieces cover `shape` exactly once."""
    fault = Damaged(f"{where}: its parts do not make up the shape {boxes.describe(shape)}")
    for piece in pieces:
        if not len(piece.origin) == len(piece.shape) == len(shape):
            raise fault
        spans = zip(piece.origin, piece.shape, shape, strict=True)
        if any(start < 0 or n < 0 or start + n > length for start, n, length in spans):
            raise fault
    if sum(math.prod(piece.shape) for piece in pieces) != math.prod(shape):
        raise fault
    filled = [piece for piece in pieces if 0 not in piece.shape]
    if len(filled) < 2:
        return
    # Inside the shape and of the right total size, they tile it unless two of them overlap.
    starts = np.array([piece.origin for piece in filled])
    ends = starts + np.array([piece.shape for piece in filled])
    axis = max(range(len(shape)), key=lambda a: len(np.unique(starts[:, a])))
    order = np.argsort(starts[:, axis])
    starts, ends = starts[order], ends[order]
    for i, reach in enumerate(np.searchsorted(starts[:, axis], ends[:, axis])):
        near = slice(i + 1, reach)
        if reach > i + 1 and ((starts[near] < ends[i]) & (ends[near] > starts[i])).all(1).any():
            raise fault


def make_names_unique(variables: Sequence[Variable]) -> None:
    """The last resort for repeated names: number them, in the given order, as name#1of2.

    With the count in the name, a model that gained one does not pair its others by position.
    """
    counts = Counter(variable.name for variable in variables)
    numbers: Counter[str] = Counter()
    for variable in variables:
        name = variable.name
        if counts[name] > 1:
            while variable.name in counts:
                numbers[name] += 1
                variable.name = f"{name}#{numbers[name]}of{counts[name]}"
