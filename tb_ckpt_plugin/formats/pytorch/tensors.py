"""From the calls that would rebuild a tensor to where its values lie."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.formats import details, variables
from tb_ckpt_plugin.formats.pytorch import arrays, storages
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance, Persistent
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.model import boxes, dtypes, validation
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.variable import Variable, default_role

_STRIDED = {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor"}
_META = "_rebuild_meta_tensor_no_storage"
_PARAMETERS = {"_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter"}
_FROM_OTHER_DEVICES = {
    "_rebuild_device_tensor_from_cpu_tensor",
    "_rebuild_device_tensor_from_numpy",
}
#: The types that have no storage class of their own. NumPy or ml_dtypes spell them alike.
_NEWER_TYPES = {
    *("uint16", "uint32", "uint64", "float8_e8m0fnu"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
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


class Tensors:
    """Makes the variables of one file, and remembers which of them share their values."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._first: dict[object, Variable] = {}
        #: Variable -> the earlier one with the very same values.
        self.ties: dict[Variable, Variable] = {}
        self._spare_bytes = 4 * saved.file.size + limits.REPEATED_BYTES
        self._unclaimed = {key: member.size for key, member in saved.storages.items()}
        self._embedded: dict[Instance, Variable] = {}

    def variable(self, key: str, node: object) -> Variable:
        """`node` is one for which `is_tensor` holds."""
        where = f"{self._saved.file.path}: {key}"
        variable = variables.unreadable(key, CheckpointError())
        try:
            if isinstance(node, Instance) and node.module.startswith("numpy"):
                self._fill_from_array(variable, node, where)
            else:
                self._fill(variable, node, where)
            variable.problem = None
        except CheckpointError as error:
            cause = str(error) if where in str(error) else f"{where}: {error}"
            variable.problem, variable.pieces = type(error)(cause), ()
        if variable.dtype is not dtypes.OPAQUE:
            variable.opaque_type = variable.stored_bytes = None
            variable.role = default_role(variable.dtype, variable.shape)
        return variable

    def _fill_from_array(self, variable: Variable, node: Instance, where: str) -> None:
        if first := self._embedded.get(node):
            variable.shape, variable.dtype, variable.pieces = first.shape, first.dtype, first.pieces
            self.ties[variable] = first
            return
        self._spend(0, where)  # Once nothing is left, no more arrays are decoded.
        decoder = arrays.array(node, where)
        shape, origin = decoder.values.shape, (0,) * decoder.values.ndim
        variable.shape, variable.dtype = shape, np.dtype(decoder.values.dtype.name)
        self._spend(decoder.values.nbytes, where)
        variable.pieces = (Piece(origin, shape, self._saved.file, decoder=decoder),)
        self._embedded[node] = variable

    def _fill(self, variable: Variable, node: object, where: str) -> None:
        flags: Any = None
        named_type = None
        match node:
            case Instance(args=(Global(_, type_name), tuple(lengths), *_)) if node.kind == _META:
                variable.shape = validation.checked_shape(lengths, where)
                variable.opaque_type = details.describe(type_name)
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
        shape = variable.shape = validation.checked_shape(_numbers(lengths), where)
        variable.opaque_type = details.describe(named_type or reference.type_name)
        dtype = variable.dtype = _named_type(named_type) if named_type else reference.dtype
        member = self._saved.storages.get(reference.key)
        if member is None:
            raise Damaged("its storage is missing from the file")
        strides = _byte_strides(shape, _numbers(steps), dtype)
        start = (reference.skipped + first) * dtype.itemsize
        if not 0 <= start < 1 << 62:
            raise Damaged("it has an impossible offset")
        piece = member.piece(shape, dtype, start, strides, self._saved.swapped)
        extent = piece._replace(strides=strides).extent(dtype.itemsize)
        if flags and (flags.get("conj") or flags.get("neg")):
            signs = _Signs(piece, dtype, bool(flags.get("conj")), bool(flags.get("neg")))
            piece = piece._replace(decoder=signs)

        tied = self._first.get((piece, dtype)) if extent else None
        size = math.prod(shape) * dtype.itemsize
        fresh = min(extent, size) if tied else min(size, self._unclaimed[reference.key])
        if size - fresh > self._spare_bytes:
            raise TooLarge(_REPEATS)
        self._spare_bytes -= size - fresh
        if tied:
            self.ties[variable] = tied
        else:
            self._unclaimed[reference.key] -= fresh
            self._first[piece, dtype] = variable
        variable.pieces = (piece,)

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
    if not isinstance(named, Global) or named.name not in _NEWER_TYPES:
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


@dataclass(frozen=True)
class _Signs:
    """PyTorch conjugates and negates lazily, and saves the values from before with a flag."""

    stored: Piece
    dtype: DType
    conjugated: bool
    negated: bool

    def decode(self, box: Box) -> Array:
        values = np.empty(boxes.shape_of(box), self.dtype)
        self.stored.read(box, values)
        if self.conjugated and self.dtype.kind == "c":
            np.conjugate(values, out=values)
        if self.negated and self.dtype.kind != "b":
            np.negative(values, out=values)
        return values
