"""TensorFlow's numbers for its types."""

from functools import cache

from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.dtypes import DType

_STRING = 7
_OPAQUE = {20: "resource", 21: "variant"}
_NUMERIC = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    8: "complex64",
    9: "int64",
    10: "bool",
    # The quantised types are plain integers on disk.
    11: "int8",
    12: "uint8",
    13: "int32",
    14: "bfloat16",
    15: "int16",
    16: "uint16",
    17: "uint16",
    18: "complex128",
    19: "float16",
    22: "uint32",
    23: "uint64",
    24: "float8_e5m2",
    25: "float8_e4m3fn",
    26: "float8_e4m3fnuz",
    27: "float8_e4m3b11fnuz",
    28: "float8_e5m2fnuz",
    29: "int4",
    30: "uint4",
    31: "int2",
    32: "uint2",
    33: "float4_e2m1fn",
}


@cache
def dtype_of(number: int) -> DType:
    """Raises `Unsupported` for a type whose values cannot be shown."""
    if number == _STRING:
        return dtypes.STRING
    if number in _NUMERIC:
        return dtypes.named(_NUMERIC[number])
    if number in _OPAQUE:
        raise Unsupported(
            f"a {_OPAQUE[number]} holds the state of a TensorFlow object, such as a dataset"
            " iterator, and has no values to show"
        )
    raise Unsupported(f"TensorFlow's type number {number} is not one that this version knows")


def type_name(number: int) -> str:
    return _OPAQUE.get(number) or _NUMERIC.get(number) or f"type {number}"
