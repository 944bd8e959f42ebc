"""The checksums that formats store."""

import zlib
from collections.abc import Callable
from typing import Literal, NamedTuple

import google_crc32c

from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import Buffer, File

_STEP_BYTES = 8 << 20


def crc32c(data: bytes | Buffer, start: int = 0) -> int:
    return int(google_crc32c.extend(start, data))


def mask(crc: int) -> int:
    """TensorFlow stores a CRC32C rotated and offset, so that it can be checksummed in turn."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class Checksum(NamedTuple):
    """The stored checksum of a byte range. Several tensors may share one."""

    file: File
    offset: int
    size: int
    algorithm: Literal["masked_crc32c", "crc32"]
    expected: int

    def extend(self, crc: int, data: Buffer) -> int:
        return zlib.crc32(data.data, crc) if self.algorithm == "crc32" else crc32c(data, crc)

    def require(self, crc: int) -> None:
        if (crc if self.algorithm == "crc32" else mask(crc)) != self.expected:
            raise Damaged(
                f"{self.file.path}: bytes {self.offset:,} to {self.offset + self.size:,}"
                " do not match their checksum"
            )

    def verify(self, advance: Callable[[int], None] = lambda count: None) -> None:
        """Read the range, in bounded memory, and raise `Damaged` unless it matches."""
        ranges.require_within(self.file, self.offset, self.size)
        buffer = ranges.new_buffer(min(self.size, _STEP_BYTES))
        crc = 0
        with ranges.reading(self.file) as reader:
            for done in range(0, self.size, _STEP_BYTES):
                part = buffer[: self.size - done]
                reader.fill([self.offset + done], part.reshape(1, -1))
                crc = self.extend(crc, part)
                advance(len(part))
        self.require(crc)
