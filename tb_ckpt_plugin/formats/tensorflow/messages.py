"""The protobuf messages that TensorBoard lacks, and light versions of two that it has.

They live in a private pool, so they cannot clash with TensorFlow's. Text is declared as bytes,
since one name that is not UTF-8 must not fail a whole message.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from tb_ckpt_plugin.errors import Damaged

_Field = descriptor_pb2.FieldDescriptorProto

#: Message -> field -> (number, type). A type in brackets is repeated.
_SCHEMA: dict[str, dict[str, tuple[int, str]]] = {
    "Dimension": {"size": (1, "int64")},
    "Shape": {"dim": (2, "[Dimension]"), "unknown_rank": (3, "bool")},
    "Extent": {"start": (1, "int64"), "length": (2, "int64")},
    "Slice": {"extent": (1, "[Extent]")},
    "Version": {"producer": (1, "int32"), "min_consumer": (2, "int32")},
    "BundleHeader": {
        "num_shards": (1, "int32"),
        "endianness": (2, "int32"),
        "version": (3, "Version"),
    },
    "BundleEntry": {
        "dtype": (1, "int32"),
        # Left unparsed, as a model has few distinct shapes.
        "shape": (2, "bytes"),
        "shard_id": (3, "int32"),
        "offset": (4, "int64"),
        "size": (5, "int64"),
        "crc32c": (6, "fixed32"),
        "slices": (7, "[Slice]"),
    },
    "Child": {"node_id": (1, "int32"), "local_name": (2, "bytes")},
    "Attribute": {"name": (1, "bytes"), "full_name": (2, "bytes"), "checkpoint_key": (3, "bytes")},
    "Slot": {"original": (1, "int32"), "slot_name": (2, "bytes"), "node_id": (3, "int32")},
    "Object": {
        "children": (1, "[Child]"),
        "attributes": (2, "[Attribute]"),
        "slots": (3, "[Slot]"),
    },
    "ObjectGraph": {"nodes": (1, "[Object]")},
    "SliceInfo": {"full_name": (1, "bytes")},
    "VariableDef": {"variable_name": (1, "bytes"), "save_slice_info": (4, "SliceInfo")},
    "BytesList": {"value": (1, "[bytes]")},
    "Collection": {"bytes_list": (2, "BytesList")},
    "NamedCollection": {"key": (1, "bytes"), "value": (2, "Collection")},
    "MetaGraph": {"collections": (4, "[NamedCollection]")},
    "V1Tensor": {
        "name": (1, "bytes"),
        "shape": (2, "Shape"),
        "dtype": (3, "int32"),
        "slices": (4, "[Slice]"),
    },
    "V1Tensors": {"tensors": (1, "[V1Tensor]"), "version": (2, "Version")},
    "V1Header": {"meta": (1, "V1Tensors")},
    "V1Values": {
        "floats": (5, "[float]"),
        "doubles": (6, "[double]"),
        "ints": (7, "[int32]"),
        "strings": (8, "[bytes]"),
        "complex_floats": (9, "[float]"),
        "longs": (10, "[int64]"),
        "bools": (11, "[bool]"),
        "complex_doubles": (12, "[double]"),
        "halves": (13, "[int32]"),
        "unsigned_ints": (16, "[uint32]"),
        "unsigned_longs": (17, "[uint64]"),
    },
}


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name="checkpoints.proto", package="ckpt")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, (number, declared) in fields.items():
            label = _Field.LABEL_REPEATED if declared.startswith("[") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            type_name = declared.strip("[]")
            if type_name in _SCHEMA:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".ckpt.{type_name}"
            else:
                field.type = getattr(_Field, f"TYPE_{type_name.upper()}")
    return file


_CLASSES = message_factory.GetMessages([_describe()])


def parse_all(name: str, records: Iterable[bytes], path: str) -> Iterator[Any]:
    """Each record as the message `name`. `path` is named in the error."""
    try:
        yield from map(_CLASSES[f"ckpt.{name}"].FromString, records)
    except DecodeError:
        raise Damaged(f"{path} holds a malformed {name} record") from None


def parse(name: str, data: bytes, path: str) -> Any:
    [message] = parse_all(name, [data], path)
    return message
