"""A name as its parts, respelled so that what frameworks vary no longer shows."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from tb_ckpt_plugin.model.variable import Variable

Parts = tuple[str, ...]
Spelling = dict[Variable, Parts]

_SYNONYMS = {
    **dict.fromkeys(("kernel", "gamma", "weights", "embeddings", "embedding", "scale"), "weight"),
    **dict.fromkeys(("depthwise_kernel", "w"), "weight"),
    **dict.fromkeys(("beta", "biases", "offset", "b"), "bias"),
    **dict.fromkeys(("moving_mean", "mean"), "running_mean"),
    **dict.fromkeys(("moving_variance", "var"), "running_var"),
    **dict.fromkeys(("weight_ih", "weight_ih_l0"), "weight"),
    **dict.fromkeys(("weight_hh", "weight_hh_l0"), "recurrent_kernel"),
    **dict.fromkeys(("bias_ih", "bias_ih_l0"), "bias"),
    "iteration": "iterations",
    "iter": "iterations",
}
FUSED_QKV = (
    *("qkv", "qkv_proj", "to_qkv", "wqkv", "Wqkv", "in_proj", "c_attn", "W_pack"),
    *("query_key_value", "linear_qkv"),
)
#: What the projections of attention and of a gated feed-forward layer are called.
PROJECTIONS = {
    **{
        spelling.format(role=role, letter=role[0]): role
        for role in ("query", "key", "value")
        for spelling in (
            *("{role}", "{role}_proj", "{role}_dense", "{letter}", "{letter}_proj"),
            *("{letter}_lin", "w{letter}", "to_{letter}", "linear_{letter}"),
        )
    },
    **dict.fromkeys(("gate_proj", "w1", "wi_0"), "gate"),
    **dict.fromkeys(("up_proj", "w3", "wi_1"), "up"),
    **dict.fromkeys(("down_proj", "w2", "linear_fc2"), "down"),
    **dict.fromkeys(FUSED_QKV, "qkv"),
}
#: These are attention's output projection only if they stand beside its query.
OUTPUTS = {
    *("attention_output", "out", "o", "out_proj", "o_proj", "output_proj", "out_lin", "wo"),
    *("c_proj", "proj", "dense", "linear_proj", "linear_out"),
}
#: The names that `usual` gives to all of those. They cannot be a real module's, as they hold a dot.
ROLES = {f".{role}" for role in (*PROJECTIONS.values(), "output")}
#: PyTorch's wrappers, which may stand around any part of a model, and Keras's around an LSTM.
_WRAPPERS = {
    *("module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"),
    "lstm_cell",
}
_PROJECTION_AS_LEAF = re.compile(r"(\w+_proj|w[123])(?:_(weight|bias))?")
_COUNTED = re.compile(r"(.+?)(?:_([0-9]{1,9}))?", re.DOTALL)


def usual_leaf(leaf: str) -> str:
    return _SYNONYMS.get(leaf, leaf)


def expanded(parts: Parts) -> Parts:
    """`in_proj_weight` and a stack of experts' `down_proj` are a module and a leaf in one."""
    match = _PROJECTION_AS_LEAF.fullmatch(parts[-1]) if len(parts) > 1 else None
    return (*parts[:-1], match[1], match[2] or "weight") if match else parts


def usual(spelling: Spelling) -> Spelling:
    """Without wrappers, and with one name for each kind of leaf and of projection."""
    bare = {}
    modules: dict[Parts, set[str]] = defaultdict(set)
    for variable, spelled in spelling.items():
        *scopes, leaf = expanded(spelled)
        parts = bare[variable] = (*(s for s in scopes if s not in _WRAPPERS), usual_leaf(leaf))
        modules[parts[:-2]].update(parts[-2:-1])
    roles = {parent: _roles(siblings) for parent, siblings in modules.items()}
    return {
        variable: (*parts[:-2], *(roles[parts[:-2]].get(m, m) for m in parts[-2:-1]), parts[-1])
        for variable, parts in bare.items()
    }


def _roles(siblings: set[str]) -> dict[str, str]:
    roles = {module: PROJECTIONS[module] for module in siblings if module in PROJECTIONS}
    if {"query", "qkv"} & set(roles.values()):
        roles |= dict.fromkeys(siblings & OUTPUTS, "output")
    counts = Counter(roles.values())
    return {module: f".{role}" for module, role in roles.items() if counts[role] == 1}


def _scopes(parts: Parts) -> Iterator[tuple[tuple[Parts, str], int]]:
    """Each scope as its family, which is its parent and its name without a number, and number."""
    for depth, part in enumerate(parts[:-1]):
        stem, number = _counted(part)
        yield (parts[:depth], stem), number


@lru_cache(maxsize=1 << 12)
def _counted(part: str) -> tuple[str, int]:
    """`dense_3` as its stem and its number, which is -1 if it has none."""
    match = _COUNTED.fullmatch(part)
    stem, number = match.groups() if match else (part, None)
    return stem, -1 if number is None else int(number)


def renumbered(spelling: Spelling, beside: Spelling | None = None) -> Spelling:
    """`dense_3` and `dense_4` become the first and second of two, like `dense` and `dense_1`.

    A family with a member `beside` it as well has not been numbered anew, and stays as it is.
    """
    numbers: dict[tuple[Parts, str], set[int]] = defaultdict(set)
    for parts in spelling.values():
        for family, number in _scopes(parts):
            numbers[family].add(number)
    others = {scope for parts in (beside or {}).values() for scope in _scopes(parts)}
    kept = {family for family, number in others if number in numbers.get(family, ())}
    ranks = {family: {n: i for i, n in enumerate(sorted(ns))} for family, ns in numbers.items()}

    def respelled(parts: Parts) -> Iterator[str]:
        for part, (family, number) in zip(parts, _scopes(parts), strict=False):
            rank = ranks[family]
            place = "" if len(rank) == 1 else f"#{rank[number]}of{len(rank)}"
            yield part if family in kept else family[1] + place
        yield parts[-1]

    return {variable: tuple(respelled(parts)) for variable, parts in spelling.items()}


def differences(a: Variable, b: Variable, parts_a: Parts, parts_b: Parts) -> Iterator[str]:
    """How the names of a pair differ, in words."""

    def stem(part: str) -> str:
        return _counted(part)[0]

    def are_synonyms(one: str, other: str) -> bool:
        is_projection = one in PROJECTIONS and PROJECTIONS[one] == PROJECTIONS.get(other)
        return is_projection or {one, other} <= OUTPUTS

    if a.name == b.name:
        return
    shared = 1
    if len(parts_a) > 1 and len(parts_b) > 1 and are_synonyms(parts_a[-2], parts_b[-2]):
        shared = 2
    while shared < min(len(parts_a), len(parts_b)) and (
        stem(parts_a[-shared - 1]) == stem(parts_b[-shared - 1])
    ):
        shared += 1
    prefixes = ["/".join(parts[:-shared]) for parts in (parts_a, parts_b)]
    if any(prefixes):
        yield f"different prefix ({' and '.join(prefix or 'none' for prefix in prefixes)})"
    unlike = [(x, y) for x, y in zip(parts_a[-shared:], parts_b[-shared:], strict=True) if x != y]
    if numbered := [f"{x} and {y}" for x, y in unlike if stem(x) == stem(y)]:
        yield f"auto-numbered ({', '.join(numbered)})"
    if synonyms := [f"{x} and {y}" for x, y in unlike if stem(x) != stem(y)]:
        yield f"synonyms ({', '.join(synonyms)})"
    if parts_a == parts_b or (shared > 1 and ("/" in a.name) != ("/" in b.name)):
        yield "different separators"
