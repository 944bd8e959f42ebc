"""Where the values lie in a V1 table. A block can be as large as its tensor, so none is read whole:
the walk reads the head of each record and skips its values."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats.tensorflow.table import Table, read_varint
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.checksums import Checksum
from tb_ckpt_plugin.storage.files import File

_VARINT_BYTES = 10
_LENGTH_DELIMITED = 2
#: The header's checksum also covers the values after it, which are worth reading up to this size.
_CHEAP_BYTES = 512 << 10
#: The numbers of the fields that lead from a record to its values.
_SLICE_FIELD, _VALUES_FIELD = 2, 3


class Values(NamedTuple):
    """A TensorProto that has only a list of values."""

    #: Its bytes in the file.
    message: range
    #: Where it is one packed field: that field's number, and its bytes.
    packed: tuple[int, range] | None
    block: Checksum


class Records(NamedTuple):
    header: bytes
    values: dict[bytes, Values]
    #: The first block that is known to be damaged.
    damage: Damaged | None


def read(file: File) -> Records:
    header, values, damage = None, {}, None
    name_bytes = 0
    blocks = Table(file).data_blocks()
    with ranges.stream(file) as stream:
        for offset, size in blocks:
            try:
                stream.seek(offset + size - 4)
                restarts, compression, crc = struct.unpack("<IBI", stream.read(9))
                if compression == 1:
                    raise Unsupported(f"{file.path} is a compressed table, which V1 never writes")
                block = Checksum(file, offset, size + 1, "masked_crc32c", crc)
                for key, value in _records(stream, range(offset, offset + size - 4 - 4 * restarts)):
                    name_bytes += len(key) + 256
                    limits.require(name_bytes, limits.NAME_BYTES, f"{file.path}: the keys' size")
                    if key:
                        values[key] = _values(stream, value, block)
                    elif header is None:
                        limits.require(len(value), limits.HEADER_BYTES, f"{file.path}: the header")
                        header = stream.read(len(value))
                        damage = _mismatch(block) if size <= len(value) + _CHEAP_BYTES else None
            except (IndexError, OSError, struct.error):
                fault = f"{file.path} is damaged: the block at byte {offset:,} is malformed"
                damage = damage or Damaged(fault)
    if header is None:
        raise damage or Damaged(f"{file.path} is a table, but not a TensorFlow V1 checkpoint")
    return Records(header, values, damage)


def _mismatch(block: Checksum) -> Damaged | None:
    try:
        block.verify()
    except Damaged as error:
        return error.with_traceback(None)
    return None


def _varints(stream: IO[bytes], position: int, count: int) -> tuple[list[int], int]:
    """`count` numbers, and the position after them."""
    stream.seek(position)
    data, numbers, used = stream.read(count * _VARINT_BYTES), [], 0
    for _ in range(count):
        number, used = read_varint(data, used)
        numbers.append(number)
    return numbers, position + used


def _records(stream: IO[bytes], within: range) -> Iterator[tuple[bytes, range]]:
    """Each key, and where its value lies. The stream is left at the start of that value."""
    if within.stop < within.start:
        raise IndexError
    key, position = b"", within.start
    while position < within.stop:
        (shared, fresh, length), position = _varints(stream, position, 3)
        value = range(position + fresh, position + fresh + length)
        if shared > len(key) or fresh > limits.HEADER_BYTES or value.stop > within.stop:
            raise IndexError
        stream.seek(position)
        key = key[:shared] + stream.read(fresh)
        yield key, value
        position = value.stop


def _field(stream: IO[bytes], position: int, end: int) -> tuple[int, range] | None:
    """The number and the bytes of the field at `position`, if it is one that has a length."""
    (tag, length), start = _varints(stream, position, 2)
    fits = tag & 7 == _LENGTH_DELIMITED and start + length <= end
    return (tag >> 3, range(start, start + length)) if fits else None


def _inner(stream: IO[bytes], message: range, number: int) -> range:
    position = message.start
    for _ in range(number):  # Fields are written in order, and none of these is repeated.
        field = _field(stream, position, message.stop) if position < message.stop else None
        if field is None:
            break
        if field[0] == number:
            return field[1]
        position = field[1].stop
    if position != message.stop:
        raise IndexError
    return range(position, position)


def _values(stream: IO[bytes], record: range, block: Checksum) -> Values:
    message = _inner(stream, _inner(stream, record, _SLICE_FIELD), _VALUES_FIELD)
    first = _field(stream, message.start, message.stop) if message else None
    return Values(message, first if first and first[1].stop == message.stop else None, block)
