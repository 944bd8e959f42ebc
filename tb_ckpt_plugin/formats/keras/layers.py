"""Names and roles in the newer layout, whose paths follow classes and attributes.

`layers/dense_1/vars/0` is the first weight of the second Dense layer. The author's name for that
layer is an attribute of `vars` in recent versions, and otherwise only in the model's config.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.keras import layer_weights, optimizers
from tb_ckpt_plugin.formats.keras.hdf5 import Group
from tb_ckpt_plugin.formats.keras.layer_weights import snake_case, without_number
from tb_ckpt_plugin.formats.keras.weight_order import LayerPath, PathStep
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.variable import Variable

_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies")
_NOT_MODEL = {"metrics", "_metrics", "seed_generator", "_loss_tracker", "_compile_metrics"}
#: The attributes under which Keras's layers keep others, in the order in which they make them.
#: Each gives the class and the name of the inner layer, where those are always the same.
_PARTS = {
    "query_dense": ("einsum_dense", "query"),
    "key_dense": ("einsum_dense", "key"),
    "value_dense": ("einsum_dense", "value"),
    "output_dense": ("einsum_dense", "attention_output"),
    "forward_layer": ("", ""),
    "backward_layer": ("", ""),
}
_RECURRENT = ("lstm", "gru", "simple_rnn", "conv_lstm")
_ATTENTION = ("multi_head_attention", "grouped_query_attention")


class Layer(NamedTuple):
    group: Group
    #: Its class in snake case, if that is known.
    kind: str
    name: str
    config: dict[str, Any]


def name_variables(
    root: Group, model: dict[str, Any], keras_2: bool
) -> tuple[list[Variable], int | None]:
    """The variables in the model's order, and the optimizer's step. `model` is its config."""
    walk = _Walk(root, documents.object_at(model, "config"), keras_2)
    repeats = Counter(variable.name for variable in walk.full_names)
    named = {
        variable: replace(variable, name=full_name) if repeats[variable.name] > 1 else variable
        for variable, full_name in walk.full_names.items()
    }
    trained = {path: [named[weight] for weight in own] for path, own in walk.trained.items()}
    found = [variable for variable in named.values() if variable.role == "weight"]
    steps = []
    for group in walk.optimizers:
        entry = optimizers.declared(model) if group.path == "optimizer" else {}
        state, step = optimizers.named_state(group, entry, trained)
        found += [replace(state.get(v.key, v), role="optimizer") for v in group.all_variables()]
        steps += [] if step is None else [step]
    return root.with_remaining([*found, *named.values()]), max(steps, default=None)


def frozen_names(model: dict[str, Any]) -> set[str]:
    """The model's own layers that its config marks as not trainable."""
    entries = listed(documents.object_at(model, "config"))
    configs = (documents.object_at(layer, "config") for layer in entries)
    return {_text(config.get("name")) for config in configs if config.get("trainable") is False}


class _Walk:
    def __init__(self, root: Group, config: dict[str, Any], keras_2: bool) -> None:
        #: Each variable of a layer -> its name under all the layers around it.
        self.full_names: dict[Variable, str] = {}
        self.optimizers: list[Group] = []
        #: The weights with an axis that an optimizer may have, by the path to their layer.
        self.trained: dict[LayerPath, list[Variable]] = {}
        self._keras_2 = keras_2
        self._visit(Layer(_with_slashes(root), "", "", config), (), (), (), True)

    def _visit(
        self,
        layer: Layer,
        scope: tuple[str, ...],
        full: tuple[str, ...],
        path: LayerPath,
        is_model: bool,
    ) -> None:
        own = layer.group.groups.get("vars")
        weights = own.all_variables() if own else []
        positions = [weight.key.rpartition("/")[2] for weight in weights]
        numbered = positions == [str(number) for number in range(len(weights))]
        kind = layer.kind if numbered else ""
        given = layer_weights.weight_names(kind, weights, layer.config, self._keras_2)
        trained = []
        for weight, position, name in zip(weights, positions, given, strict=True):
            if not is_model:
                weight = replace(weight, role="other")
            elif name in layer_weights.UNTRAINED or layer.config.get("trainable") is False:
                weight = replace(weight, trainable=False)
            elif name and layer.config.get("trainable") is True:
                weight = replace(weight, trainable=True)
            if scope:
                weight = replace(weight, name="/".join((*scope, name or position)))
            self.full_names[weight] = "/".join((*full, name or position))
            if weight.role == "weight" and weight.shape and weight.trainable is not False:
                trained.append(weight)
        if trained:
            self.trained[path] = trained
        for number, (attribute, child, in_order) in enumerate(_children(layer)):
            if optimizers.is_optimizer(attribute, child.group):
                self.optimizers.append(child.group)
                continue
            # Keras leaves lists, and nested Functional models, out of a weight's path.
            is_list = "vars" not in child.group.groups and attribute not in _NOT_MODEL
            is_silent = is_list or child.kind == "functional"
            inner = scope if is_silent else (*scope, child.name)
            whole = full if attribute in _LAYER_LISTS else (*full, child.name)
            onward = (*path, PathStep(number, in_order))
            self._visit(child, inner, whole, onward, is_model and attribute not in _NOT_MODEL)


def _children(layer: Layer) -> Iterator[tuple[str, Layer, bool]]:
    """Each with its attribute, and whether they are known to come in the model's order."""
    groups = {name: group for name, group in layer.group.groups.items() if name != "vars"}
    if "vars" not in layer.group.groups and layer.group.path:
        yield from (("", child, layer.group.in_order) for child in _in_list(layer, groups))
        return
    rank = {attribute: place for place, attribute in enumerate(_PARTS)}
    in_order = all(
        name.lstrip("_") in rank
        for name, group in groups.items()
        if group.has_variables()
        if name not in _NOT_MODEL and not optimizers.is_optimizer(name, group)
    )
    for name in sorted(
        groups, key=lambda n: (rank.get(n.lstrip("_"), len(rank)), names.natural(n))
    ):
        yield name, _in_attribute(layer, name, groups[name]), in_order


def listed(config: dict[str, Any]) -> list[Any]:
    entries = config.get("layers")
    return entries if isinstance(entries, list) else []


def _in_list(holder: Layer, groups: dict[str, Group]) -> Iterator[Layer]:
    """The members of a list are called after their classes, and numbered within each class."""
    declared = defaultdict(list)
    for entry in listed(holder.config):
        if isinstance(class_name := documents.object_at(entry).get("class_name"), str):
            declared[snake_case(class_name)].append(documents.object_at(entry, "config"))
    stored = defaultdict(list)
    for name in sorted(groups, key=names.natural):
        stored[without_number(name)].append(name)
    configs: dict[str, dict[str, Any]] = {}
    for kind, of_kind in stored.items():
        # The numbers may skip, so only their order counts.
        if len(declared[kind]) == len(of_kind):
            configs.update(zip(of_kind, declared[kind], strict=True))
    for name, group in groups.items():
        config = configs.get(name, {})
        given = group.given_name or _text(config.get("name")) or name
        yield Layer(group, without_number(name), given, config)


def _in_attribute(holder: Layer, attribute: str, group: Group) -> Layer:
    if attribute in _LAYER_LISTS:
        return Layer(group, "", attribute, holder.config)
    plain = attribute.lstrip("_")
    author_name = group.given_name
    frozen = {"trainable": holder.config["trainable"]} if "trainable" in holder.config else {}
    if plain.endswith("_dense") and plain in _PARTS and _is_attention(holder):
        kind, name = _PARTS[plain]
        return Layer(group, kind, author_name or name, frozen)
    is_direction = plain in ("forward_layer", "backward_layer")
    declared = documents.object_at(holder.config, plain)
    declared = declared or (documents.object_at(holder.config, "layer") if is_direction else {})
    config = documents.object_at(declared, "config")
    name = _text(config.get("name"))
    if is_direction and name and not name.startswith(("forward_", "backward_")):
        name = plain.removesuffix("layer") + name
    kind = snake_case(_text(declared.get("class_name")))
    if plain == "cell" and not kind and holder.kind.startswith(_RECURRENT):
        kind = name = f"{holder.kind}_cell"
    # A layer that its author did not name is called after its class.
    kind = kind or without_number(author_name or "")
    return Layer(group, kind, author_name or name or plain, frozen | config)


def _is_attention(layer: Layer) -> bool:
    parts = {name.lstrip("_") for name in layer.group.groups}
    return layer.kind in _ATTENTION or {"softmax", "dropout_layer", "query_dense"} <= parts


def _text(value: object) -> str:
    return documents.valid_text(value) if isinstance(value, str) else ""


def _with_slashes(root: Group) -> Group:
    """Keras 2 on Windows joins paths with backslashes, which HDF5 takes as part of a name."""
    for name in [name for name in root.groups if "\\" in name]:
        root.below(name.split("\\")).merge(root.groups.pop(name))
    return root
