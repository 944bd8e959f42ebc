"""The spectral figures of every matrix of a model, or of its change."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import Literal

from tb_ckpt_plugin.analysis.layers.parts import Part
from tb_ckpt_plugin.analysis.tensor import spectra
from tb_ckpt_plugin.analysis.tensor.deltas import Delta
from tb_ckpt_plugin.analysis.tensor.spectra import Ranks
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import boxes, dtypes, views
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.scan.measures import without_traceback
from tb_ckpt_plugin.scan.scanning import Scanner

#: How a figure is qualified if it is not exact.
Bound = Literal["about", "over"]
#: The ranks of each matrix that a part holds, which is one unless it stacks experts.
PartRanks = Sequence[Ranks]


def _matrices(part: Part) -> list[Tensor]:
    if not (part.tensors and part.is_matrix and part.size):
        return []
    if not all(dtypes.is_numeric(tensor.dtype) for tensor in part.tensors):
        return []
    whole = Delta(*part.tensors) if len(part.tensors) == 2 else part.tensors[0]
    experts, rest = whole.shape[: part.expert_axes], boxes.whole(whole.shape[part.expert_axes :])
    if not experts:
        return [whole]
    picks = itertools.product(*([range(at, at + 1) for at in range(n)] for n in experts))
    return [views.Squeezed(views.Selected(whole, (*p, *rest)), range(len(p))) for p in picks]


def read(parts: Sequence[Part], scanner: Scanner) -> Iterator[PartRanks | CheckpointError | None]:
    """None for a part that is no matrix."""
    matrices = list(map(_matrices, parts))
    unchanged = [bool(part.difference and not part.difference.changed) for part in parts]
    unread = (own for own, is_same in zip(matrices, unchanged, strict=True) if not is_same)
    spectra.announce_ranks([matrix for own in unread for matrix in own], scanner)
    total, done = sum(matrix.size for own in matrices for matrix in own), 0
    for part, own, is_same in zip(parts, matrices, unchanged, strict=True):
        share = scanner.within(done / total, (done + part.size) / total) if own else scanner
        done += part.size if own else 0
        try:
            if is_same:
                yield list(map(spectra.ranks_of_zeros, own)) or None
            else:
                yield [spectra.ranks(matrix, each) for matrix, each in share.each(own)] or None
        except CheckpointError as error:
            yield without_traceback(error)


def stable_rank(found: Sequence[PartRanks]) -> float:
    return statistics.fmean(each.stable_rank for own in found for each in own)


def rank_90(found: Sequence[PartRanks]) -> float:
    known = (each.rank_90 for own in found for each in own)
    return statistics.fmean(spectra.LEADING if rank is None else rank for rank in known)


def bound_of_stable_rank(found: Sequence[PartRanks]) -> Bound | None:
    return "about" if any(each.estimated for own in found for each in own) else None


def bound_of_rank_90(found: Sequence[PartRanks]) -> Bound | None:
    is_open = any(each.rank_90 is None for own in found for each in own)
    return "over" if is_open else bound_of_stable_rank(found)
