"""The records of an event file, which a trainer may be appending to."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import google_crc32c

from tb_ckpt_plugin.errors import Changed
from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.checksums import mask
from tb_ckpt_plugin.storage.files import File

#: A record is its length, the length's checksum, an Event message and the message's checksum.
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_FRAME = _HEADER.size + _FOOTER.size
#: A longer record is passed over unread if its first bytes show that it holds no scalar.
_SHORT = 1024
_LEAST_READ, _LONGEST_READ = 16 << 10, 4 * MIB
_LONGEST_RECORD = 256 * MIB
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
#: An Event's wall time and step, and then its summary up to the length of the first value.
_SUMMARY = re.compile(
    rb"(?:\x09.{8})?(?:\x10%s)?\x2a%s\x0a(%s)" % (_VARINT, _VARINT, _VARINT), re.DOTALL
)


class Records:
    """Iterates over the records from `offset` on that may hold scalars or hyperparameters.

    It stops quietly at a last record that is cut, and leaves `offset` there for the next time.
    """

    def __init__(self, file: File, offset: int) -> None:
        self.file, self.offset = file, offset
        #: How many records failed their checksum and were left out.
        self.damaged = 0
        #: A length failed its checksum, so the records after `offset` cannot be found.
        self.is_blocked = False

    def __iter__(self) -> Iterator[bytes]:
        size = _LEAST_READ
        while self.offset + _FRAME <= self.file.size:
            start = self.offset
            window = read_appended(self.file, start, min(size, self.file.size - start))
            yield from self._in_window(window)
            if self.is_blocked or self.offset == start:
                return
            # After a large image, the next record is likely to be another.
            has_jumped = self.offset > start + len(window) + _LEAST_READ
            size = _LEAST_READ if has_jumped else min(size * 4, _LONGEST_READ)

    def _in_window(self, window: bytes) -> Iterator[bytes]:
        start, at, checksum = self.offset, 0, google_crc32c.value
        is_last = start + len(window) == self.file.size
        # Each record that begins in the window has its first bytes there too.
        last = len(window) - _FRAME - (0 if is_last else _SHORT)
        while at <= last:
            length, length_sum = _HEADER.unpack_from(window, at)
            body, end = at + _HEADER.size, at + _FRAME + length
            if length > _SHORT or end > len(window):
                self.is_blocked = mask(checksum(window[at : at + 8])) != length_sum
                if self.is_blocked or start + end > self.file.size:
                    break
                if length > _LONGEST_RECORD or not _may_matter(window, body, length):
                    at = end
                    continue
            if end <= len(window):
                data, footer = window[body : end - 4], window[end - 4 : end]
            else:
                whole = read_appended(self.file, start + body, length + _FOOTER.size)
                data, footer = whole[:-4], whole[-4:]
            if _FOOTER.pack(mask(checksum(data))) == footer:
                yield data
            elif mask(checksum(window[at : at + 8])) == length_sum:
                self.damaged += 1
            else:
                self.is_blocked = True
                break
            at = end
        self.offset = start + at


def _may_matter(window: bytes, body: int, length: int) -> bool:
    """Whether a long record has hyperparameters, or several values as TensorFlow 1 merges them."""
    summary = _SUMMARY.match(window, body)
    if summary is None:
        return False
    first = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(summary[1]))
    return summary.end() + first < body + length or b"_hparams_" in window[body : body + 64]


def read_appended(file: File, offset: int, size: int) -> bytes:
    """Like `ranges.read_bytes`, but the file may have grown. Checksums vouch for the bytes."""
    row, is_filled = ranges.new_buffer(size)[None], False
    with suppress(Changed), ranges.reading(file) as reader:
        reader.fill([offset], row)
        is_filled = True
    if not is_filled:
        raise Changed(f"{file.path} was rewritten while it was read")
    return row.tobytes()
