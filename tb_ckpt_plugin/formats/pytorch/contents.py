"""Names, roles, step and details of one PyTorch file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.formats.pytorch import containers, optimizers
from tb_ckpt_plugin.formats.pytorch.optimizers import Parameter
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.formats.pytorch.tree import Leaf, Tree
from tb_ckpt_plugin.model import names, validation
from tb_ckpt_plugin.model.source import Parsed
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.storage.files import File

#: What people call the model's state dict, in order of preference. Names leave it out.
WRAPPERS = (
    *("state_dict", "model_state_dict", "model", "model_state", "module", "net", "network"),
    *("net_state_dict", "model_dict", "model_weights", "weights", "params"),
)
#: Where trainers such as MMEngine keep their counters, if not at the top.
_PROGRESS = ("", "meta/", "state/", "train_state/", "trainer_state/", "training_state/")
STEP_KEYS, EPOCH_KEYS = (
    [holder + name for holder in _PROGRESS for name in names]
    for names in (details.STEP_NAMES, details.EPOCH_NAMES)
)
_LAYER_PARTS = ("weight", "bias")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa)(?![a-z])", re.IGNORECASE)
#: Parameter positions and Lightning's loop counters would crowd out other details. Its counts of
#: training batches stay, since its scalars are logged by them.
_NOISE = re.compile(
    r"^loops/(?!fit_loop/epoch_loop.(batch_progress/total/processed|.*_batches_that_stepped))"
    r"|param_groups/\d+/(params|param_names)(/|$)"
)


class TorchFile(NamedTuple):
    parsed: Parsed
    #: Each optimizer's parameters, for linking to weights that were saved in another file.
    parameter_lists: list[list[Parameter]]


def read(file: File, prefix: str = "") -> TorchFile:
    return describe(containers.load(file), prefix)


def describe(saved: Saved, prefix: str = "") -> TorchFile:
    """With a `prefix`, the file's content is named as if it had been saved under that key."""
    tree = Tree(saved._replace(root={prefix: saved.root}) if prefix else saved)
    leaves = described(tree.leaves, {place.parts for place, _ in tree.optimizers})
    work, path = len(tree.optimizers) * len(leaves), saved.file.path
    limits.require(work, limits.PICKLE_STEPS, f"{path}: its optimizers times its tensors")
    model = [
        variable
        for _, variable, _ in leaves
        if variable.role == "weight" and not _AVERAGED.search(names.parse(variable.key).parts[0])
    ]
    lists = list(optimizers.parameter_lists(tree, leaves))
    found = optimizers.link([leaf.variable for leaf in leaves], lists, model, in_model_order=True)
    # Ties are named again, as slots may be tied too and now have new names.
    found = variables.with_ties(validation.with_unique_names(found))

    values = {key: value for key, value in tree.values.items() if not _NOISE.search(key)}
    step = details.counter(STEP_KEYS, values, found)
    parsed = Parsed(
        found,
        optimizers.stored_step(tree) if step is None else step,
        details.counter(EPOCH_KEYS, values, found),
        details.shown(dict(sorted(values.items(), key=lambda item: "/" in item[0]))),
        saved.problem or variables.first_damage(found),
    )
    return TorchFile(parsed, lists)


def described(leaves: list[Leaf], optimizer_places: set[tuple[str, ...]]) -> list[Leaf]:
    """The leaves, with unique keys and with their names, roles and ties."""
    # `{"a/b": x}` and `{"a": {"b": y}}` spell the same path.
    keys = names.numbered([leaf.variable.key for leaf in leaves])
    wrapper, taken, found = _wrapper(leaves), set(keys), []
    for (place, variable, _), key, role in zip(
        leaves, keys, _roles(leaves, optimizer_places, wrapper), strict=True
    ):
        is_wrapped = place.parts[0] == wrapper and len(place.parts) > 1
        name = key.removeprefix(f"{wrapper}/") if is_wrapped else key
        # A name must not hide another variable's key, and a bare position is no name.
        name = name if name and name not in taken and not name.isdigit() else key
        found.append(replace(variable, key=key, name=name, role=role))
    pairs = zip(leaves, variables.with_ties(found), strict=True)
    return [Leaf(leaf.place, variable, leaf.node) for leaf, variable in pairs]


def _wrapper(leaves: list[Leaf]) -> str | None:
    holders = {leaf.place.parts[0] for leaf in leaves if len(leaf.place.parts) > 1}
    return next((name for name in WRAPPERS if name in holders), None)


def _roles(
    leaves: list[Leaf], optimizer_places: set[tuple[str, ...]], wrapper: str | None
) -> Iterator[Role]:
    depths = {len(parts) for parts in optimizer_places}
    # Beside a model, only matrices and what looks like another state dict are weights.
    state_dicts = {
        place.parts[:-1]
        for place, _, _ in leaves
        if place.dotted or "." in place.parts[-1] or place.parts[-1] in _LAYER_PARTS
    }
    for place, variable, _ in leaves:
        top, holder, role = place.parts[0], place.parts[:-1], variable.role
        if any(place.parts[:depth] in optimizer_places for depth in depths):
            is_parameter = variable.trainable is not None
            role = "weight" if is_parameter else "optimizer"
        elif place.outside_state_dict:
            role = "other"
        elif top != wrapper and not (place.dotted and not holder):
            named = variables.role_under(top)
            # `{"score": {"weight": ...}}` is a layer, whatever its name suggests.
            if named == "optimizer" or (named and place.parts[-1] not in _LAYER_PARTS):
                role = named
            elif wrapper and not (holder and holder in state_dicts) and variable.trainable is None:
                is_model = _AVERAGED.search(top) or len(variable.shape) > 1
                role = role if is_model else "other"
        yield role
