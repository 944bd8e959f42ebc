"""The groups of an HDF5 file, and where the values of its datasets lie."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.containers.members import GREATEST_RATIO, InMember, Member
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.formats.keras import isolation
from tb_ckpt_plugin.model import boxes, dtypes, names, validation
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Check, Tensor
from tb_ckpt_plugin.model.variable import Variable, default_role
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.ranges import ByteRange

_REFUSED = {"link": "a link", "external": "in external storage"}


@dataclass
class Group:
    path: str
    #: Each attribute as a list of strings.
    attributes: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    #: Whether `groups` is in the order of writing, and not of names.
    in_order: bool = True

    def text(self, attribute: str) -> str | None:
        return next(iter(self.attributes.get(attribute, ())), None)

    @property
    def given_name(self) -> str | None:
        """The name of the layer, model or optimizer, which only recent versions of Keras save."""
        return self.groups["vars"].text("name") if "vars" in self.groups else None

    def all_groups(self) -> Iterator[Group]:
        yield self
        for group in self.groups.values():
            yield from group.all_groups()

    def all_variables(self) -> list[Variable]:
        found = (variable for group in self.all_groups() for variable in group.variables.values())
        return sorted(found, key=lambda variable: names.natural(variable.key))

    def with_remaining(self, described: list[Variable]) -> list[Variable]:
        """`described`, followed by the variables below this group that it lacks."""
        found = {variable.key: variable for variable in described}
        return [*found.values(), *(v for v in self.all_variables() if v.key not in found)]

    def has_variables(self) -> bool:
        return any(group.variables for group in self.all_groups())

    def below(self, parts: list[str]) -> Group:
        """The group at that path, which is made if need be."""
        group = self
        for part in parts[: limits.NESTING]:
            made = Group(f"{group.path}/{part}".lstrip("/"), in_order=False)
            group = group.groups.setdefault(part, made)
        return group

    def merge(self, shard: Group) -> None:
        """Add what a later shard has under the same path."""
        self.attributes = shard.attributes | self.attributes
        self.variables.update(shard.variables)
        self.in_order &= shard.in_order
        for name, group in shard.groups.items():
            if name in self.groups:
                self.groups[name].merge(group)
            else:
                self.groups[name] = group


def _ask(member: Member, question: str, *arguments: object, answer_bytes: int = 0) -> Any:
    member.require_readable()
    if member.compressed:
        opened: Any = io.BytesIO(member.inflated().data)
    else:
        opened = ranges.stream(member.file, member.offset, member.size)
    with opened as stream:
        try:
            return isolation.ask(
                stream, member.label, question, *arguments, answer_bytes=answer_bytes
            )
        except Damaged as error:
            if "signature not found" in str(error) and not member.name:
                raise recognition.mismatch(member.file, "an HDF5 file") from None
            raise


def holds_model(member: Member) -> bool:
    """Whether Keras wrote the file, as opposed to a data set in HDF5."""
    return bool(_ask(member, "holds_model"))


def read_groups(member: Member) -> Group:
    """All groups and datasets, without any values."""
    label = member.label
    top, *entries = _ask(member, "outline", limits.NESTING, limits.VARIABLES)
    limits.require(len(entries) + 1, limits.VARIABLES, f"{label}: the number of objects")
    groups = {0: _group("", top)}
    datasets = _Datasets(member)
    for number, entry in enumerate(entries, 1):
        limits.require(entry["depth"], limits.NESTING, f"{label}: the nesting of its groups")
        parent, name = groups[entry["parent"]], names.text_of(entry["name"])
        key = f"{parent.path}/{name}" if parent.path else name
        if name in parent.groups or name in parent.variables:
            raise Damaged(f"{label} lists {key} twice")
        if entry["kind"] == "group":
            groups[number] = parent.groups[name] = _group(key, entry)
        elif entry["kind"] != "type":
            parent.variables[name] = datasets.variable(key, entry)
    return groups[0]


def _group(path: str, entry: dict[str, Any]) -> Group:
    stored = entry["attributes"].items()
    attributes = {name: list(map(names.text_of, items)) for name, items in stored}
    return Group(path, attributes, in_order=entry.get("in_order", True))


class _Datasets:
    def __init__(self, member: Member) -> None:
        self._member = member
        # Twice, as a dataset may be linked under two names.
        self._unclaimed = 2 * member.size

    def variable(self, key: str, entry: dict[str, Any]) -> Variable:
        where = f"{self._member.label}: {key}"
        shape: Shape = ()
        stored = np.dtype(entry.get("type", "V"))
        try:
            if entry["kind"] == "damaged":
                raise isolation.failure(where, entry["cause"])
            if refused := _REFUSED.get(entry["kind"]):
                raise Unsupported(f"{where} is {refused}, which is refused: it could lead anywhere")
            if entry["shape"] is None:
                raise Unsupported(f"{where} has no shape and no values")
            shape = validation.checked_shape(entry["shape"], where)
            dtype = dtypes.STRING if entry["is_text"] else _dtype(stored, where)
            size = math.prod(shape) * entry["itemsize"]
            tensor = self._tensor(key, shape, dtype, size, entry, where)
        except CheckpointError as error:
            return variables.unreadable(key, error, shape, stored.name if shape else "unknown")
        stored_bytes = size if entry["is_text"] else None
        return Variable(key, key, tensor, default_role(dtype, shape), stored_bytes=stored_bytes)

    def _tensor(
        self, key: str, shape: Shape, dtype: DType, size: int, entry: dict[str, Any], where: str
    ) -> Tensor:
        member = self._member
        if entry["offset"] is not None:
            if entry["stored_bytes"] != size:
                raise Damaged(f"{where} has a size that does not fit its shape and type")
            swapped = not np.dtype(entry["type"]).isnative
            tensor, claimed = member.tensor(shape, dtype, entry["offset"], swapped=swapped), size
        else:
            chunk_bytes = math.prod(entry["chunk"]) * entry["itemsize"]
            limits.require(chunk_bytes, limits.DECODED_BYTES, f"{where}: the size of a chunk")
            chunk = tuple(entry["chunk"]) or (1,) * len(shape)
            tensor = _ByLibrary(shape, dtype, member, key, chunk, entry["stored_bytes"])
            claimed = size // GREATEST_RATIO
        # Chunks that were never written, or shared bytes, would let a tiny file claim any size.
        if claimed > self._unclaimed:
            raise Damaged(f"{where} claims more values than the file can hold")
        self._unclaimed -= claimed
        return tensor


def _dtype(stored: DType, where: str) -> DType:
    # Keras writes bfloat16, which HDF5 lacks, as two opaque bytes.
    return dtypes.named("bfloat16") if stored.str == "|V2" else variables.native_type(stored, where)


@dataclass(frozen=True)
class _ByLibrary(InMember):
    """A dataset that is chunked, compressed or text."""

    key: str
    chunk: Shape
    stored_bytes: int

    @property
    def byte_range(self) -> ByteRange:
        """Only the library knows where the chunks lie, so this gives just their total size."""
        return ByteRange(
            self.member.file, self.member.offset, min(self.stored_bytes, self.member.stored_size)
        )

    def block_shape(self) -> Shape:
        return self.chunk

    def checks(self) -> Iterator[Check]:
        yield self
        yield from self.member.tensor((self.member.size,), np.dtype(np.uint8)).checks()

    def fill(self, box: Box, out: Array) -> None:
        size = boxes.size_of(box) * self.dtype.itemsize
        values: Array = _ask(
            self.member, "values", self.key, boxes.as_slices(box), answer_bytes=size
        )
        if values.shape != boxes.shape_of(box):
            raise Damaged(f"{self.member.label}: {self.key} is not of the shape that it claims")
        out[...] = values.view(self.dtype) if values.dtype.kind == "V" else values
