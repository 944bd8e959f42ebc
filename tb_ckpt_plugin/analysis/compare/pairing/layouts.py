"""Lines up the axes of paired weights, as when a kernel moves from Keras to PyTorch.

The order of axes is decided for all weights of one kind together. Trying orders on each weight
until it matches would explain away a forgotten transpose, which is the commonest bug in a port.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.pairing.spellings import OUTPUTS, PROJECTIONS
from tb_ckpt_plugin.analysis.compare.pairing.state import Pair, PairingState, Side
from tb_ckpt_plugin.analysis.compare.views import Add, Reshape, Select, Transpose, view
from tb_ckpt_plugin.derived import conv1d
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Variable

#: A Keras or Flax kernel is [..., in, out], and a PyTorch weight is [out, in, ...].
Convention = Literal["in_out", "out_in"] | None

_KERNEL = re.compile(r"(\w+_)?kernel")
_WEIGHT = re.compile(r"(\w+_proj_)?weight(_[ih]h(_l\d+)?(_reverse)?)?")
#: Every framework gives an embedding a row for each token.
_EMBEDDING = re.compile(r"emb|wte|wpe|shared|tok|pos|table|relative_attention_bias", re.IGNORECASE)
_MOST_VOTERS = 256


class _Kind(NamedTuple):
    """Weights that share a layout."""

    conventions: tuple[Convention, Convention]
    is_embedding: bool
    #: Whether the names say what the order should be. If not, the values have to show it.
    is_known: bool
    expected: Shape


def _module(variable: Variable) -> str:
    return "".join(parse(variable.name).parts[-2:-1])


class Conventions:
    """The convention that each name of one side stands for."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._has_conv1d = conv1d.is_used({side.whole(variable) for variable in side.all})

    def of(self, variable: Variable) -> Convention:
        whole = self._side.whole(variable)
        if (
            self._has_conv1d is not None
            and _module(whole) in conv1d.MODULES
            and len(whole.shape) == 2
        ):
            return "in_out" if self._has_conv1d else "out_in"
        leaf = parse(whole.name).leaf
        return (
            "in_out" if _KERNEL.fullmatch(leaf) else "out_in" if _WEIGHT.fullmatch(leaf) else None
        )


def arrange(state: PairingState) -> None:
    pairs = [(p, p.a, p.b) for p in state.pairs.values() if p.a and p.b and not _is_arranged(p)]
    if not any(pair.reason or a.shape != b.shape for pair, a, b in pairs):
        return
    of_a, of_b = map(Conventions, state.sides)
    kinds = defaultdict(list)
    for pair, a, b in pairs:
        _add_second_bias(state, pair, a, b)
        join_heads(pair)
        shape_a, shape_b = (tensor.shape for tensor in pair.tensors())
        if len(shape_a) == len(shape_b) > 1:
            kinds[_kind(a, b, (of_a.of(a), of_b.of(b)), shape_a, shape_b)].append(pair)
    for kind, members in kinds.items():
        order = _order(kind, members)
        for pair in members:
            if kind.is_known or order in _fitting(pair):
                transpose(pair, order)
            elif likely := samples.likely_orders(*pair.tensors()):
                transpose(pair, likely[0])


def _is_arranged(pair: Pair) -> bool:
    """A pair by hand that gives more than a slice is compared as given."""
    operations = pair.view_a.operations + pair.view_b.operations
    return not all(isinstance(operation, Select) for operation in operations)


def transpose(pair: Pair, order: Shape) -> None:
    if order != tuple(sorted(order)):
        turn = "transposed" if len(order) == 2 else f"axes permuted {boxes.describe(order)}"
        pair.assume("transpose", turn, b=view(Transpose(order)))


def _fitting(pair: Pair) -> Sequence[Shape]:
    a, b = pair.tensors()
    return samples.fitting_orders(a.shape, b.shape)


def _kind(
    a: Variable,
    b: Variable,
    conventions: tuple[Convention, Convention],
    shape_a: Shape,
    shape_b: Shape,
) -> _Kind:
    rank, leaves = len(shape_a), [parse(side.name).leaf for side in (a, b)]
    stored = tuple(range(rank))
    if set(conventions) == {"in_out", "out_in"}:
        is_a_kernel = conventions[0] == "in_out"
        kernel, weight = (shape_a, shape_b) if is_a_kernel else (shape_b, shape_a)
        is_depthwise = rank > 2 and weight[1::-1] != kernel[-2:] == weight[:2]
        to_kernel = (*range(2, rank), *((0, 1) if is_depthwise else (1, 0)))
        order = to_kernel if is_a_kernel else tuple(map(to_kernel.index, stored))
        return _Kind(conventions, False, True, order)
    names = (*leaves, _module(a), _module(b))
    is_embedding = rank == 2 and any(map(_EMBEDDING.search, names))
    is_known = None not in conventions or leaves[0] == leaves[1] or is_embedding
    return _Kind(conventions, is_embedding, is_known, stored)


def _order(kind: _Kind, members: Sequence[Pair]) -> Shape:
    """The expected order, unless a shape rules it out and most weights agree on another."""
    voters = [pair for pair in members if _fitting(pair)]
    if kind.is_known and all(kind.expected in _fitting(pair) for pair in voters):
        return kind.expected
    usual = {kind.expected, tuple(sorted(kind.expected))}
    votes = Counter({kind.expected: 0})
    for pair in samples.some(voters, _MOST_VOTERS):
        votes.update(samples.likely_orders(*pair.tensors()) or usual.intersection(_fitting(pair)))
    return max(votes, key=votes.__getitem__)


def join_heads(pair: Pair) -> None:
    """Keras and Flax give attention's heads an axis: [in, heads, size], [heads, size, out] for the
    output, and [heads, size] for a bias. The other side has a flat matrix or vector."""
    a, b = pair.tensors()
    if a.size != b.size or sorted(map(len, (a.shape, b.shape))) not in ([1, 2], [2, 3]):
        return
    is_a = len(a.shape) > len(b.shape)
    variable, shape, flat = (pair.a, a.shape, b.shape) if is_a else (pair.b, b.shape, a.shape)
    assert variable is not None
    leaf, module = parse(variable.name).leaf, _module(variable)
    if pair.name_a == pair.name_b and module not in PROJECTIONS and module not in OUTPUTS:
        return
    choices: Iterable[Shape] = ()
    if len(shape) == 2 and leaf == "bias":
        choices = [flat]
    elif len(shape) == 3 and _KERNEL.fullmatch(leaf):
        inward, outward = (shape[0], math.prod(shape[1:])), (math.prod(shape[:2]), shape[2])
        choices = (outward, inward) if module in OUTPUTS else (inward, outward)
    if joined := next((choice for choice in choices if sorted(choice) == sorted(flat)), None):
        reason = f"heads joined, {boxes.describe(shape)} as {boxes.describe(joined)}"
        pair.assume("reshape", reason, **{"a" if is_a else "b": view(Reshape(joined))})


def _add_second_bias(state: PairingState, pair: Pair, a: Variable, b: Variable) -> None:
    """PyTorch's LSTM adds two biases where other frameworks keep their sum."""
    for letter, free, own, other in (("a", state.a, a, b), ("b", state.b, b, a)):
        if "bias_ih" in own.name and "bias_ih" not in other.name and pair.fits:
            second = free.get(own.name.replace("bias_ih", "bias_hh"))
            if second and not (pair.view_a or pair.view_b) and Add(second).accepts(own.tensor):
                del free[second.name]
                pair.assume("sum", f"added to {second.name}", **{letter: view(Add(second))})
