"""Puts an optimizer's state under its weights. A state dict knows them only by position."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin.formats.conventions import details, slots
from tb_ckpt_plugin.formats.pytorch.records import as_dict
from tb_ckpt_plugin.formats.pytorch.tree import Leaf, Tree
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Variable

_BUFFERS = ("running_mean", "running_var")
#: Slots that are known to have the shape of their weight. Factored and 8-bit ones do not.
_FULL_SIZE = {
    *("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "exp_inf", "momentum_buffer", "square_avg"),
    *("grad_avg", "acc_delta", "sum", "ax", "prev", "next_m", "next_v"),
}


class Parameter(NamedTuple):
    """One place in an optimizer's list."""

    group: int
    #: Slot name -> its variable.
    slots: dict[str, Variable]
    #: Since PyTorch 2.6, an optimizer that was given named parameters saves their names.
    name: str | None
    #: Known at once if the optimizer was pickled whole.
    weight: Variable | None

    @property
    def shape(self) -> Shape | None:
        return next((slot.shape for name, slot in self.slots.items() if name in _FULL_SIZE), None)


def parameter_lists(tree: Tree, leaves: Sequence[Leaf]) -> Iterator[list[Parameter]]:
    """The parameters of each optimizer, through all of its groups."""
    if not tree.optimizers:
        return
    by_holder: dict[tuple[str, ...], dict[str, Variable]] = defaultdict(dict)
    by_node: dict[int, Variable] = {}
    for place, variable, node in leaves:
        by_holder[place.parts[:-1]][place.parts[-1]] = variable
        by_node.setdefault(id(node), variable)
    seen = set()
    for place, optimizer in tree.optimizers:
        if id(optimizer["param_groups"]) in seen:
            continue
        seen.add(id(optimizer["param_groups"]))
        labels = tree.state_labels(optimizer)
        yield [
            Parameter(
                group,
                by_holder.get((*place.parts, "state", labels[key]), {}) if key in labels else {},
                name if isinstance(name, str) else None,
                by_node.get(id(key)),
            )
            for group, key, name in _members(optimizer["param_groups"], seen)
        ]


def _members(groups: object, seen: set[int]) -> Iterator[tuple[int, Any, object]]:
    for number, group in enumerate(map(as_dict, groups if isinstance(groups, list) else ())):
        keys, names = group.get("params"), group.get("param_names")
        if isinstance(keys, list) and id(keys) not in seen:
            seen.add(id(keys))
            has_names = isinstance(names, list) and len(names) == len(keys)
            for position, key in enumerate(keys):
                usable = None if isinstance(key, tuple | list | dict) else key
                yield number, usable, names[position] if names and has_names else None


def stored_step(tree: Tree) -> int | None:
    """The first optimizer's count of updates: a tensor since PyTorch 1.12, and a number before."""
    state = as_dict(tree.optimizers[0][1]["state"]) if tree.optimizers else {}
    counters = (each["step"] for each in map(as_dict, state.values()) if "step" in each)
    counter = next(counters, None)
    stored = next((leaf.variable for leaf in tree.leaves if leaf.node is counter), None)
    return details.scalar_count(stored) if stored else details.whole_number(counter)


def link(
    variables: Sequence[Variable],
    lists: Sequence[Sequence[Parameter]],
    model: Sequence[Variable],
    in_model_order: bool,
) -> list[Variable]:
    """`variables`, with each slot named after its weight in `model` where that can be told."""
    linked = {variable.key: variable for variable in variables}
    for parameters in lists:
        for parameter, weight, guess in _owners(parameters, model, in_model_order):
            for kind, slot in parameter.slots.items():
                name = f"optimizer/{weight.name}/{kind}"
                linked[slot.key] = replace(
                    linked[slot.key], name=name, slot_of=weight.name, slot=kind, slot_guess=guess
                )
    return list(linked.values())


def _owners(
    parameters: Sequence[Parameter], model: Sequence[Variable], in_model_order: bool
) -> Iterator[tuple[Parameter, Variable, str | None]]:
    candidates = [
        weight
        for weight in model
        if dtypes.kind(weight.dtype) in ("float", "complex")
        and not (weight.tied_to or weight.name.endswith(_BUFFERS))
    ]
    by_name = {weight.name: weight for weight in candidates}
    shapes = [parameter.shape for parameter in parameters]
    # One group is `model.parameters()`. Several were picked by hand, and often sorted by name.
    in_model_order &= len({parameter.group for parameter in parameters}) == 1
    by_position = slots.owners(shapes, candidates, in_model_order=in_model_order)
    for position, parameter in enumerate(parameters):
        named = by_name.get(parameter.name or "")
        if named and parameter.shape not in (None, named.shape):
            continue
        if weight := parameter.weight or named:
            yield parameter, weight, None
        elif weight := by_position.get(position):
            yield parameter, weight, slots.GUESS
