"""Gives TensorFlow's variables their names, roles and order, from the best source there is."""

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.formats.tensorflow import graph_names, object_names
from tb_ckpt_plugin.formats.tensorflow.object_graph import ObjectGraph
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_ATTRIBUTES = "/.ATTRIBUTES/"
_SLOT = "/.OPTIMIZER_SLOT/"


def named(variables: list[Variable], meta: File | None) -> list[Variable]:
    """`variables`, whose names are still their keys, with names and roles and in order."""
    keys = [variable.key for variable in variables]
    variables = [variables[position] for position in names.natural_order(keys)]
    if _GRAPH_KEY not in keys:
        return graph_names.apply(variables, meta)
    variables = [_named_by_key(variable) for variable in variables]
    try:
        graph = _read_graph(next(v for v in variables if v.key == _GRAPH_KEY))
    except (Damaged, TooLarge, Unsupported):
        # The graph lies in a data file. Its own variable reports the damage.
        paths = {variable.name for variable in variables}
        return [_with_role_from_key(variable, paths) for variable in variables]
    return object_names.apply(variables, graph)


def _read_graph(stored: Variable) -> ObjectGraph:
    limits.require(stored.nbytes, limits.HEADER_BYTES, "the object graph's size")
    data = stored[...].item() if stored.size == 1 else None
    if not isinstance(data, bytes):
        raise Damaged("the object graph is not a string")
    return ObjectGraph(data, next(stored.tensor.stored()).byte_range.file.path)


def _named_by_key(variable: Variable) -> Variable:
    key = variable.key
    path, _, attribute = f"/{key}".partition(_ATTRIBUTES)
    name = (path if attribute in ("", "VARIABLE_VALUE") else f"{path}/{attribute}")[1:] or key
    bookkeeping = key == _GRAPH_KEY or name == "save_counter" or key.endswith("/OBJECT_CONFIG_JSON")
    return replace(variable, name=name, bookkeeping=bookkeeping)


def _with_role_from_key(variable: Variable, paths: set[str]) -> Variable:
    """A key is a path through the objects, so it gives most of what the graph would."""
    weight, is_slot, rest = variable.name.partition(_SLOT)
    scopes = variable.parsed_name.parts[:-1]
    if is_slot and weight in paths:
        return replace(variable, role="optimizer", slot_of=weight, slot=rest.rpartition("/")[2])
    if is_slot or ("optimizer" in scopes and "_trainable_variables" not in scopes):
        return replace(variable, role="optimizer")
    return variable
