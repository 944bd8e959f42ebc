"""An optimizer's state goes where its weight went."""

import re
from collections.abc import Sequence

from tb_ckpt_plugin.analysis.compare.pairing import samples
from tb_ckpt_plugin.analysis.compare.pairing.state import Pair, PairingState
from tb_ckpt_plugin.analysis.compare.views import Add
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.variable import Variable

_IN_STATE_DICT = re.compile(r"(^|[/.])state[/.]\d+[/.][^/.]+$")
_IN_LIST = re.compile(r"[/.]\d+$")
_MOST_SAMPLED = 32


def is_numbered(variable: Variable) -> bool:
    """Whether all that is known of its weight is a position in the optimizer's list."""
    if variable.role != "optimizer" or variable.slot_of:
        return False
    name = variable.name
    return bool(_IN_STATE_DICT.search(name) or (variable.shape and _IN_LIST.search(name)))


def is_per_weight(variable: Variable) -> bool:
    return bool(variable.slot_of) or is_numbered(variable)


def follow_weights(state: PairingState, *, infer: bool, same_run: bool) -> None:
    weights = dict(state.pairs)
    partners = {name: pair.b.name for name, pair in weights.items() if pair.b}
    for variable in state.free_a():
        other = state.b.get(variable.name)
        if other and variable.slot_of and other.slot_of in (None, partners.get(variable.slot_of)):
            state.take(variable, other, None)
    if infer:
        state.take_unique(
            lambda v: (partners[v.slot_of], v.slot) if v.slot_of in partners else None,
            lambda v: (v.slot_of, v.slot) if v.slot_of else None,
            "the same slot of paired weights",
        )
    for name, pair in state.pairs.items():
        if name not in weights and pair.a and pair.b:
            _like_its_weight(pair, weights.get(pair.a.slot_of or ""))
            if guess := pair.a.slot_guess or pair.b.slot_guess:
                pair.assume("slot owner", f"its weight is a guess, from {guess}")
    namesakes = [(v, state.b[v.name]) for v in state.a.values() if v.name in state.b]
    numbered = [(a, b) for a, b in namesakes if is_numbered(a)]
    if same_run or _are_copies(numbered):
        for a, b in numbered:
            state.take(a, b, None)


def _like_its_weight(slot: Pair, weight: Pair | None) -> None:
    if not (weight and weight.a and weight.b and slot.a and slot.b):
        return
    operations = weight.view_a.operations + weight.view_b.operations
    is_full_size = (slot.a.shape, slot.b.shape) == (weight.a.shape, weight.b.shape)
    if is_full_size and not any(isinstance(operation, Add) for operation in operations):
        slot.view_a, slot.view_b = weight.view_a, weight.view_b
        slot.guesses += tuple(guess for guess in weight.guesses if guess != "rename")


def _are_copies(numbered: Sequence[tuple[Variable, Variable]]) -> bool:
    """Equal moments all along two lists show that they are one optimizer's, saved twice."""
    if any(a.shape != b.shape for a, b in numbered):
        return False
    moments = [(a.tensor, b.tensor) for a, b in numbered if a.shape] or [
        (a.tensor, b.tensor) for a, b in numbered
    ]
    try:
        return all(samples.equal_share(*two) == 1 for two in samples.some(moments, _MOST_SAMPLED))
    except CheckpointError:
        return False


def explain_unpaired(pairs: Sequence[Pair]) -> None:
    only_a = [(pair, pair.a) for pair in pairs if pair.a and not pair.b]
    only_b = [(pair, pair.b) for pair in pairs if pair.b and not pair.a]
    for own, others in ((only_a, only_b), (only_b, only_a)):
        if any(is_per_weight(variable) for _, variable in others):
            for pair, variable in own:
                if is_numbered(variable):
                    pair.obstacle = "only numbered, so which weight it belongs to is not known"
