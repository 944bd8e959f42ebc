"""NumPy basic indexing, from Python objects or from text. Text is parsed, never evaluated."""

from __future__ import annotations

import ast
import math
import operator
import re
import unicodedata
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BadSelection
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Shape


class Selection(NamedTuple):
    #: One for each axis of the tensor; they may descend.
    ranges: tuple[range, ...]
    #: The axes given as a single index.
    fixed: frozenset[int]
    #: As NumPy would give it: without the fixed axes, with the new ones.
    shape: Shape


def resolve(index: Any, shape: Shape) -> Selection:
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [position for position, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise BadSelection("a selection can hold only one '...'")
    named = sum(item is not None and item is not Ellipsis for item in items)
    if named > len(shape):
        raise BadSelection(
            f"too many indices: {named} for shape {boxes.describe(shape)},"
            f" which takes at most {len(shape)}"
        )
    gap = ellipses[0] if ellipses else len(items)
    items[gap : gap + 1] = [slice(None)] * (len(shape) - named)

    ranges: list[range] = []
    fixed, result = set(), []
    for item in items:
        axis = len(ranges)
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            ranges.append(_sliced(item, shape[axis]))
            result.append(len(ranges[-1]))
        else:
            ranges.append(_single(item, axis, shape[axis]))
            fixed.add(axis)
    limits.require(len(result), limits.RANK, "the selection's number of axes")
    return Selection(tuple(ranges), frozenset(fixed), tuple(result))


def _sliced(item: slice, length: int) -> range:
    try:
        chosen = range(length)[item]
    except (TypeError, ValueError) as error:
        raise BadSelection(f"bad slice: {error}") from None
    # A step longer than the axis is legal, and must not reach offsets or JSON.
    return chosen if len(chosen) > 1 else range(chosen[0], chosen[0] + 1) if chosen else range(0)


def _single(item: Any, axis: int, length: int) -> range:
    try:
        position = operator.index(item)
    except TypeError:
        position = None
    if position is None or isinstance(item, bool):
        raise BadSelection(
            f"an index must be an integer, a slice or '...', not {type(item).__name__}"
        )
    if not -length <= position < length:
        raise BadSelection(f"index {position} is out of range for axis {axis} of length {length}")
    return range(position % length, position % length + 1)


def _tidy(text: str) -> str:
    """Normalise pasted text: full-width characters, the Unicode minus and outer brackets."""
    limits.require(len(text), limits.SELECTION_CHARACTERS, "the selection's length")
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").split())
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text


def parse(text: str) -> tuple[Any, ...]:
    """The index that `text` spells, such as "[0:5, :]", "0:5,:" or "..., -1"."""
    inner = _tidy(text)
    if not inner:
        return ()
    try:
        tree = ast.parse(f"_[{inner}]", mode="eval").body
        # Python would drop whatever follows a "#".
        if "#" in inner or not (
            isinstance(tree, ast.Subscript) and isinstance(tree.value, ast.Name)
        ):
            raise SyntaxError
        items = tree.slice.elts if isinstance(tree.slice, ast.Tuple) else [tree.slice]
        return tuple(map(_item, items))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BadSelection(
            f"cannot read the selection {text!r}: use integers, slices and '...',"
            " as in [500:520, :8]"
        ) from None


def _item(node: ast.expr | None) -> Any:
    match node:
        case None:
            return None
        case ast.Slice(lower=lower, upper=upper, step=step):
            return slice(_item(lower), _item(upper), _item(step))
        case ast.Constant(value=value) if value in (None, Ellipsis) or type(value) is int:
            return value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant(value=int(n))):
            return -n if isinstance(sign, ast.USub) else +n
    raise SyntaxError


def parse_shape(text: str, current: Shape) -> Shape:
    """The shape that `text` spells for the same elements, such as "[12, -1, 64]" or "12x64"."""
    words = re.split(r"\s*[,x\N{MULTIPLICATION SIGN}]\s*|\s+", _tidy(text).rstrip(", "))
    if not all(re.fullmatch(r"[0-9]+|-1", word) for word in words) or words.count("-1") > 1:
        raise BadSelection(
            f"cannot read the shape {text!r}: use lengths and at most one -1, as in [12, -1, 64]"
        )
    limits.require(len(words), limits.RANK, "the shape's number of axes")
    lengths = [int(word) for word in words]
    size, known = math.prod(current), math.prod(n for n in lengths if n != -1)
    shape = tuple(size // max(known, 1) if n == -1 else n for n in lengths)
    if math.prod(shape) != size or max(shape) > limits.ELEMENTS:
        raise BadSelection(
            f"cannot view {boxes.describe(current)} ({size:,} elements)"
            f" as {boxes.describe(lengths)}"
        )
    return shape
