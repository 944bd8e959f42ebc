"""Every scalar and hyperparameter of one event file. Only what was appended is read again."""

from __future__ import annotations

import struct
import threading
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cachetools
import numpy as np
from numpy.typing import NDArray

from tb_ckpt_plugin.limits import MIB
from tb_ckpt_plugin.locks import lock_for
from tb_ckpt_plugin.scalars.records import Records, read_appended
from tb_ckpt_plugin.storage.files import File

Floats = NDArray[np.float64]
Setting = bool | float | str

_REMEMBERED_BYTES = 256 * MIB
_TAIL_BYTES = 64
#: TensorFlow's dtype -> the layout of `tensor_content`, and the field that is used without it.
_NUMBERS = {
    1: ("<f", "float_val"),
    2: ("<d", "double_val"),
    3: ("<i", "int_val"),
    9: ("<q", "int64_val"),
}


class Points(NamedTuple):
    """One scalar's points, as arrays of equal length."""

    steps: Floats
    values: Floats
    #: Wall times, in seconds.
    times: Floats

    def take(self, which: Any) -> Points:
        return Points(self.steps[which], self.values[which], self.times[which])

    def followed_by(self, later: Points) -> Points:
        return Points(*map(np.concatenate, zip(self, later, strict=True)))


@dataclass(frozen=True, eq=False)
class EventFile:
    file: File
    #: By tag, in the order of logging.
    scalars: Mapping[str, Points] = field(default_factory=dict)
    #: What was logged for TensorBoard's HParams tab.
    hparams: Mapping[str, Setting] = field(default_factory=dict)
    damaged_records: int = 0
    is_blocked: bool = False
    #: Where reading stopped, and the bytes before, which tell a grown file from a rewritten one.
    offset: int = 0
    tail: bytes = b""

    @property
    def problem(self) -> str | None:
        if self.is_blocked:
            return f"{self.file.name} is damaged, and was read only up to byte {self.offset:,}"
        if self.damaged_records:
            return f"{self.file.name} has damaged records ({self.damaged_records:,}), left out"
        return None


def _weight(events: EventFile) -> int:
    size = sum(3 * points.steps.nbytes + 512 for points in events.scalars.values())
    return min(size + 1024, _REMEMBERED_BYTES)


_remembered: cachetools.LRUCache[str, EventFile] = cachetools.LRUCache(_REMEMBERED_BYTES, _weight)
_lock = threading.Lock()


def read_events(file: File) -> EventFile:
    with lock_for(file):
        with _lock:
            known = _remembered.get(file.path)
        if known and known.file == file:
            return known
        events = _read_on(known if known and _has_grown(known, file) else EventFile(file), file)
        with _lock:
            _remembered[file.path] = events
        return events


def _has_grown(known: EventFile, file: File) -> bool:
    return file.size > known.file.size and _tail(file, known.offset) == known.tail


def _tail(file: File, offset: int) -> bytes:
    size = min(offset, _TAIL_BYTES)
    return read_appended(file, offset - size, size) if size else b""


def _read_on(known: EventFile, file: File) -> EventFile:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    records, hparams = Records(file, known.offset), dict(known.hparams)
    rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
    event = Event()
    for data in records:
        try:
            event.ParseFromString(data)
        except DecodeError:
            records.damaged += 1
            continue
        for value in event.summary.value:
            if value.HasField("simple_value"):
                rows[value.tag].extend((event.step, value.simple_value, event.wall_time))
                continue
            tag, plugin = value.tag, value.metadata.plugin_data
            # Some writers give a tag's metadata with its first point only.
            if tag in rows or tag in known.scalars or plugin.plugin_name == "scalars":
                if (number := _number(value.tensor)) is not None:
                    rows[tag].extend((event.step, number, event.wall_time))
            elif plugin.plugin_name == "hparams":
                hparams |= _hparams(plugin.content)

    scalars = dict(known.scalars)
    for tag, row in rows.items():
        points = Points(*np.array(row).reshape(-1, 3).T.copy())
        scalars[tag] = scalars[tag].followed_by(points) if tag in scalars else points
    damaged, tail = known.damaged_records + records.damaged, _tail(file, records.offset)
    return EventFile(file, scalars, hparams, damaged, records.is_blocked, records.offset, tail)


def _number(tensor: Any) -> float | None:
    if tensor.dtype not in _NUMBERS:
        return None
    layout, name = _NUMBERS[tensor.dtype]
    content = tensor.tensor_content
    is_packed = len(content) == struct.calcsize(layout)
    numbers = struct.unpack(layout, content) if is_packed else getattr(tensor, name)
    return float(numbers[0]) if len(numbers) == 1 else None


def _hparams(content: bytes) -> dict[str, Setting]:
    from google.protobuf.message import DecodeError
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    try:
        logged = HParamsPluginData.FromString(content).session_start_info.hparams
    except DecodeError:
        return {}
    kinds = {name: value.WhichOneof("kind") for name, value in logged.items()}
    plain = ("number_value", "string_value", "bool_value")
    return {name: getattr(logged[name], kind) for name, kind in kinds.items() if kind in plain}
