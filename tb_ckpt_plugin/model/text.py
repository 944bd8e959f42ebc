"""Values as exact text, as strict JSON, and as cells that a spreadsheet leaves alone."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np

from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.dtypes import Array

Number = int | float | str | None
#: A figure that may be NaN, infinite or a huge integer, which `to_json` writes as text.
Num = Annotated[int | float, msgspec.Meta(extra_json_schema={"tsType": "Num"})]

#: Sixteen digits at the start of a number, once all digits are 0 and what precedes one is a comma.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789[:", b"000000000,,")
_LONG_INTEGER = b"," + b"0" * 16
#: A float64 with the largest exponent, in MessagePack.
_NON_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """The base of requests and answers. In JSON, a field that has its default is left out."""


def to_json(answer: object) -> bytes:
    """Strict JSON, in which every number is exact."""
    # Most answers need no mending, and walking a large one in Python would take seconds.
    with suppress(UnicodeEncodeError, OverflowError):
        plain, packed = msgspec.json.encode(answer), msgspec.msgpack.encode(answer)
        has_long_integer = _LONG_INTEGER in b"," + plain.translate(_DIGITS_AS_ZERO, b"-")
        if plain.isascii() and not has_long_integer and not _NON_FINITE.search(packed):
            return plain
    return msgspec.json.encode(_strict(msgspec.to_builtins(answer)))


def _strict(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else names.printable(value)
    if isinstance(value, dict):
        return {_strict(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return json_number(value)


def json_number(value: float | None) -> Number:
    """JSON has no NaN or infinity, and JavaScript rounds integers past 2**53: those become text."""
    if value is None or -(2**53) <= value <= 2**53:
        return value
    if isinstance(value, int):
        return str(value)
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def json_values(values: Array) -> Any:
    """Nested lists. A complex number is [real, imaginary]."""

    def convert(item: Any) -> Any:
        if isinstance(item, list):
            return [convert(inner) for inner in item]
        if isinstance(item, complex):
            return [json_number(item.real), json_number(item.imag)]
        return names.text_of(item) if isinstance(item, bytes) else json_number(item)

    return convert(dtypes.plain(values).tolist())


def exact_text(values: Array) -> list[str]:
    """For each element in row-major order, the shortest text that reads back as the same value.

    Narrower floats are spelled as float32. Fewer digits would identify the value too, but as
    another number: bfloat16's 65536 would be 65500.
    """
    flat = values.reshape(-1)
    if flat.dtype == object:
        return [names.text_of(item) if isinstance(item, bytes) else str(item) for item in flat]
    if dtypes.kind(flat.dtype) == "float" and flat.itemsize < 4:
        flat = flat.astype(np.float32)
    return [_SPECIAL.get(text, text) for text in map(str, dtypes.plain(flat))]


_SPECIAL = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


def inert_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
        else text
    )


def to_csv(lines: Iterable[Sequence[Any]]) -> str:
    file = io.StringIO()
    # Python 3.10's writer refuses a NUL.
    csv.writer(file).writerows(
        [c.replace("\0", "\\x00") if isinstance(c, str) else c for c in line] for line in lines
    )
    return file.getvalue()
