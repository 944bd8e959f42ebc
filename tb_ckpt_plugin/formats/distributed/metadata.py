"""A `.metadata` file: each tensor's shape, type and chunks, and where each chunk lies."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.distributed.records import Chunks, Location, Shortcut, without_frames
from tb_ckpt_plugin.formats.pytorch import pickles
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance
from tb_ckpt_plugin.model import validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

#: Megatron appends every rank's plan, which is larger than the rest and repeats it.
_PLANS = b"\x8c\x0fall_local_plans\x94"
#: The instructions that finish the outermost object.
_END = b"ub."


class TensorEntry(NamedTuple):
    shape: Shape
    #: As PyTorch spells it, such as "bfloat16".
    type_name: str
    #: The origin and shape of each chunk. Tensors that are cut alike may share one entry.
    boxes: list[tuple[Shape, Shape]]


@dataclass
class Metadata:
    #: In the order of the state dict. None is a pickled object, such as a number.
    entries: dict[str, TensorEntry | None] = field(default_factory=dict)
    #: Key -> a chunk's origin, or None for an object -> where it lies.
    locations: dict[str, dict[Shape | None, Location]] = field(default_factory=dict)
    #: Key -> the keys and positions that led to it, before the state dict was flattened.
    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Each file's name -> the size that it needs, counting replicas and empty chunks too.
    ends: dict[str, int] = field(default_factory=dict)

    def add_rank(self, other: Metadata, where: str) -> None:
        """Take in what one more rank wrote. The first copy of a replicated chunk counts."""
        for key, entry in other.entries.items():
            if key not in self.entries:
                self.entries[key] = entry and entry._replace(boxes=[])
            known = self.entries[key]
            if (known and known[:2]) != (entry and entry[:2]):
                raise Damaged(f"{where} gives {key} another shape or type than an earlier rank")
            places = self.locations.setdefault(key, {})
            if known and entry:
                known.boxes.extend(box for box in entry.boxes if box[0] not in places)
            empty = {origin for origin, shape in entry.boxes if 0 in shape} if entry else ()
            for origin, location in other.locations.get(key, {}).items():
                # An empty chunk may have the origin of another rank's real one.
                if origin not in empty:
                    places.setdefault(origin, location)
        self.paths.update(other.paths)
        self.ends.update(other.ends)

    def is_covered(self) -> bool:
        """Whether the chunks of each tensor have as many values as it does."""
        return all(
            sum(math.prod(shape) for _, shape in entry.boxes) >= math.prod(entry.shape)
            for entry in filter(None, self.entries.values())
        )


def read(file: File) -> Metadata:
    limits.require(file.size, limits.CHUNK_INDEX_BYTES, f"{file.path}: the size")
    data = ranges.read_bytes(file, 0, file.size)
    if (plans := data.find(_PLANS)) > 0 and data.endswith(_END):
        data = data[:plans] + _END
    try:
        return parse(without_frames(data), file, Shortcut())
    except Incomplete:
        raise
    except Damaged:
        # A sound pickle may refer back to a part of a record that the shortcut did not keep.
        return parse(data, file, None)


def parse(data: bytes, file: File, shortcut: Shortcut | None) -> Metadata:
    root = pickles.load(data, file.path, file.size, shortcut=shortcut).value
    match root:
        case Instance(state={"state_dict_metadata": dict(entries), "storage_data": dict(stored)}):
            limits.require(len(entries), limits.VARIABLES, f"{file.path}: the number of variables")
        case Instance(state={"state_dict_metadata": dict(), "storage_data": _}):
            raise Unsupported(f"{file.path} is from a storage writer whose layout we do not know")
        case _:
            raise Damaged(f"{file.path} is not the metadata of a PyTorch distributed checkpoint")
    found = Metadata(locations=dict(shortcut.locations) if shortcut else {})
    parser = _Parser(file)
    for key, entry in zip(map(parser.text, entries), entries.values(), strict=True):
        found.entries[key] = parser.entry(entry, key)
    for index, info in stored.items():
        key, origin, location = parser.location(index, info)
        found.locations.setdefault(key, {})[origin] = location
    ends = found.ends
    for locations in found.locations.values():
        for name, offset, size, _ in locations.values():
            if offset + size > ends.get(name, -1):
                ends[name] = offset + size
    paths = root.state.get("planner_data")
    for key, path in paths.items() if isinstance(paths, dict) else ():
        if key in found.entries and isinstance(path, tuple) and 0 < len(path) <= limits.NESTING:
            parts = tuple(map(details.describe, path))
            if ".".join(parts) == key:
                found.paths[key] = parts
    return found


class _Parser:
    """Checks the records that the pickle reader has built."""

    def __init__(self, file: File) -> None:
        self._path = file.path
        # Every chunk takes some bytes, unless a pickle repeats one list by reference.
        self._spare_chunks = file.size
        self._entries: dict[int, TensorEntry | None] = {}

    def text(self, stored: object) -> str:
        if not isinstance(stored, str):
            raise Damaged(f"{self._path} has a name that is not text")
        return documents.valid_text(stored)

    def entry(self, stored: object, key: str) -> TensorEntry | None:
        if id(stored) not in self._entries:
            self._entries[id(stored)] = self._entry(stored, f"{self._path}: {key}")
        entry = self._entries[id(stored)]
        self._spare_chunks -= len(entry.boxes) if entry else 0
        if self._spare_chunks < 0:
            raise Damaged(f"{self._path} has more chunks than a file of its size can describe")
        return entry

    def _entry(self, entry: object, where: str) -> TensorEntry | None:
        match entry:
            case Instance(maker=Global(_, "BytesStorageMetadata")):
                return None
            case Instance(
                state={"properties": Instance(state=state), "size": size, "chunks": list(chunks)}
            ):
                return TensorEntry(
                    _shape(size, where), _type_name(state, where), self._boxes(chunks, where)
                )
        raise Damaged(f"{where} has a malformed entry")

    def _boxes(self, chunks: list[Any], where: str) -> list[tuple[Shape, Shape]]:
        boxes = []
        for chunk in chunks:
            match chunk:
                case Chunks(run):
                    boxes += run
                case Instance(state={"offsets": origin, "sizes": shape}):
                    boxes.append((_shape(origin, where), _shape(shape, where)))
                case _:
                    raise Damaged(f"{where} has a malformed chunk")
            if len(boxes) > self._spare_chunks:
                break
        return boxes

    def location(self, index: object, info: object) -> tuple[str, Shape | None, Location]:
        match index, info:
            case (
                Instance(state={"fqn": str(key), **rest}),
                Instance(
                    state={"relative_path": str(name), "offset": int(start), "length": int(size)}
                ),
            ) if 0 <= start < 1 << 62 and 0 <= size < 1 << 62:
                stored = rest.get("offset")
                origin = None if stored is None else _shape(stored, self._path)
                transforms = info.state.get("transform_descriptors") or []
                transform = details.describe(transforms).strip("[]")
                return self.text(key), origin, (self.text(name), start, size, transform)
        raise Damaged(f"{self._path} has a malformed record of where a chunk lies")


def _shape(stored: object, where: str) -> Shape:
    match stored:
        case Instance(args=(tuple(lengths),)) | tuple(lengths):
            return validation.checked_shape(lengths, where)
    raise Damaged(f"{where} has a malformed shape")


def _type_name(properties: object, where: str) -> str:
    match properties:
        # Older versions of PyTorch pickled the properties as a dict.
        case (Global(_, name), *_) | {"dtype": Global(_, name)}:
            return details.describe(name)
    raise Damaged(f"{where} has no type")
