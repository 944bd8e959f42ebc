"""Some rows of a matrix as points in a plane."""

import math
from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record

_SAMPLE_ROWS = 400
_SAMPLE_ELEMENTS = 2 << 20


class RowPoint(Record, frozen=True):
    """A row's two coordinates on each side."""

    row: int
    a: list[float]
    b: list[float] | None = None


class Projection(Record, frozen=True):
    points: list[RowPoint]
    #: The share of the variance that each of the two components explains.
    explained: list[float]


def projection(tensors: Sequence[Tensor], top: list[int]) -> Projection:
    """One PCA of both sides' sampled rows together, so that a row's two points can be compared."""
    count, width = tensors[0].shape[0], math.prod(tensors[0].shape[1:])
    room = max(2, min(_SAMPLE_ROWS, _SAMPLE_ELEMENTS // width))
    top, spread = top[: room // 2], range(0, count, -(-count // (room - room // 8)))
    extra = [row for row in top if row not in spread]
    rows = [*spread, *extra]
    rest = boxes.whole(tensors[0].shape[1:])
    parts = [
        real_values(tensor.read((chosen, *rest))).reshape(-1, width).astype(np.float64)
        for tensor in tensors
        for chosen in (spread, *(range(row, row + 1) for row in extra))
    ]
    data = np.nan_to_num(np.concatenate(parts), copy=False, posinf=0, neginf=0)
    scale = float(np.abs(data).max()) or 1.0  # Squares of the values themselves may overflow.
    data /= scale
    data -= data.mean(axis=0)
    # The Gram matrix is small however long the rows are.
    points, explained = principal_components(data @ data.T)
    points *= np.where(points.max(axis=0) < -points.min(axis=0), -1, 1)  # Signs are arbitrary.
    with np.errstate(over="ignore"):
        sides = np.nan_to_num(points * scale).reshape(len(tensors), len(rows), 2).tolist()
    return Projection(
        [RowPoint(row, *(side[i] for side in sides)) for i, row in enumerate(rows)], explained
    )


def principal_components(gram: Array) -> tuple[Array, list[float]]:
    """The first two of each point, from their centred Gram matrix, and each one's share of the
    variance. A single point has only one, so the other is padded with zeros."""
    variances, vectors = np.linalg.eigh(gram)
    variances = np.pad(variances[::-1].clip(0), (0, 1))
    vectors = np.pad(vectors[:, ::-1], ((0, 0), (0, 1)))[:, :2]
    return vectors * np.sqrt(variances[:2]), (variances[:2] / (variances.sum() or 1)).tolist()
