"""Values of a few bits each, packed into words."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tb_ckpt_plugin.derived.tensors.tiled import FLOAT32, TILE_ELEMENTS, Tiled
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor

#: `take` widens its indices to 64 bits, and this many stay in the CPU's cache.
_LOOKUPS = 1 << 15
_AWQ_ROWS = 512


class Code(NamedTuple):
    """What each pattern of `bits` bits stands for."""

    bits: int
    #: One float32 for each pattern.
    values: bytes
    #: The first value of a byte is in its highest bits.
    high_first: bool = False
    #: If the values are consecutive integers, the first of them.
    first: int | None = None

    @classmethod
    def of(cls, values: ArrayLike, *, high_first: bool = False) -> "Code":
        table = np.asarray(values).astype(np.float32)
        return cls(table.size.bit_length() - 1, table.tobytes(), high_first)

    def decode(self, window: Array, offsets: Array) -> Array:
        """The values that begin `offsets` bits into the integers of `window`."""
        shifts = 8 - self.bits - offsets if self.high_first else offsets
        patterns = (window >> shifts.astype(window.dtype)) & (1 << self.bits) - 1
        values: Array = np.frombuffer(self.values, np.float32).take(patterns)
        return values


@lru_cache
def integers(bits: int, first: int = 0) -> Code:
    return Code.of(np.arange(1 << bits) + first)._replace(first=first)


class Unpacked(Tiled):
    """The words along the last axis are one little-endian string of bits, with `length` values.

    Small unsigned integers come as int8, from which a zero point is cheap to subtract.
    """

    def __init__(self, words: Tensor, code: Code, length: int | None = None) -> None:
        self._code, self._word_bits = code, 8 * words.dtype.itemsize
        room = words.shape[-1] * self._word_bits // code.bits
        shape = (*words.shape[:-1], room if length is None else length)
        is_narrow = code.first is not None and code.first >= 0 and code.bits < 7
        super().__init__(shape, np.dtype(np.int8) if is_narrow else FLOAT32, (words,), code)

    def held(self, box: Box) -> int:
        return boxes.size_of(box) * box[-1].step

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        if not all(box):
            return []
        start, stop = box[-1][0] * self._code.bits, (box[-1][-1] + 1) * self._code.bits
        words = range(start // self._word_bits, -(-stop // self._word_bits))
        return [(self.inputs[0], (*box[:-1], words))]

    def fill(self, box: Box, out: Array) -> None:
        [(words, part)] = self.input_boxes(box)
        data = np.ascontiguousarray(words.read(part)).view(np.uint8)
        bits, wanted = self._code.bits, box[-1]
        if bits in (4, 8) and len(wanted) * bits == 8 * data.shape[-1] and wanted.step == 1:
            values = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
            if self.dtype == np.int8:
                _split_nibbles(data, self._code.first or 0, values)
            else:
                _look_up(self._code, data, values)
            if values is not out:
                out[...] = values
            return
        starts = np.arange(wanted.start, wanted.stop, wanted.step) * bits
        starts -= part[-1].start * self._word_bits
        window: Array = data.take(starts >> 3, axis=-1)
        if 8 % bits:  # A value can continue in the next byte.
            window = window | data.take((starts >> 3) + 1, -1, mode="clip").astype(np.uint16) << 8
        out[...] = self._code.decode(window, starts & 7)


def _look_up(code: Code, data: Array, out: Array) -> None:
    """Decode whole bytes, two at a time where there are many, into a contiguous `out`."""
    in_pairs = data.size > _LOOKUPS and data.size % 2 == 0
    indices, table = data.reshape(-1).view("<u2" if in_pairs else "u1"), _table(code, in_pairs)
    rows = out.reshape(len(indices), -1)
    for start in range(0, len(indices), _LOOKUPS):
        some = slice(start, start + _LOOKUPS)
        table.take(indices[some], axis=0, out=rows[some], mode="wrap")


@lru_cache(maxsize=16)
def _table(code: Code, in_pairs: bool) -> Array:
    """The values in each byte, or in each pair of bytes."""
    table = code.decode(np.arange(256)[:, None], np.arange(0, 8, code.bits))
    if in_pairs:
        table = np.hstack([np.tile(table, (256, 1)), np.repeat(table, 256, axis=0)])
    return table


def _split_nibbles(data: Array, first: int, out: Array) -> None:
    """Each byte as two integers, into a contiguous `out`."""
    source, pairs = data.reshape(-1), out.reshape(-1).view("<u2")
    for start in range(0, len(pairs), 4 * _LOOKUPS):
        some = pairs[start : start + 4 * _LOOKUPS]
        some[...] = source[start : start + len(some)]
        some |= some << 4
        some &= 0x0F0F
    if first:
        out += first


class AwqIntegers(Tiled):
    """[out, in] from AWQ's 32-bit words of [in, out / 8], whose nibbles are the outputs
    0, 2, 4, 6, 1, 3, 5, 7. Transposing the words is much cheaper than transposing the weight."""

    def __init__(self, words: Tensor) -> None:
        super().__init__((8 * words.shape[1], words.shape[0]), np.dtype(np.int8), (words,))

    def input_boxes(self, box: Box) -> list[tuple[Tensor, Box]]:
        if not all(box):
            return []
        return [(self.inputs[0], (box[1], range(box[0][0] // 8, box[0][-1] // 8 + 1)))]

    def block_shape(self) -> Shape:
        # A scan by a few rows would fetch a few bytes from every row of the file.
        has_short_rows = _AWQ_ROWS * self.shape[1] <= TILE_ELEMENTS
        return min(self.shape[0], _AWQ_ROWS if has_short_rows else 2 * _AWQ_ROWS), 1

    def held(self, box: Box) -> int:
        return boxes.size_of(box) * box[0].step

    def fill(self, box: Box, out: Array) -> None:
        [(stored, part)] = self.input_boxes(box)
        words = np.ascontiguousarray(stored.read(part).T)
        values = np.empty((len(words), 8, words.shape[1]), np.uint8)
        for position, low in enumerate((0, 4, 1, 5)):
            byte = (words >> 8 * position).astype(np.uint8)
            np.bitwise_and(byte, 15, out=values[:, low])
            np.right_shift(byte, 4, out=values[:, low + 2])
        rows = values.reshape(-1, words.shape[1]).view(np.int8)
        out[...] = rows[box[0].start % 8 :: box[0].step][: len(out)]
