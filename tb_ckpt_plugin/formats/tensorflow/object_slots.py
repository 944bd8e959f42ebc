"""Which weight each optimizer slot in an object graph belongs to."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from tb_ckpt_plugin.formats.tensorflow.object_graph import ObjectGraph

#: Slot -> its weight and its name.
Slots = dict[int, tuple[int, str]]


def find_slots(
    graph: ObjectGraph,
    optimizers: Collection[int],
    state: Collection[int],
    weights: Collection[int],
) -> Slots:
    """`state` is every variable that only optimizers hold."""
    slots = dict(_by_name(graph, state, weights))
    for optimizer in optimizers:
        slots.update((slot, owner) for slot, owner in _by_list(graph, optimizer) if slot in state)
        slots.update(
            (slot, (weight, name)) for weight, name, slot in graph.slots.get(optimizer, ())
        )
    return {slot: owner for slot, owner in slots.items() if owner[0] in weights and slot in state}


def _by_list(graph: ObjectGraph, optimizer: int) -> Iterator[tuple[int, tuple[int, str]]]:
    """Keras 3 keeps a list for each kind of slot, in step with its list of weights."""
    weights = graph.members(optimizer, "_trainable_variables")
    for attribute in graph.children[optimizer]:
        if attribute not in ("_variables", "_trainable_variables"):
            name = attribute.lstrip("_").removeprefix("model_variables_")
            name = re.sub("ies$", "y", name) if name.endswith("ies") else name.removesuffix("s")
            for position, slot in graph.members(optimizer, attribute).items():
                if position in weights:
                    weight = weights[position]
                    yield slot, (weight, _kind_in_name(graph, slot, weight) or name)


def _kind_in_name(graph: ObjectGraph, slot: int, weight: int) -> str | None:
    """`average` in `adam/fc_kernel_average`, which is all that Keras's other formats know it by."""
    slot_name, weight_name = (graph.variables.get(node, ("", ""))[1] for node in (slot, weight))
    _, found, kind = slot_name.rpartition(weight_name.rpartition("/")[2] + "_")
    return kind if len(found) > 1 and "/" not in kind and not kind.isdigit() else None


def _by_name(
    graph: ObjectGraph, state: Collection[int], weights: Collection[int]
) -> Iterator[tuple[int, tuple[int, str]]]:
    """Keras 2.11 and later call a slot `Adam/m/<weight>`; Keras 3 `adam/<weight>_momentum`."""
    given = {node: graph.variables[node][1] for node in weights}
    repeats = Counter(given.values())
    by_name = {name: node for node, name in given.items() if repeats[name] == 1}
    by_flat_name = {name.replace("/", "_"): node for name, node in by_name.items()}
    for node in state:
        parts = graph.variables[node][1].split("/", 5)
        flat_weight, _, suffix = parts[-1].rpartition("_")
        if flat_weight in by_flat_name:
            yield node, (by_flat_name[flat_weight], suffix)
        for cut in range(1, len(parts)):
            if (weight := "/".join(parts[cut:])) in by_name:
                yield node, (by_name[weight], parts[cut - 1])
                break
