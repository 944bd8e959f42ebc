"""Validates the shapes and variables that a file declares."""

from collections.abc import Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Variable


def checked_shape(lengths: Iterable[object], where: str) -> Shape:
    """`lengths` as a shape. `where` names the file and the variable."""
    shape = tuple(lengths)
    limits.require(len(shape), limits.RANK, f"{where}: the number of axes")
    size = 1
    for length in shape:
        if type(length) is not int or length < 0:
            raise Damaged(f"{where} has an impossible shape")
        size *= length or 1
    limits.require(size, limits.ELEMENTS, f"{where}: the size")
    return cast(Shape, shape)


def checked_variables(variables: Sequence[Variable], path: str) -> tuple[Variable, ...]:
    """What a format hands over, held to the rules that all later code relies on."""
    limits.require(len(variables), limits.VARIABLES, f"{path}: the number of variables")
    keys = {variable.key for variable in variables}
    if len(keys) < len(variables):
        raise Damaged(f"{path} has two keys that read the same")
    limits.require(sum(map(len, keys)), limits.NAME_BYTES, f"{path}: the size of the keys")
    for shape in {variable.tensor.shape for variable in variables}:
        checked_shape(shape, f"{path}: a variable")
    return tuple(with_unique_names(variables))


def with_unique_names(variables: Sequence[Variable]) -> list[Variable]:
    given = [variable.name for variable in variables]
    if (unique := names.numbered(given)) == given:
        return list(variables)
    return [replace(v, name=name) for v, name in zip(variables, unique, strict=True)]
