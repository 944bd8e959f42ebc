"""The sorted table that holds a V2 index, and all of a V1 checkpoint."""

import struct
from collections.abc import Iterator

import cramjam

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete
from tb_ckpt_plugin.storage import checksums, ranges
from tb_ckpt_plugin.storage.files import File

FOOTER_BYTES = 48
MAGIC = bytes.fromhex("57fb808b247547db")
#: After each block: its compression, and a checksum of the block and that byte.
TRAILER_BYTES = 5


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it. Raises IndexError if there is none."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise IndexError("a varint of more than ten bytes")


class Table:
    """Reads blocks on demand. With `data`, the whole file is already in memory."""

    def __init__(self, file: File, data: bytes | None = None) -> None:
        self.file = file
        self._data = data
        self._inflated = 0
        self._key_bytes = 0

    def _read(self, offset: int, size: int) -> bytes:
        if self._data is None:
            return ranges.read_bytes(self.file, offset, size)
        return self._data[offset : offset + size]

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(f"{self.file.path} is damaged: {cause}")

    def _handle(self, data: bytes, position: int = 0) -> tuple[int, int, int]:
        try:
            offset, position = read_varint(data, position)
            size, position = read_varint(data, position)
        except IndexError:
            raise self._damaged("a block's position is unreadable") from None
        if offset + size + TRAILER_BYTES > self.file.size - FOOTER_BYTES:
            raise self._damaged("a block lies outside the file")
        return offset, size, position

    def data_blocks(self) -> list[tuple[int, int]]:
        """The offset and size of every data block, in key order."""
        start = self.file.size - FOOTER_BYTES
        footer = self._read(start, FOOTER_BYTES) if start >= 0 else b""
        if not footer.endswith(MAGIC):
            raise Incomplete(f"{self.file.path} is cut short: it does not end in a table's footer")
        data_end, _, position = self._handle(footer)
        offset, size, _ = self._handle(footer, position)
        blocks = [self._handle(value)[:2] for _, value in self.records_in(offset, size)]
        # The footer has no checksum, and the blocks touch: any gap is a lost block.
        expected = 0
        for offset, size in [*blocks, (data_end, 0)]:
            if offset != expected:
                raise self._damaged("its list of blocks does not match the file")
            expected = offset + size + TRAILER_BYTES
        return blocks

    def _block(self, offset: int, size: int) -> bytes:
        limits.require(size, limits.HEADER_BYTES, f"{self.file.path}: a block's size")
        stored = self._read(offset, size + TRAILER_BYTES)
        compression, expected = struct.unpack_from("<BI", stored, size)
        if checksums.mask(checksums.crc32c(stored[: size + 1])) != expected:
            raise self._damaged(f"the block at byte {offset:,} does not match its checksum")
        if compression == 0:
            return stored[:size]
        if compression != 1:
            raise self._damaged(f"a block has the unknown compression {compression}")
        try:
            self._inflated += read_varint(stored, 0)[0]
            limits.require(self._inflated, limits.HEADER_BYTES, f"{self.file.path}: the full size")
            return bytes(cramjam.snappy.decompress_raw(stored[:size]))
        except (IndexError, cramjam.DecompressionError):
            raise self._damaged("a compressed block is unreadable") from None

    def records_in(self, offset: int, size: int) -> list[tuple[bytes, bytes]]:
        """The keys and values of one block, whose checksum is verified."""
        block = self._block(offset, size)
        restarts = int.from_bytes(block[-4:], "little")
        end = len(block) - 4 - 4 * restarts
        records = []
        key, position = b"", 0
        budget = limits.NAME_BYTES - self._key_bytes
        try:
            while position < end and budget >= 0:
                shared, fresh, length = block[position : position + 3]
                if shared | fresh | length < 0x80:
                    position += 3
                else:
                    shared, position = read_varint(block, position)
                    fresh, position = read_varint(block, position)
                    length, position = read_varint(block, position)
                if shared > len(key):
                    raise IndexError
                # A record costs memory even when its key is short.
                budget -= shared + fresh + 64
                value_start = position + fresh
                key = key[:shared] + block[position:value_start]
                position = value_start + length
                records.append((key, block[value_start:position]))
        except (IndexError, ValueError):
            position = -1
        self._key_bytes = limits.NAME_BYTES - budget
        limits.require(self._key_bytes, limits.NAME_BYTES, f"{self.file.path}: the keys' size")
        # The writer notes a restart at every 16th record at least, so the count is checkable.
        if position != end or not 1 <= restarts <= max(1, len(records)):
            raise self._damaged(f"the block at byte {offset:,} holds a malformed record")
        if block[end : end + 4] != bytes(4):
            raise self._damaged(f"the block at byte {offset:,} has a malformed end")
        return records

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        previous = None
        for offset, size in self.data_blocks():
            for record in self.records_in(offset, size):
                if previous is not None and record[0] <= previous:
                    raise self._damaged("its keys are out of order")
                previous = record[0]
                yield record
