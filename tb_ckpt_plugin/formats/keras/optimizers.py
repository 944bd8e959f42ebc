"""An optimizer in the newer layout: a numbered list of its counters, and then of its slots."""

from typing import Any

from msgspec.structs import replace

from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.conventions import details, slots
from tb_ckpt_plugin.formats.keras import slot_lists, weight_order
from tb_ckpt_plugin.formats.keras.hdf5 import Group
from tb_ckpt_plugin.formats.keras.layer_weights import without_number
from tb_ckpt_plugin.formats.keras.slot_lists import OPTIMIZERS
from tb_ckpt_plugin.formats.keras.weight_order import LayerPath
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.variable import Variable


def _kind(name: str) -> str:
    """`AdamW`, and `adam_w_1` as Keras calls an instance of it, are both `adamw`."""
    return without_number(name).replace("_", "").lower()


def _is_counter(variable: Variable | None) -> bool:
    return variable is not None and not variable.shape and dtypes.kind(variable.dtype) == "int"


def is_optimizer(attribute: str, group: Group) -> bool:
    first = group.groups["vars"].variables.get("0") if "vars" in group.groups else None
    is_called_so = "optimizer" in attribute or _kind(group.given_name or "") in OPTIMIZERS
    return attribute == "optimizer" or (is_called_so and _is_counter(first))


def declared(model: dict[str, Any]) -> dict[str, Any]:
    """The optimizer's entry in a model's config, where it may be no more than `"adam"`."""
    entry = documents.object_at(model, "compile_config").get("optimizer")
    return entry if isinstance(entry, dict) else {"class_name": entry}


def named_state(
    group: Group, entry: dict[str, Any], layers: dict[LayerPath, list[Variable]]
) -> tuple[dict[str, Variable], int | None]:
    """The state that can be named, by key, and the optimizer's step."""
    config = documents.object_at(entry, "config")
    state = group.groups["vars"].all_variables() if "vars" in group.groups else []
    # Mixed precision wraps the optimizer in one that scales the loss.
    if inner := group.groups.get("inner_optimizer"):
        return named_state(inner, documents.object_at(config, "inner_optimizer"), layers)
    if not (state and _is_counter(state[0])):
        return {}, None
    class_name = entry.get("class_name")
    kind = _kind(class_name if isinstance(class_name, str) else group.given_name or "")
    name = group.given_name or (kind if kind in OPTIMIZERS else "optimizer")
    named = [replace(state[0], name=f"{name}/iteration")]
    # A schedule leaves no learning rate.
    if group.given_name and kind in OPTIMIZERS and [v.shape for v in state[1:2]] == [()]:
        named.append(replace(state[1], name=f"{name}/learning_rate"))
    if kind in OPTIMIZERS:
        weight_count = sum(map(len, layers.values()))
        runs = slot_lists.by_weight([v for v in state if v.shape], kind, config, weight_count)
        shapes = [next(iter(run.values())).shape for run in runs]
        for position, weight in weight_order.owners(shapes, layers).items():
            for slot_kind, slot in runs[position].items():
                flat = f"{name}/{weight.name.replace('/', '_')}_{slot_kind}"
                linked = replace(slot, name=flat, slot_of=weight.name, slot=slot_kind)
                named.append(replace(linked, slot_guess=slots.GUESS))
    return {variable.key: variable for variable in named}, details.scalar_count(state[0])
