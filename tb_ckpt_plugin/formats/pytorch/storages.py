"""What a pickle says of a storage, and what a container gives for it."""

from typing import Any, NamedTuple

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.pytorch.records import Global, Persistent
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.storage.files import File

_TYPES = {
    "BoolStorage": "bool",
    "ByteStorage": "uint8",
    "UntypedStorage": "uint8",
    "CharStorage": "int8",
    "ShortStorage": "int16",
    "IntStorage": "int32",
    "LongStorage": "int64",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "FloatStorage": "float32",
    "DoubleStorage": "float64",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
    "QInt8Storage": "int8",
    "QUInt8Storage": "uint8",
    "QInt32Storage": "int32",
}
#: The types that have no storage class of their own. NumPy or ml_dtypes spell them alike.
NEWER_TYPES = {
    *("uint16", "uint32", "uint64", "float8_e8m0fnu"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
}
_TYPE_NAMES = {*_TYPES.values(), *NEWER_TYPES}


def named_type(name: str) -> DType:
    """The type that PyTorch calls `torch.NAME`."""
    if name not in _TYPE_NAMES:
        raise Unsupported(f"the type {name[:100]!a} cannot be shown")
    return dtypes.named(name)


class Reference(NamedTuple):
    """What the pickle says of a storage."""

    key: str
    type_name: str
    elements: int
    #: Before PyTorch 0.4, a storage could be a view that starts this many elements into another.
    skipped: int = 0

    @property
    def dtype(self) -> DType:
        if self.type_name not in _TYPES:
            raise Unsupported(f"the type {self.type_name[:100]!a} cannot be shown")
        return dtypes.named(_TYPES[self.type_name])


def reference(persistent: object) -> Reference | None:
    match persistent.record if isinstance(persistent, Persistent) else None:
        case ("storage", Global(_, type_name), str(key), _, int(count), *view) if count >= 0:
            match view:
                case [(_, int(skipped), _)]:
                    return Reference(key, type_name, count, skipped)
            return Reference(key, type_name, count)
    return None


class Saved(NamedTuple):
    file: File
    root: Any
    storages: dict[str, Member]
    swapped: bool
    problem: CheckpointError | None = None
    #: The tensors that TorchScript's code refers to.
    constants: Any = None
