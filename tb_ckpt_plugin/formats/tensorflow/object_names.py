"""Names, roles and order in a TF2 checkpoint, from its object graph.

A key is only the shortest route to a variable. In Keras 3 that often runs through the optimizer's
list of weights, which shifts whenever a layer is frozen, so keys say little.
"""

import itertools
from collections import Counter

from msgspec.structs import replace

from tb_ckpt_plugin.formats.tensorflow import attribute_names
from tb_ckpt_plugin.formats.tensorflow.object_graph import ObjectGraph, Route
from tb_ckpt_plugin.formats.tensorflow.object_slots import Slots, find_slots
from tb_ckpt_plugin.model import names, validation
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
#: These attributes hold state that is not part of the model.
_NOT_MODEL = {"metrics", "_metrics", "layer_metrics", "_loss_tracker", "seed_generator"}


def apply(variables: list[Variable], graph: ObjectGraph) -> list[Variable]:
    """`variables`, so far named after their keys, with names and roles and in order."""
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
    trainable = _trainable(graph, nodes, trained, in_model)

    def described(node: int, name: str) -> Variable:
        role = nodes[node].role
        if node in state:
            role = "optimizer"
        elif node not in weights or graph.variables[node][1].endswith("seed_generator_state"):
            role = "other"
        is_trainable = trainable.get(node) if role == "weight" else None
        return replace(nodes[node], name=name, role=role, trainable=is_trainable)

    def place(node: int) -> tuple[bool, bool, tuple[int, ...], int]:
        route = by_attribute.get(node) or in_model.get(node)
        return node not in weights, route is None, route.places if route else (), node

    nodes = {node: nodes[node] for node in sorted(nodes, key=place)}
    slots = find_slots(graph, optimizers, state, weights)
    chosen = _names(graph, nodes, slots, by_attribute, weights)
    found = [*itertools.starmap(described, chosen.items()), *by_key.values()]
    found.sort(key=lambda variable: ROLES.index(variable.role))
    final = {variable.key: variable for variable in validation.with_unique_names(found)}
    for slot, (weight, kind) in slots.items():
        key, owner = nodes[slot].key, final[nodes[weight].key]
        final[key] = replace(final[key], slot_of=owner.name, slot=kind)
    return list(final.values())


def _trainable(
    graph: ObjectGraph, nodes: dict[int, Variable], trained: set[int], routes: dict[int, Route]
) -> dict[int, bool]:
    """Whether each node is trainable, for those of which the graph tells."""
    trainable = trained | {weight for slots in graph.slots.values() for weight, _, _ in slots}
    # An optimizer's list says nothing about models of which it trains no weight.
    models = {routes[node].names[:1] for node in trained if node in routes}
    known = {node for node in nodes if node in routes and routes[node].names[:1] in models}
    for node, children in enumerate(graph.children):
        if "trainable_variables" in children:
            trainable.update(graph.members(node, "trainable_variables").values())
            known.update(graph.members(node, "variables").values())
    return {node: node in trainable for node in trainable | known}


def _names(
    graph: ObjectGraph,
    nodes: dict[int, Variable],
    slots: Slots,
    routes: dict[int, Route],
    weights: set[int],
) -> dict[int, str]:
    given = {node: graph.variables[node][1] for node in nodes}
    paths = {node: routes[node].names for node in nodes if node in weights and node in routes}
    chosen = attribute_names.choose(given, paths)
    named = {node: chosen.get(node) or variable.name for node, variable in nodes.items()}

    # Keras 3 saves the weights of layers in a plain list only through the optimizer.
    listed = [node for node in nodes if node in weights and node not in paths and given[node]]
    slot_names = {weight: given[slot] for slot, (weight, _) in sorted(slots.items())}
    guessed = names.numbered([_name_in_slot(given[n], slot_names.get(n, "")) for n in listed])
    taken = set(chosen.values())
    for node, name in zip(listed, guessed, strict=True):
        named[node] = f"{name}#1of1" if name in taken else name

    repeats = Counter(given.values())
    for node in (node for node in nodes if node not in weights):
        if repeats[given[node]] == 1 and not attribute_names.UNNAMED.fullmatch(given[node]):
            named[node] = given[node]
        elif node in slots:
            named[node] = f"{named[slots[node][0]]}/{slots[node][1]}"
        elif node in routes:
            named[node] = attribute_names.path_name(routes[node].names) or given[node]
    return named


def _name_in_slot(name: str, slot_name: str) -> str:
    """Keras 3 may call every kernel `net/kernel`, yet a slot `adam/net_dense_1_kernel_momentum`."""
    scope, slash, leaf = name.rpartition("/")
    flat, start = slot_name.rpartition("/")[2], f"{scope}{slash}".replace("/", "_")
    layer, found, _ = flat.removeprefix(start).rpartition(f"_{leaf}_")
    return f"{scope}{slash}{layer}/{leaf}" if found and flat.startswith(start) else name
