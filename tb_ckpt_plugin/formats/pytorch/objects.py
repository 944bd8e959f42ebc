"""Extracts the contents of pickled objects of known classes."""

from typing import Any, NamedTuple

from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.pytorch.records import Instance, as_dict

#: Classes that are treated as a plain dict or list.
COLLECTIONS = {"OrderedDict", "defaultdict", "Counter", "deque"}
#: Objects whose attributes are settings, and worth showing as details.
_SETTINGS = ("Namespace", "Config", "Arguments", "Args", "Options", "Dict")
_BY_ROW, _BY_COLUMN = ("crow_indices", "col_indices"), ("ccol_indices", "row_indices")
_SPARSE_INDICES = {"csr": _BY_ROW, "bsr": _BY_ROW, "csc": _BY_COLUMN, "bsc": _BY_COLUMN}


def module_attributes(made: Instance) -> dict[Any, Any] | None:
    """The attributes of a module, or None for any other object."""
    attributes = as_dict(made.state)
    if made.module.startswith("__torch__") and isinstance(made.state, dict):
        return attributes
    if made.module.startswith("torch.fx") and made.args:
        attributes = as_dict(made.args[0])
    elif made.kind == "OptimizedModule" and made.args:  # From torch.compile.
        return {"_modules": {"_orig_mod": made.args[0]}}
    return attributes if "_modules" in attributes and "_parameters" in attributes else None


class Summary(NamedTuple):
    #: What to show for the object itself.
    text: str | None
    parts: dict[Any, Any]


def summary(made: Instance) -> Summary | None:
    """The parts that matter, by name, if the object's class is known."""
    if made.kind.endswith("Path") and made.module.startswith("pathlib"):
        parts = (part for part in made.args[:100] if isinstance(part, str))
        return Summary("/".join(map(details.describe, parts)).replace("//", "/"), {})
    match made.kind, made.args:
        case "_rebuild_sparse_tensor", (layout, tuple(stored)):
            return _sparse(layout, stored)
        case "_rebuild_wrapper_subclass", (kind, _, lengths, *_):
            # A DTensor's `_spec` says where the other shards are, partly in tensors.
            inner = {name: part for name, part in made.attributes.items() if name != "_spec"}
            class_name = details.describe(kind).rpartition(".")[2]
            return Summary(f"{class_name}, of shape {_shape(lengths)}", inner)
    is_plain = isinstance(made.state, dict) and not (made.items or made.elements)
    if is_plain and made.kind.endswith(_SETTINGS) and made.kind not in COLLECTIONS:
        return Summary(None, made.state)
    return None


def _sparse(layout: object, stored: tuple[Any, ...]) -> Summary | None:
    named = _argument(layout)
    parts = (*_SPARSE_INDICES.get(details.describe(named)[-3:], ("indices",)), "values")
    if len(stored) <= len(parts):
        return None
    text = f"sparse, of shape {_shape(stored[len(parts)])}"
    return Summary(text, dict(zip(parts, stored, strict=False)))


def _shape(lengths: object) -> str:
    return details.describe(_argument(lengths))


def _argument(value: object) -> object:
    """What a `torch.Size` or a layout was made from."""
    return value.args[0] if isinstance(value, Instance) and value.args else value
