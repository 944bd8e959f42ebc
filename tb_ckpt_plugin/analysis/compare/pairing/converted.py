"""A format that renames what it converts, as GGUF does, knows each variable's first name."""

from tb_ckpt_plugin.analysis.compare.pairing.state import PairingState
from tb_ckpt_plugin.analysis.compare.views import Reshape, Transpose, View, view
from tb_ckpt_plugin.model.boxes import Shape


def infer(state: PairingState) -> None:
    for letter, converted, originals in (("a", state.a, state.b), ("b", state.b, state.a)):
        for variable in list(converted.values()):
            original = variable.original
            if original and (other := originals.get(original.name)):
                a, b = (variable, other) if letter == "a" else (other, variable)
                pair = state.take(a, b, original.reason, inferred=True)
                if pair and original.interleaved_heads:
                    undone = _in_halves(variable.shape, original.interleaved_heads)
                    reason = "its permutation of each head's rows is undone"
                    pair.assume("reshape", reason, **{letter: undone})


def _in_halves(shape: Shape, heads: int) -> View:
    by_head = (heads, shape[0] // (2 * heads), 2, *shape[1:])
    order = (0, 2, 1, *range(3, len(by_head)))
    return view(Reshape(by_head), Transpose(order), Reshape(shape))
