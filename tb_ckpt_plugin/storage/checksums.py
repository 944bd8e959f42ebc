"""The checksums that formats store."""

import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

import google_crc32c
import msgspec

from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import Buffer, File

_STEP_BYTES = 8 << 20


def crc32c(data: bytes | Buffer, start: int = 0) -> int:
    return int(google_crc32c.extend(start, data))


def mask(crc: int) -> int:
    """TensorFlow stores a CRC32C rotated and offset, so that it can be checksummed in turn."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


#: Each algorithm's polynomial, with its bits reversed as those of a CRC are.
_POLYNOMIALS = {"crc32": 0xEDB88320, "masked_crc32c": 0x82F63B78}


def _multiply(a: int, b: int, polynomial: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (polynomial if b & 1 else 0)
    return product


@lru_cache(1024)
def _shift(size: int, polynomial: int) -> int:
    """x ** (8 * size), which is what appending that many bytes multiplies a CRC by."""
    if size < 2:
        return 1 << 31 - 8 * size
    return _multiply(
        _shift(size // 2, polynomial), _shift(size - size // 2, polynomial), polynomial
    )


class PartialCrc(NamedTuple):
    """The CRC of some of the bytes that a checksum covers."""

    offset: int
    size: int
    crc: int


class Checksum(msgspec.Struct, frozen=True, gc=False):
    """The stored checksum of a byte range. Several tensors may share one."""

    file: File
    offset: int
    size: int
    algorithm: Literal["masked_crc32c", "crc32"]
    expected: int

    def extend(self, crc: int, data: Buffer) -> int:
        return zlib.crc32(data.data, crc) if self.algorithm == "crc32" else crc32c(data, crc)

    def append(self, crc: int, part: PartialCrc) -> int:
        """Like `extend`, for bytes whose own CRC is known."""
        polynomial = _POLYNOMIALS[self.algorithm]
        return (crc and _multiply(crc, _shift(part.size, polynomial), polynomial)) ^ part.crc

    def refutes(self, offset: int, data: bytes) -> bool:
        """Whether `data` is all the bytes that this covers, and does not match."""
        if len(data) != self.size or offset != self.offset:
            return False
        crc = zlib.crc32(data) if self.algorithm == "crc32" else mask(google_crc32c.value(data))
        return crc != self.expected

    def require(self, crc: int) -> None:
        if (crc if self.algorithm == "crc32" else mask(crc)) != self.expected:
            raise Damaged(
                f"{self.file.path}: bytes {self.offset:,} to {self.offset + self.size:,}"
                " do not match their checksum"
            )

    def verify(
        self, advance: Callable[[int], None] = lambda count: None, known: Iterable[PartialCrc] = ()
    ) -> None:
        """Read the range but for the `known` parts, and raise `Damaged` unless it matches."""
        ranges.require_within(self.file, self.offset, self.size)
        crc, at = 0, self.offset
        for part in sorted(known):
            if part.offset >= at:  # Views of one storage may overlap.
                crc = self.append(self._read(crc, at, part.offset, advance), part)
                at = part.offset + part.size
        self.require(self._read(crc, at, self.offset + self.size, advance))

    def _read(self, crc: int, start: int, stop: int, advance: Callable[[int], None]) -> int:
        if start < stop:
            buffer = ranges.new_buffer(min(stop - start, _STEP_BYTES))
            with ranges.reading(self.file) as reader:
                for offset in range(start, stop, _STEP_BYTES):
                    part = buffer[: stop - offset]
                    reader.fill([offset], part.reshape(1, -1))
                    crc = self.extend(crc, part)
                    advance(len(part))
        return crc
