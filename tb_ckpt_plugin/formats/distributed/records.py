"""Decodes the records that make up nearly all of a `.metadata` pickle, a whole record at a time.

A thousand ranks write millions of them, at about 70 instructions for each chunk. Python's pickler
always spells a kind of record with the same instructions, so a regular expression can match it.
Whatever does not match is left to the pickle reader.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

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
    b"BOOL": rb"[\x88\x89]",
    b"GET": _GET,
    b"INT": _INT,
}
# <name> stands for a reference to that class or attribute name in the memo.
_CHUNK = rb"<ChunkStorageMetadata> OBJECT <offsets> SHAPE <sizes> SHAPE ub"
_TENSOR_START = (
    rb"TEXT <TensorStorageMetadata> OBJECT"
    rb" <properties> <TensorProperties> \)\x81\x94\( (GET) GET BOOL GET BOOL t\x94b"
    rb" <size> SHAPE <chunks> \]\x94"
)
_LOCATION = (
    rb"<MetadataIndex> OBJECT <fqn> TEXT <index> (?: INT |N) (?: <offset> SHAPE )? ub"
    rb" <_StorageInfo> OBJECT <relative_path> TEXT <offset> (INT) <length> (INT)"
    rb" (?: <transform_descriptors> \]\x94 TEXT a )? ub"
)
#: An object and the dict of its attributes each take a place in the memo.
_OBJECT_PLACES = 2


@dataclass(eq=False, slots=True)
class Chunks:
    """Consecutive chunk records, each an origin and a shape."""

    boxes: list[tuple[Shape, Shape]]


class Shortcut:
    """For the pickle reader. It keeps only text in the memo, and skips the other places."""

    def __init__(self) -> None:
        #: Key -> a chunk's origin, or None for an object -> where it lies.
        self.locations: dict[str, dict[Shape | None, Location]] = defaultdict(dict)
        self._unlearned = {
            "ChunkStorageMetadata": (_CHUNK, self._read_chunks),
            "TensorStorageMetadata": (_TENSOR_START, self._start_tensor),
            "_StorageInfo": (_LOCATION, self._read_locations),
        }
        self._readers: list[tuple[re.Pattern[bytes], Callable[..., int]]] = []
        self._shape, self._literal, self._number = cache(_shape), cache(_short_text), cache(_number)
        #: The instruction that refers to a text in the memo -> that text.
        self._referred: dict[bytes, str] = {}

    def __call__(self, machine: pickles.Machine, at: int) -> int:
        last = machine.stack[-1] if machine.stack else None
        if isinstance(last, Instance) and last.kind in self._unlearned:
            # The first record of a kind has put the names that the others refer to in the memo.
            template, reader = self._unlearned.pop(last.kind)
            self._readers.insert(0, (_compile(template, machine.memo), reader))
        for pattern, reader in self._readers:
            if match := pattern.match(machine.data, at):
                at = reader(machine, match)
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

    def _read_chunks(self, machine: pickles.Machine, first: re.Match[bytes]) -> int:
        data, match_at, shape_of = machine.data, first.re.match, self._shape
        boxes, places, at = [], 0, first.start()
        while match := match_at(data, at):
            (origin, origin_places), (shape, shape_places) = shape_of(match[1]), shape_of(match[2])
            boxes.append((origin, shape))
            places += origin_places + shape_places
            at = match.end()
        machine.memo_size += places + _OBJECT_PLACES * len(boxes)
        machine.stack.append(Chunks(boxes))
        return at

    def _start_tensor(self, machine: pickles.Machine, match: re.Match[bytes]) -> int:
        """Leave the reader where it would be at the start of the tensor's list of chunks."""
        key = self._text(machine, match[1])
        dtype = machine.memo[int.from_bytes(match[2][1:], "little")]
        shape, shape_places = self._shape(match[3])
        machine.memo_size += 2 * _OBJECT_PLACES + shape_places + 1
        machine.stack += key, Instance(_TENSOR, ()), {}
        machine.below.append(machine.stack)
        machine.stack = ["properties", Instance(None, (), (dtype,)), "size", shape, "chunks", []]
        return match.end()

    def _read_locations(self, machine: pickles.Machine, first: re.Match[bytes]) -> int:
        data, match_at, at = machine.data, first.re.match, first.start()
        text, shape_of, number, locations = self._text, self._shape, self._number, self.locations
        referred = self._referred
        while match := match_at(data, at):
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


_TENSOR = Global("torch.distributed.checkpoint.metadata", "TensorStorageMetadata")
_SHORT_TEXT, _LONG_INT = 0x8C, 0x8A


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
