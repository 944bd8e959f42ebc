"""Roles, ties and problems of variables, for formats that do not record these."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from tb_ckpt_plugin.errors import CheckpointError, Damaged, Unsupported
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.dtypes import DType
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.model.variable import Role, Variable, default_role
from tb_ckpt_plugin.storage import ranges

_OPTIMIZER = re.compile(r"(\w+_)?(optimizers?|optim|opt)(_?states?(_?dicts?)?|_[a-z0-9])?", re.I)
_NOT_MODEL = re.compile(
    r"(\w+_)?(rng|random_states?|(lr_?)?schedulers?|(grad_?|amp_)scaler)(_\w+)?"
    r"|(best_|train_|val_|valid_|test_)?(loss(es)?|acc|accuracy|score|metrics?)"
    r"|callbacks|loops|hyper_parameters|hparams|args|epoch|(global_)?step",
    re.I,
)
_TYPE_NAME = re.compile(
    r"bool|u?int(2|4|8|16|32|64)|float(16|32|64)|bfloat16|float[468]_e[0-9a-z]+|complex(64|128)"
)


def role_under(container: str) -> Role | None:
    """The role of whatever is saved under the top-level name `container`, if the name tells it."""
    if len(container) > 64 or "." in container:  # These cannot match, and trying is slow.
        return None
    if _OPTIMIZER.fullmatch(container):
        return "optimizer"
    return "other" if _NOT_MODEL.fullmatch(container) else None


def flat_role(key: str, dtype: DType, shape: Shape) -> Role:
    """The role of a tensor in a flat list, going by a prefix such as `optimizer/`."""
    # `score.weight` and `opt.layers.0.bias` are a model's own modules.
    first = "optimizer" if key.startswith("optimizer.") else key.partition("/")[0]
    return role_under(first) or default_role(dtype, shape)


def flat(key: str, tensor: Tensor) -> Variable:
    """A variable whose name is its key, with the role that `flat_role` gives it."""
    return Variable(key, key, tensor, flat_role(key, tensor.dtype, tensor.shape))


def unreadable(
    key: str,
    problem: CheckpointError,
    shape: Shape = (),
    type_name: str = "unknown",
    raw: Tensor | None = None,
) -> Variable:
    """A variable that is listed only to say why it has no values."""
    tensor = Unreadable(shape, dtypes.OPAQUE, problem, raw)
    return Variable(key, key, tensor, opaque_type=type_name, stored_bytes=0)


def with_problem(variable: Variable, problem: CheckpointError) -> Variable:
    """The variable without its values. An earlier problem is kept."""
    tensor = Unreadable(variable.shape, variable.dtype, variable.problem or problem)
    return replace(variable, tensor=tensor)


def within_file(variable: Variable) -> Variable:
    """The variable, without its values if its file is too short to hold them."""
    try:
        for stored in variable.tensor.stored():
            ranges.require_within(*stored.byte_range)
    except Damaged as error:
        return with_problem(variable, error)
    return variable


def without_overlaps(placed: Sequence[tuple[Variable, range]], path: str) -> list[Variable]:
    """The variables, of which those that claim another's range of bytes lose their values."""
    overlaps: dict[Variable, Damaged] = {}
    end, owner = 0, None
    for variable, claimed in sorted(placed, key=lambda item: item[1].start):
        if owner and claimed and claimed.start < end:
            overlap = Damaged(f"{path}: {owner.key} and {variable.key} claim the same bytes")
            overlaps.setdefault(owner, overlap)
            overlaps[variable] = overlap
        if claimed and claimed.stop > end:
            end, owner = claimed.stop, variable
    return [with_problem(v, overlaps[v]) if v in overlaps else v for v, _ in placed]


def with_ties(variables: Iterable[Variable]) -> list[Variable]:
    """Each variable that holds the same tensor object as an earlier one is tied to that one."""
    first: dict[int, Variable] = {}
    pairs = ((v, first.setdefault(id(v.tensor), v)) for v in variables)
    return [v if v is earlier else replace(v, tied_to=earlier.name) for v, earlier in pairs]


def first_damage(variables: Iterable[Variable]) -> CheckpointError | None:
    """The first problem that is damage. An unsupported type is not damage."""
    return next((v.problem for v in variables if isinstance(v.problem, Damaged)), None)


def native_type(stored: DType, where: str) -> DType:
    """A NumPy type from a file, in this machine's byte order. Raises unless it is numeric."""
    # A long double means different things on different machines.
    if stored.kind not in "biufc" or stored.itemsize > (16 if stored.kind == "c" else 8):
        hint = "; NumPy saves bfloat16 so, without its name" if stored.str[1:] == "V2" else ""
        raise Unsupported(f"{where} has the type {stored.name}, which cannot be shown{hint}")
    return np.dtype(stored.name)


def numeric_type(name: object, where: str) -> DType:
    """The type that a file calls by its name in NumPy or ml_dtypes, such as `bfloat16`."""
    if not (isinstance(name, str) and _TYPE_NAME.fullmatch(name)):
        raise Unsupported(f"{where} has the type {name!a:.60}, which cannot be shown")
    try:
        return dtypes.named(name)
    except Unsupported as error:
        raise Unsupported(f"{where}: {error}") from None
