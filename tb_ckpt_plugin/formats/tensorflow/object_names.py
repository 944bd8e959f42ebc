"""Names, roles and order in a TF2 checkpoint, from its object graph.

A key is only the shortest route to a variable. In Keras 3 that often runs through the optimizer's
list of weights, which shifts whenever a layer is frozen, so keys say little.
"""

from collections import Counter

from tb_ckpt_plugin.formats.tensorflow import attribute_names
from tb_ckpt_plugin.formats.tensorflow.object_graph import ObjectGraph, Route
from tb_ckpt_plugin.formats.tensorflow.object_slots import Slots, find_slots
from tb_ckpt_plugin.model import validation
from tb_ckpt_plugin.model.variable import ROLES, Variable

#: Flat lists of a model's variables, whose positions are not names.
_LISTS = {
    "variables",
    "trainable_variables",
    "non_trainable_variables",
    "_variables",
    "_all_variables",
    "_trainable_variables",
    "_non_trainable_variables",
    "keras_api",
}
#: What these hold is state, but no part of the model.
_NOT_MODEL = {"metrics", "_metrics", "layer_metrics", "_loss_tracker", "seed_generator"}


def apply(variables: list[Variable], graph: ObjectGraph) -> list[Variable]:
    """Fill in `variables`, whose names are the paths in their keys, and put them in order."""
    by_key = {variable.key: variable for variable in variables}
    nodes = {node: by_key.pop(key) for node, (key, _) in graph.variables.items() if key in by_key}
    optimizers = set(graph.optimizers())
    in_model = graph.routes([0], lambda name, n: n not in optimizers and name not in _NOT_MODEL)
    avoided = _LISTS | _NOT_MODEL
    by_attribute = graph.routes([0], lambda name, n: n not in optimizers and name not in avoided)
    trained = {n for o in optimizers for n in graph.members(o, "_trainable_variables").values()}
    held = set(graph.routes(optimizers, lambda name, node: node not in in_model))
    held |= {slot for slots in graph.slots.values() for _, _, slot in slots}

    weights = {node for node in nodes if node in in_model or node in trained}
    state = {node for node in nodes if node in held and node not in weights}
    for node, variable in nodes.items():
        if node in state:
            variable.role = "optimizer"
        elif node not in weights or graph.variables[node][1].endswith("seed_generator_state"):
            variable.role = "other"
    _mark_trainable(graph, nodes, trained, in_model)

    def place(node: int) -> tuple[bool, bool, tuple[int, ...], int]:
        route = by_attribute.get(node) or in_model.get(node)
        return node not in weights, route is None, route.places if route else (), node

    nodes = {node: nodes[node] for node in sorted(nodes, key=place)}
    slots = find_slots(graph, optimizers, state, weights)
    _name(graph, nodes, slots, by_attribute, weights)
    ordered = sorted([*nodes.values(), *by_key.values()], key=lambda v: ROLES.index(v.role))
    validation.make_names_unique(ordered)
    for slot, (weight, slot_name) in slots.items():
        nodes[slot].slot_of, nodes[slot].slot = nodes[weight].name, slot_name
    return ordered


def _mark_trainable(
    graph: ObjectGraph, nodes: dict[int, Variable], trained: set[int], routes: dict[int, Route]
) -> None:
    trainable = trained | {weight for slots in graph.slots.values() for weight, _, _ in slots}
    # An optimizer's list speaks only for the models that it has a part of.
    models = {routes[node].names[:1] for node in trained if node in routes}
    known = {node for node in nodes if node in routes and routes[node].names[:1] in models}
    for node, children in enumerate(graph.children):
        if "trainable_variables" in children:
            trainable.update(graph.members(node, "trainable_variables").values())
            known.update(graph.members(node, "variables").values())
    for node, variable in nodes.items():
        if variable.role == "weight" and (node in trainable or node in known):
            variable.trainable = node in trainable


def _name(
    graph: ObjectGraph,
    nodes: dict[int, Variable],
    slots: Slots,
    routes: dict[int, Route],
    weights: set[int],
) -> None:
    given = {node: graph.variables[node][1] for node in nodes}
    paths = {node: routes[node].names for node in nodes if node in weights and node in routes}
    chosen = attribute_names.choose(given, paths)
    for node, name in chosen.items():
        nodes[node].name = name or nodes[node].name

    # Keras 3 saves the layers in a list only as far as the optimizer has their weights.
    listed = [node for node in nodes if node in weights and node not in paths and given[node]]
    slot_names = {weight: given[slot] for slot, (weight, _) in sorted(slots.items())}
    for node in listed:
        nodes[node].name = _name_in_slot(given[node], slot_names.get(node, ""))
    validation.make_names_unique([nodes[node] for node in listed])
    taken = set(chosen.values())
    for node in listed:
        if nodes[node].name in taken:
            nodes[node].name += "#1of1"

    repeats = Counter(given.values())
    for node in (node for node in nodes if node not in weights):
        if repeats[given[node]] == 1 and not attribute_names.UNNAMED.fullmatch(given[node]):
            nodes[node].name = given[node]
        elif node in slots:
            nodes[node].name = f"{nodes[slots[node][0]].name}/{slots[node][1]}"
        elif node in routes:
            nodes[node].name = attribute_names.spelled(routes[node].names) or given[node]


def _name_in_slot(name: str, slot_name: str) -> str:
    """Keras 3 may call every kernel `net/kernel`, yet a slot `adam/net_dense_1_kernel_momentum`."""
    scope, slash, leaf = name.rpartition("/")
    flat, start = slot_name.rpartition("/")[2], f"{scope}{slash}".replace("/", "_")
    layer, found, _ = flat.removeprefix(start).rpartition(f"_{leaf}_")
    return f"{scope}{slash}{layer}/{leaf}" if found and flat.startswith(start) else name
