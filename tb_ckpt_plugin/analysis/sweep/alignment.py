"""Lines up the weights of many checkpoints, by pairing each with one of them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tb_ckpt_plugin.analysis.compare.pairing import Rules, pair_up
from tb_ckpt_plugin.analysis.compare.whole_model import INDEX_TYPES
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable


class Aligned(NamedTuple):
    """One checkpoint's weights, under the names and in the layout of the reference."""

    tensors: dict[str, Tensor]
    #: The number of values in all its weights, paired or not.
    size: int
    is_inferred: bool

    @property
    def paired(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())


def _is_learned(variable: Variable) -> bool:
    """A type that cannot be decoded counts, so that it is reported and not passed over."""
    is_text = dtypes.kind(variable.dtype) == "string"
    return variable.role == "weight" and variable.type_name not in INDEX_TYPES and not is_text


def sizes(checkpoint: Checkpoint) -> tuple[int, ...]:
    """Tells architectures apart, whatever their names and layouts."""
    return tuple(sorted(variable.size for variable in checkpoint if _is_learned(variable)))


def most_typical(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """The first of those with the commonest architecture."""
    kinds = list(map(sizes, checkpoints))
    counts = Counter(filter(None, kinds))
    return checkpoints[kinds.index(max(kinds, key=counts.__getitem__))]


def align(reference: Checkpoint, checkpoint: Checkpoint) -> Aligned:
    pairs = [
        pair
        for pair in pair_up(reference, checkpoint, Rules(), None)
        if pair.a and pair.b and _is_learned(pair.a) and pair.fits
        # A pair that cuts the reference's variable does not line up with the other checkpoints'.
        if not pair.view_a
    ]
    tensors = {pair.name_a: pair.tensors()[1] for pair in pairs}
    return Aligned(tensors, sum(sizes(checkpoint)), any(pair.guesses for pair in pairs))


def shared(models: Sequence[Aligned]) -> list[list[Tensor]]:
    """For each weight that all the models have, its tensor in each."""
    names = [name for name in models[0].tensors if all(name in m.tensors for m in models)]
    return [[model.tensors[name] for model in models] for name in names]
