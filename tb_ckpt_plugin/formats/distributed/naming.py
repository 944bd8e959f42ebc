"""Names, roles and slots, which are those that `torch.save` of the same state dict would give."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tb_ckpt_plugin.formats.pytorch import contents
from tb_ckpt_plugin.formats.pytorch.tree import Leaf, Location
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.variable import StackedAxis, Variable

Path = tuple[str, ...]

_MEGATRON_OPTIMIZER = re.compile(r"((?:chained_\d+\.)?optimizer)\.(.+)")
_STATE = re.compile(r"(.*?)\.state\.(.+)")
#: Megatron leaves the number out of the name of what it stacks.
_STACKED: dict[StackedAxis, re.Pattern[str]] = {
    "layer": re.compile(r"(^|\.)layers\.(?!\d)"),
    "expert": re.compile(r"\.experts\.experts\.(?!\d)"),
}


def paths_of(keys: Sequence[str], recorded: Mapping[str, Path]) -> dict[str, Path]:
    """Each key's path, without an outer key like `app` in `{"app": {"model": …, "optim": …}}`."""
    paths = {key: recorded.get(key) or _unrecorded_path(key) for key in keys}
    is_held = len({path[0] for path in paths.values()}) == 1 and min(map(len, paths.values())) > 1
    if is_held and any(len(path) > 2 and path[1] in contents.WRAPPERS for path in paths.values()):
        return {key: path[1:] for key, path in paths.items()}
    return paths


def _unrecorded_path(key: str) -> Path:
    match = _MEGATRON_OPTIMIZER.fullmatch(key)
    return match.groups() if match else (key,)


def named(found: Sequence[Variable], paths: Mapping[str, Path]) -> list[Variable]:
    leaves = [
        Leaf(Location(paths[v.key]), replace(v, key="/".join(paths[v.key])), None) for v in found
    ]
    optimizers = {paths[v.key][:1] for v in found if _MEGATRON_OPTIMIZER.fullmatch(v.key)}
    keys = {variable.key for variable in found}
    described = [
        # A name must not hide another variable's key.
        replace(leaf.variable, key=v.key, name=v.key)
        if leaf.variable.name in keys
        else replace(leaf.variable, key=v.key)
        for v, leaf in zip(found, contents.described(leaves, optimizers), strict=True)
    ]
    return _with_slots(described, paths)


def _with_slots(found: list[Variable], paths: Mapping[str, Path]) -> list[Variable]:
    """An optimizer's state is saved under the name that its weight has within its own model."""
    states = {v: m for v in found if v.role == "optimizer" and (m := _STATE.fullmatch(v.key))}
    weights = [variable for variable in found if variable.role == "weight"]
    counts = Counter(paths[weight.key][-1] for weight in weights)
    owners = {paths[w.key][-1]: w for w in weights if counts[paths[w.key][-1]] == 1}
    # With one optimizer, a second model is an average or a reference, and not the one in training.
    if len({match[1] for match in states.values()}) == 1:
        owners |= {weight.name: weight for weight in weights}
    linked = {}
    for variable, match in states.items():
        parsed = names.parse(match[2])
        weight, slot = owners.get(parsed.scope), parsed.leaf
        if weight is None:  # Megatron puts the slot first, and may flatten the values.
            slot, _, name = match[2].partition(".")
            weight = owners.get(name)
            weight = weight if weight and weight.shape == variable.shape else None
        if weight:
            name = f"optimizer/{weight.name}/{slot}"
            linked[variable] = replace(variable, name=name, slot_of=weight.name, slot=slot)
    return [linked.get(variable, variable) for variable in found]


def with_stacked_axes(variable: Variable) -> Variable:
    """For a variable of Megatron's."""
    axes = tuple(axis for axis, pattern in _STACKED.items() if pattern.search(variable.key))
    return replace(variable, stacked=axes) if 0 < len(axes) <= len(variable.shape) else variable
