"""An optimizer in the newer layout: a numbered list of its counters, and then of its slots."""

import itertools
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


def _is_counter(variable: Variable | None) -> bool:
    return variable is not None and not variable.shape and dtypes.kind(variable.dtype) == "int"


def is_optimizer(attribute: str, group: Group) -> bool:
    first = group.groups["vars"].variables.get("0") if "vars" in group.groups else None
    is_called_so = "optimizer" in attribute or without_number(_name(group)).lower() in _SLOTS
    return attribute == "optimizer" or (is_called_so and _is_counter(first))


def declared_class(model: dict[str, Any]) -> object:
    """The optimizer's class in a model's config, where it may be no more than `"adam"`."""
    declared = documents.object_at(model, "compile_config").get("optimizer")
    return declared.get("class_name") if isinstance(declared, dict) else declared


def name_state(
    group: Group, class_name: object, weights: Sequence[Variable], in_order: bool
) -> int | None:
    """Mark the state, put it under those `weights` that are certain, and give its step."""
    state = group.groups["vars"].all_variables() if "vars" in group.groups else []
    for variable in group.all_variables():
        variable.role = "optimizer"
    # Mixed precision wraps the optimizer in one that scales the loss.
    if inner := group.groups.get("inner_optimizer"):
        return name_state(inner, None, weights, in_order)
    if not (state and _is_counter(state[0])):
        return None
    name = _name(group) or (class_name.lower() if isinstance(class_name, str) else "")
    kind = class_name.lower() if isinstance(class_name, str) else without_number(name).lower()
    state[0].name = f"{name or 'optimizer'}/iteration"
    scalars = len(list(itertools.takewhile(lambda variable: not variable.shape, state)))
    # A schedule leaves no learning rate, and Nadam has one more scalar after it.
    if _name(group) and kind in _SLOTS and scalars == (3 if kind == "nadam" else 2):
        state[1].name = f"{name}/learning_rate"
    if kinds := _SLOTS.get(kind):
        _link(state[scalars:], name, kinds, weights, in_order)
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
