"""Values of a few bits each, packed into words."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tb_ckpt_plugin.derived.tensors.tiled import FLOAT32, Tiled
from tb_ckpt_plugin.model.boxes import Box
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor

#: `take` widens its indices to 64 bits, and this many stay in the CPU's cache.
_LOOKUPS = 1 << 15


class Code(NamedTuple):
    """What each pattern of `bits` bits stands for."""

    bits: int
    #: One float32 for each pattern.
    values: bytes
    #: The first value of a byte is in its highest bits.
    high_first: bool = False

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
    return Code.of(np.arange(1 << bits) + first)


class Unpacked(Tiled):
    """The words along the last axis are one little-endian string of bits, with `length` values."""

    def __init__(self, words: Tensor, code: Code, length: int | None = None) -> None:
        self._code, self._word_bits = code, 8 * words.dtype.itemsize
        room = words.shape[-1] * self._word_bits // code.bits
        shape = (*words.shape[:-1], room if length is None else length)
        super().__init__(shape, FLOAT32, (words,), code)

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
            _look_up(self._code, data, out)
            return
        starts = np.arange(wanted.start, wanted.stop, wanted.step) * bits
        starts -= part[-1].start * self._word_bits
        window: Array = data.take(starts >> 3, axis=-1)
        if 8 % bits:  # A value can continue in the next byte.
            window = window | data.take((starts >> 3) + 1, -1, mode="clip").astype(np.uint16) << 8
        out[...] = self._code.decode(window, starts & 7)


def _look_up(code: Code, data: Array, out: Array) -> None:
    """Decode whole bytes, two at a time where there are many."""
    in_pairs = data.size > _LOOKUPS and data.size % 2 == 0
    indices, table = data.reshape(-1).view("<u2" if in_pairs else "u1"), _table(code, in_pairs)
    values = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
    rows = values.reshape(len(indices), -1)
    for start in range(0, len(indices), _LOOKUPS):
        some = slice(start, start + _LOOKUPS)
        table.take(indices[some], axis=0, out=rows[some], mode="wrap")
    if values is not out:
        out[...] = values


@lru_cache(maxsize=16)
def _table(code: Code, in_pairs: bool) -> Array:
    """The values in each byte, or in each pair of bytes."""
    table = code.decode(np.arange(256)[:, None], np.arange(0, 8, code.bits))
    if in_pairs:
        table = np.hstack([np.tile(table, (256, 1)), np.repeat(table, 256, axis=0)])
    return table


class Deinterleaved(Tiled):
    """AWQ's 32-bit words, whose nibbles are columns 0, 2, 4, 6, 1, 3, 5, 7, in plain order."""

    def __init__(self, words: Tensor) -> None:
        super().__init__(words.shape, np.dtype(np.uint32), (words,))

    def fill(self, box: Box, out: Array) -> None:
        words = self.inputs[0].read(box).view(np.uint32)
        # Swap the two middle bytes, and then the two middle nibbles of each half.
        for shift, mask in ((8, 0x0000FF00), (4, 0x00F000F0)):
            differing = (words ^ (words >> shift)) & mask
            words ^= differing | (differing << shift)
        out[...] = words
