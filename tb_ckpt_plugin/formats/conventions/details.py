"""The plain values stored with the tensors: shown as details, and searched for a step."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.formats.containers.documents import valid_text
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.variable import Variable

#: In order of preference.
STEP_NAMES = (
    *("global_step", "global_steps", "step", "steps", "train_step", "training_step"),
    *("iteration", "iterations", "iter", "iter_num", "num_updates"),
)
EPOCH_NAMES = ("epoch", "current_epoch")
_SHOWN_ITEMS = 20
#: A larger object is a lookup table, such as the labels of a classifier.
_MOST_SETTINGS = 200
_DEEPEST_SETTING = 8
_LABELS = ("id2label", "label2id")


def describe(value: object) -> str:
    """A number, text or a flat list of them, at a length that fits a table."""
    if type(value) is str:
        text = value
    elif isinstance(value, list | tuple):
        shown = [
            "[…]" if isinstance(item, list | tuple) else describe(item)
            for item in value[:_SHOWN_ITEMS]
        ]
        more = [f"… ({len(value):,} in all)"] if len(value) > _SHOWN_ITEMS else []
        text = f"[{', '.join(shown + more)}]"
    elif isinstance(value, bytes):
        text = f"{len(value):,} bytes"
    elif isinstance(value, int) and value.bit_length() > 256:
        text = f"an integer of {value.bit_length():,} bits"
    else:
        text = "{…}" if isinstance(value, dict) else str(value)
    longest = limits.DETAIL_CHARACTERS
    return valid_text(text if len(text) <= longest else text[: longest - 1] + "…")


def flattened(document: Mapping[str, object], prefix: str) -> dict[str, object]:
    """The values of nested JSON objects by their paths. A lookup table is one value."""
    found: dict[str, object] = {}
    for key, value in document.items():
        name = f"{prefix}/{key}"
        if not isinstance(value, dict) or name.count("/") > _DEEPEST_SETTING:
            found[name] = value
        elif key in _LABELS or len(value) > _MOST_SETTINGS:
            checksum = zlib.crc32(ascii(sorted(value.items())).encode())
            found[name] = f"{len(value):,} items, CRC {checksum:08x}"
        else:
            found |= flattened(value, name)
    return found


def shown(values: Mapping[str, object]) -> dict[str, str]:
    """The first of `values` as text, with a last line that counts any others."""
    items = zip(range(limits.DETAILS), values.items(), strict=False)
    details = {describe(name): describe(value) for _, (name, value) in items}
    if len(values) > limits.DETAILS:
        details["…"] = f"{len(values) - limits.DETAILS:,} more"
    return details


def whole_number(value: object) -> int | None:
    """`value` if it can be a step or an epoch. Metadata holds numbers as text."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19:
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1 << 63:
        return int(value) if value == int(value) else None
    return None


def scalar_count(variable: Variable) -> int | None:
    if variable.size != 1 or dtypes.kind(variable.dtype) not in ("int", "float"):
        return None
    try:
        return whole_number(dtypes.plain(variable[...]).item())
    except (Damaged, Unsupported, TooLarge):
        return None


def counter(
    wanted: Sequence[str], values: Mapping[str, object], variables: Iterable[Variable] = ()
) -> int | None:
    """The first of the `wanted` counters, whether it was saved as a plain value or a tensor."""
    names = set(wanted)
    tensors = {variable.name: variable for variable in variables if variable.name in names}
    for name in wanted:
        count = scalar_count(tensors[name]) if name in tensors else whole_number(values.get(name))
        if count is not None:
            return count
    return None
