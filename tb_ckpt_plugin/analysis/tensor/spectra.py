"""The singular values of a matrix, read a few rows at a time.

The matrix is turned so that it is tall. What is kept of it is square in its shorter side or, past
the exact limits, a few columns of that length.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.errors import BadRequest, Unsupported
from tb_ckpt_plugin.model import boxes, dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scan import blocks
from tb_ckpt_plugin.scan.scanning import Scanner

#: How many values an estimate gives. It tracks a few more, which speeds up their convergence.
LEADING, _SPARE = 128, 16
_POWER_PASSES = 4
_ENERGY = 0.9
#: Multiplications and additions a second in float64, about what two cores do.
_FLOPS = 2e10
#: Of more matrices than this, a few are looked up in the cache and stand for their neighbours.
_LOOKED_UP = 500


class NonFinite(Unsupported):
    """NaN or Inf leaves a matrix without singular values."""


class Ranks(Record, frozen=True):
    """`stable_rank` is the sum of the squared singular values over the largest square, and
    `rank_90` the fewest of them that hold 90 % of that sum. If `estimated`, `largest` may be too
    low and the ranks too high, and `rank_90` is null if the leading values do not suffice."""

    rows: int
    columns: int
    largest: Num
    stable_rank: float
    rank_90: int | None
    estimated: bool


class Spectrum(Ranks, frozen=True):
    """`values` descend. If `estimated`, they are only the leading ones."""

    values: list[Num]


def _folded(shape: Shape) -> tuple[int, tuple[int, int]]:
    """How many axes make up the rows, and the matrix's shape. The longer of the first and last axes
    stays alone. For a convolution's kernel that is its filters' axis, in any framework's order."""
    cut = 1 if shape[0] >= shape[-1] else len(shape) - 1
    return cut, (math.prod(shape[:cut]), math.prod(shape[cut:]))


def _is_exact(tensor: Tensor) -> bool:
    is_narrow = min(_folded(tensor.shape)[1]) <= limits.EXACT_SPECTRUM_SIDE
    return is_narrow and tensor.size <= limits.EXACT_SPECTRUM_ELEMENTS


def _announce(tensors: Sequence[Tensor], scanner: Scanner, effort: int) -> None:
    """`effort` is how many times the work of a Gram matrix an exact answer takes."""
    nbytes = flops = 0
    for tensor in tensors:
        width, passes = min(_folded(tensor.shape)[1]), _POWER_PASSES + 1
        if _is_exact(tensor):
            passes, work = 1, effort * (tensor.size + 2 * width**2) * width
        else:
            work = passes * 4 * (LEADING + _SPARE) * tensor.size
        nbytes, flops = nbytes + passes * tensor.bytes_to_read(), flops + work
    for stored in itertools.islice((s for tensor in tensors for s in tensor.stored()), 1):
        scanner.budget.announce(nbytes, stored.byte_range.file.path, computing=flops / _FLOPS)


def announce_ranks(tensors: Sequence[Tensor], scanner: Scanner) -> None:
    """Tell the scanner's budget what `ranks` would take for these."""
    if scanner.budget.seconds < math.inf:
        step = math.ceil(len(tensors) / _LOOKED_UP) or 1
        unknown = [
            tensor
            for start in range(0, len(tensors), step)
            if not scanner.recall(_key(tensors[start]), Ranks)
            for tensor in tensors[start : start + step]
        ]
        _announce(unknown, scanner, 1)


def _key(tensor: Tensor) -> str:
    return f"ranks {tensor.identity()}"


def _holds_doubles(tensor: Tensor) -> bool:
    if tensor.inputs:
        return any(map(_holds_doubles, tensor.inputs))
    return dtypes.label(tensor.dtype) in ("float64", "complex128")


class _Matrix:
    def __init__(self, tensor: Tensor, scanner: Scanner) -> None:
        tensor.require_readable()
        if len(tensor.shape) < 2 or not tensor.size or not dtypes.is_numeric(tensor.dtype):
            raise BadRequest("a spectrum needs numbers with at least two axes and one element")
        self._tensor, axes = tensor, list(range(len(tensor.shape)))
        cut, self.shape = _folded(tensor.shape)
        sides = axes[:cut], axes[cut:]
        self._long, self._short = sides if self.shape[0] >= self.shape[1] else sides[::-1]
        self.width = min(self.shape)
        limits.require(self.width, limits.SPECTRUM_SIDE, "the matrix's shorter side")
        self.is_exact = _is_exact(tensor)
        self.dtype: DType = np.dtype(complex if dtypes.kind(tensor.dtype) == "complex" else float)
        #: The bands are divided by this. Only the squares of float64 values can overflow.
        self.scale = 1.0
        if _holds_doubles(tensor):
            summary = scanner.within(0, 0).one(Summarize(tensor))
            self.scale = max(abs(summary.min or 0), abs(summary.max or 0)) or 1.0

    def bands(self, scanner: Scanner, least_rows: int = 1) -> Iterator[Array]:
        """Every row of the tall matrix once, in no particular order."""
        shape = self._tensor.shape
        elements = max(scanner.sizes.block_bytes // 8, least_rows * self.width)
        least = tuple(n if axis in self._short else 1 for axis, n in enumerate(shape))
        band = blocks.grow(least, shape, [tuple(self._long[::-1])], elements)
        for box, _ in scanner.each(list(blocks.tiles(boxes.whole(shape), band))):
            values = self._tensor.read(box).astype(self.dtype, copy=False)
            if not np.isfinite(values).all():
                raise NonFinite("the matrix holds NaN or Inf, so it has no singular values")
            if self.scale != 1:
                values = values / self.scale
            yield values.transpose(self._long + self._short).reshape(-1, self.width)


def spectrum(tensor: Tensor, scanner: Scanner) -> Spectrum:
    matrix = _Matrix(tensor, scanner)
    _announce([tensor], scanner, 4)
    if matrix.is_exact:
        values = _singular_values(matrix.bands(scanner, matrix.width))
        energy = float(values @ values)
    else:
        values, energy = _leading(matrix, scanner)
    with np.errstate(over="ignore"):
        scaled = (values * matrix.scale).tolist()
    return Spectrum(*_figures(matrix, values, energy), scaled)


def ranks(tensor: Tensor, scanner: Scanner) -> Ranks:
    """The figures of `spectrum`, several times faster. They rest on the large values alone, so the
    Gram matrix will do, though it loses the small ones."""
    key = _key(tensor)
    if known := scanner.recall(key, Ranks):
        tensor.require_current()
        return known
    matrix = _Matrix(tensor, scanner)
    if matrix.is_exact:
        gram = np.zeros((matrix.width, matrix.width), matrix.dtype)
        for band in matrix.bands(scanner):
            gram += band.conj().T @ band
        squares = np.linalg.eigvalsh(gram)[::-1].clip(0)
        values, energy = np.sqrt(squares), float(squares.sum())
    else:
        values, energy = _leading(matrix, scanner)
    found = Ranks(*_figures(matrix, values, energy))
    scanner.remember(key, found)
    return found


def ranks_of_zeros(tensor: Tensor) -> Ranks:
    """For a change that is known to be none, without reading it."""
    return Ranks(*_folded(tensor.shape)[1], 0.0, 0.0, 0, False)


def _singular_values(bands: Iterator[Array]) -> Array:
    """The triangle of a QR decomposition has the singular values of all the rows so far."""
    kept = next(bands)
    for band in bands:
        kept = np.asarray(np.linalg.qr(np.concatenate([kept, band]), mode="r"))
    return np.asarray(np.linalg.svd(kept, compute_uv=False))


def _leading(matrix: _Matrix, scanner: Scanner) -> tuple[Array, float]:
    """The leading values by subspace iteration from a fixed start, and the sum of all squares."""
    shape = matrix.width, min(matrix.width, LEADING + _SPARE)
    basis: Array = np.random.default_rng(0).standard_normal(shape)
    last = _POWER_PASSES / (_POWER_PASSES + 1)
    for _, part in scanner.within(0, last).each(range(_POWER_PASSES)):
        image, energy = np.zeros(shape, matrix.dtype), 0.0
        for band in matrix.bands(part):
            image += band.conj().T @ (band @ basis)
            energy += float(np.linalg.norm(band)) ** 2
        basis = np.linalg.qr(image)[0]
    values = _singular_values(band @ basis for band in matrix.bands(scanner.within(last, 1)))
    return values[:LEADING], energy


def _figures(
    matrix: _Matrix, values: Array, energy: float
) -> tuple[int, int, float, float, int | None, bool]:
    largest = float(values[0])
    if not largest:
        return *matrix.shape, 0.0, 0.0, 0, not matrix.is_exact
    # Rounding must not decide a tie, such as nine of ten equal values.
    short = int(np.searchsorted(np.cumsum(values**2), (_ENERGY - 1e-12) * energy))
    rank_90 = short + 1 if short < len(values) else None
    return *matrix.shape, largest * matrix.scale, energy / largest**2, rank_90, not matrix.is_exact
