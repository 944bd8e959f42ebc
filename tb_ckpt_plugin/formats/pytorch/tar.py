"""The container from before PyTorch 0.2, which torchvision's first pretrained models are in."""

import struct
import sys
import tarfile
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance, Persistent
from tb_ckpt_plugin.formats.pytorch.storages import Reference, Saved
from tb_ckpt_plugin.formats.pytorch.streams import Stream
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

_MEMBERS = ("pickle", "tensors", "storages")


def load(file: File) -> Saved:
    inside = {}
    try:
        with ranges.stream(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for _, entry in zip(range(16), archive, strict=False):
                inside[entry.name] = Member(file, entry.name, entry.offset_data, entry.size, 0)
                ranges.require_within(file, entry.offset_data, entry.size)
    except (
        tarfile.TarError,
        ValueError,
        OSError,
        OverflowError,
        MemoryError,
        RecursionError,
    ) as error:
        raise Damaged(f"{file.path} is a damaged tar archive: {error}") from None
    if missing := [name for name in _MEMBERS if name not in inside]:
        raise Incomplete(f"{file.path} is cut short: it has no member called {missing[0]}")
    try:
        records, storages = _storages(inside["storages"])
        tensors = _tensors(inside["tensors"], records)
    except (TypeError, ValueError, KeyError, struct.error, Unsupported):
        raise Damaged(f"{file.path} has a malformed list of storages or tensors") from None
    loaded = Stream(inside["pickle"]).pickle()
    for persistent in loaded.references:
        if isinstance(persistent.record, int | str):
            key = details.describe(persistent.record)
            persistent.record = tensors.get(key) or records.get(key) or _tensor(None, 0, (), ())
    return Saved(file, loaded.value, storages, sys.byteorder == "big")


def _storages(member: Member) -> tuple[dict[str, tuple[Any, ...]], dict[str, Member]]:
    """Each storage as a later pickle would refer to it, and its bytes."""
    stream, storages = Stream(member), {}
    records: dict[str, tuple[Any, ...]] = {}
    for _ in range(stream.pickle().value):
        key, kind = _keyed(stream, 2)
        (count,) = stream.numbers(1)
        if not isinstance(kind, Global):
            raise TypeError
        size = count * Reference(key, kind.name, count).dtype.itemsize
        if not 0 <= size <= member.size - stream.position:
            raise TypeError
        records[key] = ("storage", kind, key, "cpu", count, None)
        storages[key] = Member(member.file, "", member.offset + stream.position, size, size)
        stream.position += size
    for view in stream.pickle().value:
        match view:
            case (int(own), int(root), int(skipped), int(count)):
                records[str(own)] = (*records[str(root)][:5], (own, skipped, count))
    return records, storages


def _tensors(member: Member, records: dict[str, tuple[Any, ...]]) -> dict[str, Instance]:
    stream, tensors = Stream(member), {}
    for _ in range(stream.pickle().value):
        key, storage = _keyed(stream, 1)
        # The rank takes four bytes, and is followed by four of padding.
        rank = stream.numbers(1)[0] & 0xFFFFFFFF
        limits.require(rank, limits.RANK, f"{member.label}: the number of axes")
        shape, strides, (first,) = stream.numbers(rank), stream.numbers(rank), stream.numbers(1)
        record = records.get(details.describe(storage))
        tensors[key] = _tensor(Persistent(record), first, shape if rank else (0,), strides or (1,))
    return tensors


def _keyed(stream: Stream, field: int) -> tuple[str, Any]:
    """The key in the next pickle, which is a triple, and one more of its fields."""
    match stream.pickle().value:
        case (int(key), _, _) as triple:
            return details.describe(key), triple[field]
    raise TypeError


def _tensor(*arguments: object) -> Instance:
    return Instance(Global("torch._utils", "_rebuild_tensor"), arguments)
