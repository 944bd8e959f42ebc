"""Turns a pickle's calls to rebuild tensors into variables."""

import math
from typing import Any, TypeGuard

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.formats.pytorch import arrays, storages
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance, Persistent
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.model import boxes, dtypes, strided, validation
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Computed, Tensor, Unreadable
from tb_ckpt_plugin.model.variable import Variable, default_role

_STRIDED = {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor"}
_META = "_rebuild_meta_tensor_no_storage"
_PARAMETERS = {"_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter"}
_FROM_OTHER_DEVICES = {
    "_rebuild_device_tensor_from_cpu_tensor",
    "_rebuild_device_tensor_from_numpy",
}
_WRAPPINGS = 8


def unwrap(node: object) -> tuple[object, bool | None]:
    """The tensor inside a Parameter or a subclass, and whether it is a parameter that trains."""
    trainable = None
    for _ in range(_WRAPPINGS):
        if isinstance(node, Persistent) and isinstance(node.record, Instance):
            node = node.record
        if not (isinstance(node, Instance) and node.module.startswith("torch")):
            break
        if not node.args:
            # Before PyTorch 0.4, a parameter had its tensor in its state.
            if node.kind not in ("Parameter", "Variable") or not isinstance(node.state, tuple):
                break
            node = next(iter(node.state), None)
        elif node.kind in _PARAMETERS:
            node, trainable = node.args[0], node.args[1:2] != (False,)
        elif node.kind in _FROM_OTHER_DEVICES:
            node = node.args[0]
        elif node.kind.startswith("_rebuild_from_type") and len(node.args) == 4:
            maker, _, args, state = node.args
            # A subclass with no storage of its own keeps its tensors in its state.
            node = Instance(maker, args if isinstance(args, tuple) else (), state)
        else:
            break
    return node, trainable


def is_tensor(node: object) -> bool:
    if isinstance(node, Instance):
        is_torch = node.module.startswith("torch") and (node.kind in _STRIDED or node.kind == _META)
        return is_torch or arrays.is_array(node)
    return isinstance(node, Persistent) and storages.reference(node) is not None


def is_number(node: object) -> TypeGuard[float]:
    return isinstance(node, float) or (isinstance(node, int) and node.bit_length() < 64)


class _Known:
    """What a tensor's record has told so far, to list it by if the rest is damaged."""

    shape: Shape = ()
    dtype: DType = dtypes.OPAQUE
    type_name = "unknown"


class Tensors:
    """Makes the variables of one file. Those with the same values get the same tensor object."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._made: dict[object, Tensor] = {}
        self._spare_bytes = 4 * saved.file.size + limits.REPEATED_BYTES
        self._unclaimed = {key: member.size for key, member in saved.storages.items()}

    def variable(self, key: str, node: object, trainable: bool | None) -> Variable:
        """`node` is one for which `is_tensor` or `is_number` holds."""
        where = f"{self._saved.file.path}: {key}"
        known = _Known()
        tensor: Tensor
        try:
            if is_number(node):
                tensor = arrays.number(node, self._saved.file)
            elif isinstance(node, Instance) and node.module.startswith("numpy"):
                tensor = self._array(node, where)
            else:
                tensor = self._tensor(node, known, where)
        except CheckpointError as error:
            cause = type(error)(str(error) if where in str(error) else f"{where}: {error}")
            if known.dtype is dtypes.OPAQUE:
                listed = variables.unreadable(key, cause, known.shape, known.type_name)
                return replace(listed, trainable=trainable)
            tensor = Unreadable(known.shape, known.dtype, cause)
        return Variable(key, key, tensor, default_role(tensor.dtype, tensor.shape), trainable)

    def _array(self, node: Instance, where: str) -> Tensor:
        if node not in self._made:
            self._spend(0, where)  # Once nothing is left, no more arrays are decoded.
            array = arrays.array(node, self._saved.file, where)
            self._spend(array.values.nbytes, where)
            self._made[node] = array
        return self._made[node]

    def _tensor(self, node: object, known: _Known, where: str) -> Tensor:
        flags: Any = None
        named_type = None
        match node:
            case Instance(args=(Global(_, type_name), tuple(lengths), *_)) if node.kind == _META:
                known.shape = validation.checked_shape(lengths, where)
                known.type_name = details.describe(type_name)
                raise Unsupported("it was on the meta device, so no values were saved")
            case Instance(args=(storage, int(first), lengths, steps, *rest)):
                if node.kind == "_rebuild_tensor_v3":
                    named_type = rest.pop(2) if len(rest) > 2 else Global("", "")
                flags = rest[2] if len(rest) == 3 and isinstance(rest[2], dict) else None
            case Persistent() if bare := storages.reference(node):
                storage, first, lengths, steps = node, 0, (bare.elements,), (1,)
            case _:
                raise Damaged("its record is malformed")
        reference = storages.reference(storage)
        if reference is None:
            raise Damaged("its record names no storage")
        shape = known.shape = validation.checked_shape(_numbers(lengths), where)
        known.type_name = details.describe(named_type or reference.type_name)
        dtype = known.dtype = _named_type(named_type) if named_type else reference.dtype
        member = self._saved.storages.get(reference.key)
        if member is None:
            raise Damaged("its storage is missing from the file")
        strides = _byte_strides(shape, _numbers(steps), dtype)
        start = (reference.skipped + first) * dtype.itemsize
        if not 0 <= start < 1 << 62:
            raise Damaged("it has an impossible offset")
        tensor = member.tensor(shape, dtype, start, strides, self._saved.swapped)
        extent = strided.span(shape, strides, dtype.itemsize)
        signs = bool(flags and flags.get("conj")), bool(flags and flags.get("neg"))
        layout = member.offset, start, shape, strides, dtype, signs

        tied = self._made.get(layout) if extent else None
        size = math.prod(shape) * dtype.itemsize
        fresh = min(extent, size) if tied else min(size, self._unclaimed[reference.key])
        if size - fresh > self._spare_bytes:
            raise TooLarge(_REPEATS)
        self._spare_bytes -= size - fresh
        if tied:
            return tied
        self._unclaimed[reference.key] -= fresh
        self._made[layout] = _Signs(tensor, *signs) if any(signs) else tensor
        return self._made[layout]

    def _spend(self, size: int, where: str) -> None:
        self._spare_bytes -= size
        if self._spare_bytes < 0:
            raise TooLarge(f"{where}: {_REPEATS}")


_REPEATS = (
    "it is a view that repeats stored values, and such views are over the limit of"
    f" {limits.REPEATED_BYTES:,} bytes"
)


def _numbers(stored: object) -> tuple[Any, ...]:
    if isinstance(stored, Instance) and stored.kind == "Size" and stored.args:
        stored = stored.args[0]
    if not isinstance(stored, tuple | list):
        raise Damaged("its shape or strides are malformed")
    limits.require(len(stored), limits.RANK, "the number of axes")
    return tuple(stored)


def _named_type(named: object) -> DType:
    if not isinstance(named, Global) or named.name not in storages.NEWER_TYPES:
        raise Unsupported(f"the type {details.describe(named)} cannot be shown")
    return dtypes.named(named.name)


def _byte_strides(shape: Shape, steps: tuple[Any, ...], dtype: DType) -> Shape | None:
    if len(steps) != len(shape) or not all(type(n) is int and 0 <= n < 1 << 56 for n in steps):
        raise Damaged("its strides are malformed")
    in_order = boxes.row_major_strides(shape, dtype.itemsize)
    # The stride of an axis with one index means nothing.
    axes = zip(shape, steps, in_order, strict=True)
    strides = tuple(step * dtype.itemsize if n > 1 else usual for n, step, usual in axes)
    return None if strides == in_order or 0 in shape else strides


class _Signs(Computed):
    """PyTorch conjugates and negates lazily, and saves the values from before with a flag."""

    def __init__(self, stored: Tensor, conjugated: bool, negated: bool) -> None:
        super().__init__(stored.shape, stored.dtype, (stored,), (conjugated, negated))
        self.conjugated, self.negated = conjugated, negated

    def read(self, box: Box) -> Array:
        values = self.inputs[0].read(box)
        if self.conjugated and self.dtype.kind == "c":
            np.conjugate(values, out=values)
        if self.negated and self.dtype.kind != "b":
            np.negative(values, out=values)
        return values
