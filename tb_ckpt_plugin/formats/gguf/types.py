"""GGUF's types. A quantised one is a run of blocks along the last axis, and each decodes alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.tensor import Check, StoredTensor, new_array
from tb_ckpt_plugin.storage.files import File
from tb_ckpt_plugin.storage.ranges import ByteRange


class BlockType(NamedTuple):
    name: str
    values: int
    size: int


PLAIN = {
    0: "float32",
    1: "float16",
    28: "float64",
    30: "bfloat16",
    24: "int8",
    25: "int16",
    26: "int32",
    27: "int64",
}
#: Listing goes by this table, and so needs no import and no recent version of `gguf`.
QUANTISED = {
    2: BlockType("Q4_0", 32, 18),
    3: BlockType("Q4_1", 32, 20),
    6: BlockType("Q5_0", 32, 22),
    7: BlockType("Q5_1", 32, 24),
    8: BlockType("Q8_0", 32, 34),
    10: BlockType("Q2_K", 256, 84),
    11: BlockType("Q3_K", 256, 110),
    12: BlockType("Q4_K", 256, 144),
    13: BlockType("Q5_K", 256, 176),
    14: BlockType("Q6_K", 256, 210),
    16: BlockType("IQ2_XXS", 256, 66),
    17: BlockType("IQ2_XS", 256, 74),
    18: BlockType("IQ3_XXS", 256, 98),
    19: BlockType("IQ1_S", 256, 50),
    20: BlockType("IQ4_NL", 32, 18),
    21: BlockType("IQ3_S", 256, 110),
    22: BlockType("IQ2_S", 256, 82),
    23: BlockType("IQ4_XS", 256, 136),
    29: BlockType("IQ1_M", 256, 56),
    34: BlockType("TQ1_0", 256, 54),
    35: BlockType("TQ2_0", 256, 66),
    39: BlockType("MXFP4", 32, 17),
    40: BlockType("NVFP4", 64, 36),
    41: BlockType("Q1_0", 128, 18),
}
#: Decoding makes several temporary arrays, which are quickest when they fit the CPU's cache.
_STEP_VALUES = 1 << 17


@dataclass(frozen=True)
class Quantised(StoredTensor):
    """Decodes to float32, and reads only the blocks that a box touches."""

    file: File
    offset: int
    type: BlockType

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.file, self.offset, self.size // self.type.values * self.type.size)

    def block_shape(self) -> Shape:
        return (*super().block_shape()[1:], self.type.values)

    def checks(self) -> Iterator[Check]:
        return iter(())  # Any bytes decode.

    def fill(self, box: Box, out: Array) -> None:
        *rows, columns = box
        _, values, size = self.type
        first, end = columns[0] // values, columns[-1] // values + 1
        stored_shape = (*self.shape[:-1], self.shape[-1] // values * size)
        stored = RawTensor(stored_shape, np.dtype(np.uint8), self.file, self.offset)
        blocks = stored.read((*rows, range(first * size, end * size))).reshape(-1, size)
        is_direct = out.flags.c_contiguous and columns == range(first * values, end * values)
        decoded = (
            out if is_direct else new_array((*out.shape[:-1], (end - first) * values), out.dtype)
        )
        by_block, step = decoded.reshape(-1, values), _STEP_VALUES // values
        with np.errstate(all="ignore"):
            for start in range(0, len(blocks), step):
                by_block[start : start + step] = self._dequantised(blocks[start : start + step])
        if not is_direct:
            skipped = first * values
            out[...] = decoded[..., columns.start - skipped : columns.stop - skipped : columns.step]

    def _dequantised(self, blocks: Array) -> Array:
        name = self.type.name
        if name == "Q1_0":  # `gguf` lacks it: a scale, which is positive where a bit is set.
            scales = blocks[:, :2].copy().view("<f2").astype(np.float32)
            return np.where(np.unpackbits(blocks[:, 2:], 1, bitorder="little"), scales, -scales)
        import gguf.quants

        try:
            # It works on 16 rows at a time, so one long row is the quickest.
            values = gguf.quants.dequantize(blocks.reshape(1, -1), gguf.GGMLQuantizationType[name])
        except (KeyError, NotImplementedError):
            raise Unsupported(f"{self.file.path}: reading {name} needs a newer gguf") from None
        return values.reshape(len(blocks), -1)
