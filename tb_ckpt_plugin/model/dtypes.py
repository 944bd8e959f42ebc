"""What kind of value a NumPy type holds, including the types that ml_dtypes adds."""

from contextlib import suppress
from functools import cache
from typing import Any, Literal

import numpy as np

from tb_ckpt_plugin.errors import Unsupported

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]
Kind = Literal["bool", "int", "float", "complex", "string", "opaque"]

#: Strings are object arrays of bytes.
STRING: DType = np.dtype(object)
BYTE: DType = np.dtype(np.uint8)
#: For a value that is listed but cannot be shown.
OPAQUE: DType = np.dtype("V1")


@cache
def named(name: str) -> DType:
    """The NumPy or ml_dtypes type called `name`."""
    with suppress(TypeError):
        return np.dtype(name)
    import ml_dtypes  # Only now, as most checkpoints do without it.

    if not hasattr(ml_dtypes, name):
        raise Unsupported(f"reading {name} needs a newer ml_dtypes")
    extended: DType = np.dtype(getattr(ml_dtypes, name))
    return extended


@cache
def kind(dtype: DType) -> Kind:
    if dtype == STRING:
        return "string"
    if dtype.name == "bool":
        return "bool"
    if dtype.name.startswith(("int", "uint")):
        return "int"
    if dtype.name.startswith(("float", "bfloat")):
        return "float"
    return "complex" if dtype.name.startswith("complex") else "opaque"


@cache
def is_numeric(dtype: DType) -> bool:
    return kind(dtype) not in ("string", "opaque")


@cache
def label(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name


def is_extended(dtype: DType) -> bool:
    """Whether NumPy knows the type only through ml_dtypes."""
    return bool(dtype.type.__module__.startswith("ml_dtypes"))


def plain(values: Array) -> Array:
    """The same numbers, exactly, in a type that NumPy itself has."""
    if not is_extended(values.dtype):
        return values
    return values.astype(np.int8 if kind(values.dtype) == "int" else np.float32)
