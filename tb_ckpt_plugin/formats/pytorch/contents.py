"""Names, roles, step and details of one PyTorch file."""

import re
from typing import NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats import details, variables
from tb_ckpt_plugin.formats.pytorch import containers, optimizers
from tb_ckpt_plugin.formats.pytorch.optimizers import Parameter
from tb_ckpt_plugin.formats.pytorch.tree import Leaf, Tree
from tb_ckpt_plugin.model import validation
from tb_ckpt_plugin.model.source import Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

#: What people call the model's state dict, best first. It is no part of a weight's name.
_WRAPPERS = (
    *("state_dict", "model_state_dict", "model", "model_state", "module", "net", "network"),
    *("net_state_dict", "model_dict", "model_weights", "weights", "params"),
)
#: Where trainers such as MMEngine keep their counters, if not at the top.
_PROGRESS = ("", "meta/", "state/", "train_state/", "trainer_state/", "training_state/")
_STEP_KEYS, _EPOCH_KEYS = (
    [holder + name for holder in _PROGRESS for name in names]
    for names in (details.STEP_NAMES, details.EPOCH_NAMES)
)
_LAYER_PARTS = ("weight", "bias")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa)(?![a-z])", re.IGNORECASE)
#: Positions in lists and Lightning's counters of every loop, which would bury the rest.
_NOISE = re.compile(r"^loops/|param_groups/\d+/(params|param_names)(/|$)")


class TorchFile(NamedTuple):
    parsed: Parsed
    #: Those of each optimizer, for a file whose weights were saved in another.
    parameter_lists: list[list[Parameter]]


def read(file: File, prefix: str = "") -> TorchFile:
    """With a `prefix`, the file's content is named as if it had been saved under that key."""
    saved = containers.load(file)
    tree = Tree(saved._replace(root={prefix: saved.root}) if prefix else saved)
    found = [leaf.variable for leaf in tree.leaves]
    _make_keys_unique(found)
    wrapper = _wrapper(tree.leaves)
    _assign_roles(tree, wrapper)
    _strip(tree.leaves, wrapper)
    _name_ties(tree)
    lists = _link_slots(tree, file.path)
    validation.make_names_unique(found)
    _name_ties(tree)  # Again, as slots may be tied too and have new names.

    values = {key: value for key, value in tree.values.items() if not _NOISE.search(key)}
    step = details.counter(_STEP_KEYS, values, found)
    parsed = Parsed(
        found,
        optimizers.stored_step(tree) if step is None else step,
        details.counter(_EPOCH_KEYS, values, found),
        details.shown(dict(sorted(values.items(), key=lambda item: "/" in item[0]))),
        saved.problem or variables.first_damage(found),
    )
    return TorchFile(parsed, lists)


def _name_ties(tree: Tree) -> None:
    for variable, first in tree.ties.items():
        variable.tied_to = first.name


def _link_slots(tree: Tree, path: str) -> list[list[Parameter]]:
    work = len(tree.optimizers) * len(tree.leaves)
    limits.require(work, limits.PICKLE_STEPS, f"{path}: its optimizers times its tensors")
    model = [
        variable
        for place, variable, _ in tree.leaves
        if variable.role == "weight" and not _AVERAGED.search(place.parts[0].split(".")[0])
    ]
    lists = list(optimizers.parameter_lists(tree))
    for parameters in lists:
        optimizers.link(parameters, model, in_model_order=True)
    return lists


def _make_keys_unique(found: list[Variable]) -> None:
    """`{"a/b": x}` and `{"a": {"b": y}}` spell the same path."""
    validation.make_names_unique(found)
    for variable in found:
        variable.key = variable.name


def _wrapper(leaves: list[Leaf]) -> str | None:
    holders = {leaf.place.parts[0] for leaf in leaves if len(leaf.place.parts) > 1}
    return next((name for name in _WRAPPERS if name in holders), None)


def _assign_roles(tree: Tree, wrapper: str | None) -> None:
    optimizer_places = {place.parts for place, _ in tree.optimizers}
    depths = {len(parts) for parts in optimizer_places}
    # Beside a model, only matrices and what looks like another state dict are weights.
    state_dicts = {
        place.parts[:-1]
        for place, _, _ in tree.leaves
        if place.dotted or "." in place.parts[-1] or place.parts[-1] in _LAYER_PARTS
    }
    for place, variable, _ in tree.leaves:
        top, holder = place.parts[0], place.parts[:-1]
        if any(place.parts[:depth] in optimizer_places for depth in depths):
            is_parameter = variable.trainable is not None
            variable.role = "weight" if is_parameter else "optimizer"
        elif place.stray:
            variable.role = "other"
        elif top != wrapper and not (place.dotted and not holder):
            role = variables.role_under(top)
            # `{"score": {"weight": ...}}` is a layer, whatever its name suggests.
            if role == "optimizer" or (role and place.parts[-1] not in _LAYER_PARTS):
                variable.role = role
            elif wrapper and not (holder and holder in state_dicts) and variable.trainable is None:
                is_model = _AVERAGED.search(top) or len(variable.shape) > 1
                variable.role = variable.role if is_model else "other"


def _strip(leaves: list[Leaf], wrapper: str | None) -> None:
    inside = [v for place, v, _ in leaves if place.parts[0] == wrapper and len(place.parts) > 1]
    keys = {leaf.variable.key for leaf in leaves}
    for variable in inside:
        name = variable.key.removeprefix(f"{wrapper}/")
        # A name must not hide another variable's key, and a bare position is no name.
        if name and name not in keys and not name.isdigit():
            variable.name = name
