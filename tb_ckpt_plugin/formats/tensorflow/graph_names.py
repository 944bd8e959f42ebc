"""Roles in a TF1 checkpoint, where keys are names and only a naming convention marks slots."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats.tensorflow import messages
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.storage.files import File

_OPTIMIZERS = (
    "Adam|AdamW|Adamax|AdaMax|Nadam|RMSProp|RMSprop|Momentum|SGD|Adagrad|AdagradDA|ProximalAdagrad"
    "|Adadelta|Adafactor|Ftrl|LAMB|LARS|LARSOptimizer"
)
#: These leaves mark an optimizer's state even if its weight was not saved.
_OPTIMIZER_STATE = re.compile(rf"({_OPTIMIZERS}|beta[12]_power)(_\d+)?")
#: As a scalar, this is one of a Keras optimizer's settings.
_SETTING = re.compile(rf"(.*/)?({_OPTIMIZERS})(_\d+)?/\w+")
_SLOT = re.compile(
    rf"({_OPTIMIZERS}|ExponentialMovingAverage|adam_[mv]|m|v|vhat|rms|mg|momentum|accumulator"
    r"|accum_grad|accum_var|linear)(_\d+)?"
)
_INFIX_SLOT = re.compile(r"(.+?)_slot_(\w+)")
#: One part of a partitioned weight.
_PARTITION = re.compile(r"(?<=.)/(t|part)_\d+$")
#: Scopes such as `training/Adam/` may come before the weight's name in a slot's.
_LEADING_SCOPES = 4


def apply(variables: Sequence[Variable], meta: File | None) -> list[Variable]:
    known = {variable.name for variable in variables}
    trainable = _trainable_names(meta) if meta else None
    return [_with_role(variable, known, trainable) for variable in variables]


def _with_role(variable: Variable, known: set[str], trainable: set[str] | None) -> Variable:
    name = variable.name
    if trainable and name in trainable:
        return replace(variable, trainable=True)
    scope, _, leaf = name.rpartition("/")
    is_slot, is_state = _kinds_of(leaf)
    if is_slot and (weight := _owner(scope, known)):
        return replace(variable, role="optimizer", slot_of=weight, slot=leaf)
    match = "_slot_" in leaf and _INFIX_SLOT.fullmatch(name)
    if match and (weight := _owner(match[1], known)):
        return replace(variable, role="optimizer", slot_of=weight, slot=match[2])
    if is_state or (not variable.tensor.shape and _SETTING.fullmatch(name)):
        return replace(variable, role="optimizer")
    if leaf == "global_step":
        return replace(variable, role="other")
    is_frozen = trainable is not None and variable.role == "weight"
    return replace(variable, trainable=False) if is_frozen else variable


@lru_cache(1024)
def _kinds_of(leaf: str) -> tuple[bool, bool]:
    """Whether it could name a slot, and whether it marks an optimizer's state."""
    return bool(_SLOT.fullmatch(leaf)), bool(_OPTIMIZER_STATE.fullmatch(leaf))


def _owner(path: str, known: set[str]) -> str | None:
    for skipped in range(_LEADING_SCOPES + 1):
        candidate = _PARTITION.sub("", path).split("/", skipped)[-1]
        if candidate in known:
            return candidate
    return None


def _trainable_names(meta: File) -> set[str] | None:
    """None if the `.meta` file does not list them. That file is optional, and written last."""
    if meta.size > limits.HEADER_BYTES:
        return None
    try:
        graph = messages.parse("MetaGraph", ranges.read_bytes(meta, 0, meta.size), meta.path)
        collections = {entry.key: entry.value.bytes_list.value for entry in graph.collections}
        if b"variables" not in collections:
            return None
        listed = collections.get(b"trainable_variables", ())
        definitions = [messages.parse("VariableDef", data, meta.path) for data in listed]
    except CheckpointError:
        return None
    stored = (d.save_slice_info.full_name or d.variable_name for d in definitions)
    return {names.text_of(name).removesuffix(":0") for name in stored}
