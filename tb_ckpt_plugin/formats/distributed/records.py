"""Decodes the records that make up nearly all of a `.metadata` pickle, a whole record at a time.

A thousand ranks write millions of them, at about 70 instructions for each chunk. Python's pickler
always spells a kind of record with the same instructions, so a regular expression can match it.
Tensors of one shape and type even have the same bytes, which are decoded only once. Whatever does
not match is left to the pickle reader.
"""

from __future__ import annotations

import pickle
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from tb_ckpt_plugin.formats.pytorch import pickles
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance
from tb_ckpt_plugin.model.boxes import Shape

#: A file's name, an offset and a length in it, and the name of a transform or "".
Location = tuple[str, int, int, str]

# The pieces of the patterns, in pickle protocol 4 or 5. \x94 puts the last value into the memo.
_GET = rb"(?:h.|j....)"
_INT = rb"(?:K.|M..|J...[\0-\x7f]|\x8a\x05....[\0-\x7f]|\x8a\x06.....[\0-\x7f])"
_PARTS = {
    b"OBJECT": rb"\)\x81\x94\}\x94\(",
    b"SHAPE": rb"<Size>(\)|\(?" + _INT + rb"{1,32}[\x85-\x87t]\x94)\x85\x94R\x94",
    b"TEXT": rb"(" + _GET + rb"|\x8c.[ -~]{0,255}\x94)",
    b"INT": _INT,
}
# <name> stands for a reference to that class or attribute name in the memo.
_CHUNK = rb"<ChunkStorageMetadata> OBJECT <offsets> SHAPE <sizes> SHAPE ub"
_KEY = rb"TEXT (?= <TensorStorageMetadata> OBJECT )"
_LOCATION = (
    rb"<MetadataIndex> OBJECT <fqn> TEXT <index> (?: INT |N) (?: <offset> SHAPE )? ub"
    rb" <_StorageInfo> OBJECT <relative_path> TEXT <offset> (INT) <length> (INT)"
    rb" (?: <transform_descriptors> \]\x94 TEXT a )? ub"
)
#: The end of a tensor's last chunk, of its list of chunks, and of the tensor.
_TENSOR_END = re.compile(rb"ub[ae]ub")
#: An object and the dict of its attributes each take a place in the memo.
_OBJECT_PLACES = 2
_SHORT_TEXT, _LONG_INT = 0x8C, 0x8A
_FRAME_HEADER_BYTES = 9


@dataclass(eq=False, slots=True)
class Chunks:
    """Consecutive chunk records, each an origin and a shape."""

    boxes: list[tuple[Shape, Shape]]


class _NewTensor(NamedTuple):
    """The record of a tensor unlike the earlier ones, which the pickle reader is working on."""

    stored: bytes
    end: int
    memo_start: int


def without_frames(data: bytes) -> bytes:
    """The same pickle without the header of each 64 KiB, which may lie within a record."""
    view, at = memoryview(data), len(pickle.PROTO) + 1
    parts = [view[:at]]
    while data[at : at + 1] == pickle.FRAME:
        start = at + _FRAME_HEADER_BYTES
        at = start + int.from_bytes(data[at + 1 : start], "little")
        parts.append(view[start:at])
    return b"".join([*parts, view[at:]])


class Shortcut:
    """For the pickle reader. It keeps only text in the memo, and skips the other places."""

    def __init__(self) -> None:
        #: Key -> a chunk's origin, or None for an object -> where it lies.
        self.locations: dict[str, dict[Shape | None, Location]] = defaultdict(dict)
        self._unlearned = {
            "ChunkStorageMetadata": (_CHUNK, self._read_chunks),
            "TensorStorageMetadata": (_KEY, self._read_tensors),
            "_StorageInfo": (_LOCATION, self._read_locations),
        }
        self._readers: list[tuple[re.Pattern[bytes], Callable[..., int]]] = []
        self._shape, self._literal, self._number = cache(_shape), cache(_short_text), cache(_number)
        #: The instruction that refers to a text in the memo -> that text.
        self._referred: dict[bytes, str] = {}
        #: A tensor's record -> what it was decoded to, and how many places it takes in the memo.
        self._tensors: dict[bytes, tuple[object, int]] = {}
        self._new = _NewTensor(b"", 0, 0)

    def __call__(self, machine: pickles.Machine, at: int) -> int:
        last = machine.stack[-1] if machine.stack else None
        if at == self._new.end:
            self._tensors[self._new.stored] = last, machine.memo_size - self._new.memo_start
        if isinstance(last, Instance) and last.kind in self._unlearned:
            # The first record of a kind has put the names that the others refer to in the memo.
            template, reader = self._unlearned.pop(last.kind)
            self._readers.insert(0, (_compile(template, machine.memo), reader))
        for pattern, reader in self._readers:
            if pattern.match(machine.data, at):
                at = reader(machine, pattern, at)
        return at

    def _text(self, machine: pickles.Machine, stored: bytes) -> str:
        if stored[0] == _SHORT_TEXT:
            text = machine.memo[machine.memo_size] = self._literal(stored)
            machine.memo_size += 1
        else:
            text = self._referred[stored] = machine.memo[int.from_bytes(stored[1:], "little")]
        if type(text) is not str:
            raise TypeError("a name that is not text")
        return text

    def _read_chunks(self, machine: pickles.Machine, pattern: re.Pattern[bytes], at: int) -> int:
        data, shape_of = machine.data, self._shape
        boxes, places = [], 0
        while match := pattern.match(data, at):
            (origin, origin_places), (shape, shape_places) = shape_of(match[1]), shape_of(match[2])
            boxes.append((origin, shape))
            places += origin_places + shape_places
            at = match.end()
        machine.memo_size += places + _OBJECT_PLACES * len(boxes)
        machine.stack.append(Chunks(boxes))
        return at

    def _read_tensors(self, machine: pickles.Machine, pattern: re.Pattern[bytes], at: int) -> int:
        """Read keys and their tensors, up to the first tensor that is unlike the earlier ones."""
        data = machine.data
        while at >= self._new.end and (key := pattern.match(data, at)):
            machine.stack.append(self._text(machine, key[1]))
            at = key.end()
            ending = _TENSOR_END.search(data, at)
            end = ending.end() if ending else len(data)
            if known := self._tensors.get(stored := data[at:end]):
                machine.stack.append(known[0])
                machine.memo_size += known[1]
                at = end
            else:
                self._new = _NewTensor(stored, end, machine.memo_size)
        return at

    def _read_locations(self, machine: pickles.Machine, pattern: re.Pattern[bytes], at: int) -> int:
        data, locations, referred = machine.data, self.locations, self._referred
        text, shape_of, number = self._text, self._shape, self._number
        while match := pattern.match(data, at):
            name, stored_origin, path, offset, length, stored_transform = match.groups()
            machine.memo_size += _OBJECT_PLACES
            key = referred.get(name) or text(machine, name)
            origin, places = shape_of(stored_origin) if stored_origin else (None, 0)
            machine.memo_size += places + _OBJECT_PLACES
            file_name, transform = referred.get(path) or text(machine, path), ""
            if stored_transform:
                machine.memo_size += 1
                transform = text(machine, stored_transform)
            locations[key][origin] = file_name, number(offset), number(length), transform
            at = match.end()
        return at


def _compile(template: bytes, memo: dict[int, Any]) -> re.Pattern[bytes]:
    pattern = re.sub(rb"\b[A-Z]{3,}\b", lambda word: _PARTS[word[0]], template)
    wanted = {name.decode() for name in re.findall(rb"<(\w+)>", pattern)}
    references: dict[str, list[bytes]] = defaultdict(list)
    for place, value in memo.items():
        name = value.name if isinstance(value, Global) else value
        # The text "Size" is in the memo too, but only the class can be called.
        if type(name) is str and name in wanted and (name is not value) == (name != name.lower()):
            stored = b"h" + bytes([place]) if place < 256 else b"j" + place.to_bytes(4, "little")
            references[name].append(b"".join(b"\\x%02x" % byte for byte in stored))

    def either(name: re.Match[bytes]) -> bytes:
        return b"(?:%s)" % b"|".join(references[name[1].decode()][:4] or [b"(?!)"])

    return re.compile(re.sub(rb"<(\w+)>", either, pattern), re.DOTALL | re.VERBOSE)


def _short_text(stored: bytes) -> str:
    text = stored[2:-1]
    if len(text) != stored[1]:
        raise ValueError("text of another length than it states")
    return text.decode()


def _shape(stored: bytes) -> tuple[Shape, int]:
    """A `torch.Size`, and the places in the memo of its tuple, its arguments and itself."""
    shape = pickles.load(stored + b".", "", len(stored)).value
    return shape, 3 if shape else 2


def _number(stored: bytes) -> int:
    return int.from_bytes(stored[2 if stored[0] == _LONG_INT else 1 :], "little")
