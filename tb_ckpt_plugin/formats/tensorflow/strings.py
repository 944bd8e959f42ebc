"""A bundle's string tensor: a varint length for each element, their checksum, then the bytes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.encodings import DecodedWhole
from tb_ckpt_plugin.storage import checksums, ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.ranges import ByteRange

#: Five bytes of a varint hold any length below the limit on decoded bytes.
_LENGTH_BYTES = 5
#: What Python spends on each string beside its bytes.
_OBJECT_BYTES = 41


@dataclass(frozen=True)
class Strings(DecodedWhole):
    checksum: Checksum
    big_endian: bool
    has_checksum = True

    @property
    def byte_range(self) -> ByteRange:
        return ByteRange(self.checksum.file, self.checksum.offset, self.checksum.size)

    def decode(self) -> Array:
        file, offset, size = self.byte_range
        count = math.prod(self.shape)
        malformed = Damaged(f"{file.path}: the strings at byte {offset:,} are malformed")
        if count + 4 > size:
            raise malformed
        limits.require(
            size + count * _OBJECT_BYTES, limits.DECODED_BYTES, f"{file.path}: a tensor's text"
        )
        data = ranges.read_bytes(file, offset, size)

        head = np.frombuffer(data, np.uint8)[: _LENGTH_BYTES * count]
        ends = np.flatnonzero(head < 0x80)[:count] + 1
        widths = np.diff(ends, prepend=0)
        if len(ends) < count or widths.max(initial=0) > _LENGTH_BYTES:
            raise malformed
        lengths = np.zeros(count, np.int64)
        for byte in range(widths.max(initial=0)):
            more = widths > byte
            lengths[more] |= (head[(ends - widths)[more] + byte] & 0x7F).astype(
                np.int64
            ) << 7 * byte
        lengths_end = int(ends[-1]) if count else 0
        if lengths_end + 4 + lengths.sum() != size:
            raise malformed

        # The checksum is over the lengths at a fixed width, not as they are stored.
        crc = checksums.crc32c(lengths.astype(">u4" if self.big_endian else "<u4").tobytes())
        self.checksum.require(checksums.crc32c(data[lengths_end:], crc))

        bounds = itertools.accumulate(lengths.tolist(), initial=lengths_end + 4)
        values = np.empty(count, object)
        values[:] = [data[start:end] for start, end in itertools.pairwise(bounds)]
        return values.reshape(self.shape)
