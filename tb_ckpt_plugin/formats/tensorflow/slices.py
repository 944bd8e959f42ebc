"""The parts of a partitioned tensor: their boxes, and the binary keys they are stored under."""

from typing import Any

from tb_ckpt_plugin.model.boxes import Shape


def extents(slice_message: Any) -> list[tuple[int, int]]:
    """Start and length for each axis; a length of -1 is the whole axis."""
    return [(e.start, e.length if e.HasField("length") else -1) for e in slice_message.extent]


def origin_and_shape(spans: list[tuple[int, int]], full: Shape) -> tuple[Shape, Shape]:
    lengths = (whole if n == -1 else n for (_, n), whole in zip(spans, full, strict=False))
    return tuple(start for start, _ in spans), tuple(lengths)


def slice_key(name: bytes, spans: list[tuple[int, int]]) -> bytes:
    escaped = b"\xff\x00".join(part.replace(b"\x00", b"\x00\xff") for part in name.split(b"\xff"))
    rank = len(spans).to_bytes((len(spans).bit_length() + 7) // 8, "big")
    numbers = b"".join(_ordered(number) for span in spans for number in span)
    return b"\x00" + escaped + b"\x00\x01" + bytes([len(rank)]) + rank + numbers


def _ordered(number: int) -> bytes:
    """Two's complement in the fewest n bytes that leave n bits spare, with those inverted."""
    size = (number if number >= 0 else ~number).bit_length() // 7 + 1
    marker = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ marker).to_bytes(size, "big")
