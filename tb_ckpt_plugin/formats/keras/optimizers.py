"""An optimizer in the newer layout: a numbered list of its counters, and then of its slots."""

from collections.abc import Sequence
from typing import Any

from tb_ckpt_plugin.core import dtypes
from tb_ckpt_plugin.core.variable import Variable
from tb_ckpt_plugin.formats import details, documents, slots
from tb_ckpt_plugin.formats.keras.hdf5 import Group
from tb_ckpt_plugin.formats.keras.layer_weights import without_number

#: The slots that each optimizer makes for one weight before it turns to the next.
_SLOTS = {
    **dict.fromkeys(("adam", "adamw", "nadam", "lamb"), ("momentum", "velocity")),
    **dict.fromkeys(("sgd", "lion"), ("momentum",)),
    "adadelta": ("accumulated_grad", "accumulated_delta_var"),
    "adagrad": ("accumulator",),
    "adamax": ("momentum", "norm"),
    "ftrl": ("accumulator", "linear"),
    "rmsprop": ("velocity",),
}


def _name(group: Group) -> str:
    return (group.groups["vars"].text("name") if "vars" in group.groups else None) or ""


def _kind(name: str) -> str:
    """`AdamW`, and `adam_w_1` as Keras calls an instance of it, are both `adamw`."""
    return without_number(name).replace("_", "").lower()


def _is_counter(variable: Variable | None) -> bool:
    return variable is not None and not variable.shape and dtypes.kind(variable.dtype) == "int"


def is_optimizer(attribute: str, group: Group) -> bool:
    first = group.groups["vars"].variables.get("0") if "vars" in group.groups else None
    is_called_so = "optimizer" in attribute or _kind(_name(group)) in _SLOTS
    return attribute == "optimizer" or (is_called_so and _is_counter(first))


def declared(model: dict[str, Any]) -> dict[str, Any]:
    """The optimizer's entry in a model's config, where it may be no more than `"adam"`."""
    entry = documents.object_at(model, "compile_config").get("optimizer")
    return entry if isinstance(entry, dict) else {"class_name": entry}


def name_state(
    group: Group, entry: dict[str, Any], weights: Sequence[Variable], in_order: bool
) -> int | None:
    """Mark the state, put it under those `weights` that are certain, and give its step."""
    config = documents.object_at(entry, "config")
    state = group.groups["vars"].all_variables() if "vars" in group.groups else []
    for variable in group.all_variables():
        variable.role = "optimizer"
    # Mixed precision wraps the optimizer in one that scales the loss.
    if inner := group.groups.get("inner_optimizer"):
        return name_state(inner, documents.object_at(config, "inner_optimizer"), weights, in_order)
    if not (state and _is_counter(state[0])):
        return None
    class_name = entry.get("class_name")
    kind = _kind(class_name if isinstance(class_name, str) else _name(group))
    name = _name(group) or (kind if kind in _SLOTS else "optimizer")
    state[0].name = f"{name}/iteration"
    # A schedule leaves no learning rate.
    if _name(group) and kind in _SLOTS and [v.shape for v in state[1:2]] == [()]:
        state[1].name = f"{name}/learning_rate"
    if kind in _SLOTS and not (config.get("use_ema") or config.get("gradient_accumulation_steps")):
        _link(
            [v for v in state if v.shape],
            name,
            _SLOTS[kind],
            [w for w in weights if w.shape],
            in_order,
        )
    return details.scalar_count(state[0])


def _link(
    state: list[Variable],
    name: str,
    kinds: tuple[str, ...],
    weights: Sequence[Variable],
    in_order: bool,
) -> None:
    runs = [state[start : start + len(kinds)] for start in range(0, len(state), len(kinds))]
    # Averages, accumulators and AMSGrad add lists of their own, and then nothing is certain.
    if len(runs) > len(weights) or len(state) % len(kinds):
        return
    if any(slot.shape != run[0].shape for run in runs for slot in run):
        return
    shapes = [run[0].shape for run in runs]
    for position, weight in slots.owners(shapes, weights, in_model_order=in_order).items():
        for slot, kind in zip(runs[position], kinds, strict=True):
            slot.name = f"{name}/{weight.name.replace('/', '_')}_{kind}"
            slot.slot_of, slot.slot = weight.name, kind
