"""Names and roles in the older layout, where each layer's group holds its weights by name."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.keras.hdf5 import Group
from tb_ckpt_plugin.formats.keras.layer_weights import STATISTICS
from tb_ckpt_plugin.model.variable import Variable

_STEP = re.compile(r"iter(ations?)?(_\d+)?")
_TOP_LEVEL = "top_level_model_weights"
#: How many scopes, such as `training/Adam/`, may come before a weight's name in a slot's.
_LEADING_SCOPES = 4


def is_legacy(root: Group) -> bool:
    return "layer_names" in root.attributes or "model_weights" in root.groups


def name_variables(root: Group, frozen_layers: set[str]) -> tuple[list[Variable], int | None]:
    """The variables in the model's order, and the optimizer's step."""
    model = root.groups.get("model_weights", root)
    layers = {group.path: group for group in model.all_groups()}
    #: Each weight -> its layer, and the name that Keras gave it.
    weights: dict[Variable, tuple[str, str]] = {}
    for layer in dict.fromkeys(
        [*model.attributes.get("layer_names", ()), _TOP_LEVEL, *model.groups]
    ):
        group = layers.get(f"{model.path}/{layer}".lstrip("/"))
        for variable, given in _listed(group) if group else ():
            weights.setdefault(variable, (layer, given))
    short = {variable: _weight_name(*place) for variable, place in weights.items()}
    repeats = Counter(short.values())
    named: dict[Variable, str] = {}
    for variable, (layer, given) in weights.items():
        name = short[variable]
        if repeats[name] > 1 and not name.startswith(f"{layer}/"):
            name = f"{layer}/{name}"
        if given.endswith("seed_generator_state"):
            variable = replace(variable, role="other")
        elif layer in frozen_layers or given.endswith(STATISTICS):
            variable = replace(variable, trainable=False)
        named[replace(variable, name=name)] = given

    optimizer = root.groups.get("optimizer_weights")
    state = dict(_listed(optimizer)) if optimizer else {}
    counters = (v for v, given in state.items() if _STEP.fullmatch(given.rpartition("/")[2]))
    step = next(map(details.scalar_count, counters), None)
    return root.with_remaining([*named, *_linked(state, named)]), step


def _listed(group: Group) -> Iterator[tuple[Variable, str]]:
    """The variables below `group` in the order of its list, each with its name there."""
    below = {variable.key[len(group.path) + 1 :]: variable for variable in group.all_variables()}
    listed = [name for name in group.attributes.get("weight_names", ()) if name in below]
    for name in dict.fromkeys([*listed, *below]):
        yield below[name], name.removesuffix(":0")


def _weight_name(layer: str, given: str) -> str:
    """From the layer's name on, without the model's before it, as in the newer layout."""
    if layer == _TOP_LEVEL:
        return given
    if (start := f"/{given}".find(f"/{layer}/")) >= 0:
        return given[start:]
    scope, has_scope, rest = given.partition("/")
    # A model that was built twice in one graph has its scopes numbered again: `dense_1_1/kernel`.
    if has_scope and scope.rpartition("_")[0] == layer and scope.rpartition("_")[2].isdigit():
        return f"{layer}/{rest}"
    return given if has_scope else f"{layer}/{given}"


def _linked(state: dict[Variable, str], weights: dict[Variable, str]) -> Iterator[Variable]:
    """Slots are called `Adam/<weight>/m`, `Adam/m/<weight>` or `adam/<flat weight>_momentum`."""
    repeats = Counter(given.replace("/", "_") for given in weights.values())
    flattened = ((given.replace("/", "_"), weight) for weight, given in weights.items())
    by_flat_name = {flat: weight for flat, weight in flattened if repeats[flat] == 1}
    for variable, given in state.items():
        for flat, slot in _ways_to_split(given):
            if (weight := by_flat_name.get(flat)) and variable.shape:
                variable = replace(variable, slot_of=weight.name, slot=slot)
                break
        yield replace(variable, name=given, role="optimizer")


def _ways_to_split(given: str) -> Iterator[tuple[str, str]]:
    """The ways to take a slot's name as a weight's flattened name and a kind of slot."""
    parts = given.split("/")
    for cut in range(1, min(len(parts), _LEADING_SCOPES)):
        yield "_".join(parts[cut:-1]), parts[-1]
        yield "_".join(parts[cut:]), parts[cut - 1]
    words = parts[-1].rsplit("_", 3)
    for cut in range(1, len(words)):
        yield "_".join(words[:-cut]), "_".join(words[-cut:])
