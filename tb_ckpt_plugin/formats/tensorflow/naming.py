"""Gives TensorFlow's variables their names, roles and order, from the best source there is."""

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.formats.tensorflow import graph_names, object_names
from tb_ckpt_plugin.formats.tensorflow.object_graph import ObjectGraph
from tb_ckpt_plugin.model import names, validation
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_ATTRIBUTES = "/.ATTRIBUTES/"
_SLOT = "/.OPTIMIZER_SLOT/"


def named(variables: list[Variable], meta: File | None) -> list[Variable]:
    """Fill in `variables`, whose names are still their keys, and put them in order."""
    variables = sorted(variables, key=lambda variable: names.natural(variable.key))
    stored_graph = next((v for v in variables if v.key == _GRAPH_KEY), None)
    if stored_graph is None:
        graph_names.apply(variables, meta)
        return variables
    stored_graph.bookkeeping = True
    for variable in variables:
        variable.name = _path_in_key(variable.key)
        if variable.name == "save_counter" or variable.key.endswith("/OBJECT_CONFIG_JSON"):
            variable.bookkeeping = True
    try:
        graph = _read_graph(stored_graph)
    except (Damaged, TooLarge, Unsupported):
        # The graph lies in a data file. Its loss is reported there, and must not hide the rest.
        _roles_from_keys(variables)
        validation.make_names_unique(variables)
        return variables
    return object_names.apply(variables, graph)


def _read_graph(stored: Variable) -> ObjectGraph:
    limits.require(stored.nbytes, limits.HEADER_BYTES, "the object graph's size")
    data = stored.read_all().item() if stored.size == 1 else None
    if not isinstance(data, bytes):
        raise Damaged("the object graph is not a string")
    return ObjectGraph(data, stored.pieces[0].file.path)


def _path_in_key(key: str) -> str:
    path, _, attribute = f"/{key}".partition(_ATTRIBUTES)
    plain = attribute in ("", "VARIABLE_VALUE")
    return (path if plain else f"{path}/{attribute}")[1:] or key


def _roles_from_keys(variables: list[Variable]) -> None:
    """A key is a path through the objects, which tells most of what the graph would."""
    paths = {variable.name for variable in variables}
    for variable in variables:
        weight, is_slot, rest = variable.name.partition(_SLOT)
        scopes = variable.name.split("/")[:-1]
        if is_slot and weight in paths:
            variable.slot_of, variable.slot = weight, rest.rpartition("/")[2]
        if is_slot or ("optimizer" in scopes and "_trainable_variables" not in scopes):
            variable.role = "optimizer"
