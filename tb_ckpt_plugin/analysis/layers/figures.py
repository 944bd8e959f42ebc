"""The figures that a grid can show. Another one is an entry in `OF_VALUES` or `OF_CHANGE`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tb_ckpt_plugin.analysis.layers import ranks
from tb_ckpt_plugin.analysis.layers.parts import Part
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference, combined
from tb_ckpt_plugin.analysis.tensor.spectra import NonFinite
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.scan.scanning import Scanner

Unit = Literal["share", "number", "count", "size", "cosine", "decibels"]


class Figure(NamedTuple):
    title: str
    unit: Unit
    #: A result for each part, in order. It may be a `CheckpointError`, or None if there is none.
    read: Callable[[Sequence[Part], Scanner], Iterable[Any]]
    #: The figure of one or more results together.
    fold: Callable[[Sequence[Any]], float | None]
    #: Whether it reads every value, so that a huge model needs the user's consent.
    scans: bool = False
    #: Whether `read` takes parts without tensors too, such as unreadable ones.
    needs_values: bool = True
    #: How the figure of some results is qualified, if it is not exact.
    bound: Callable[[Sequence[Any]], ranks.Bound | None] = lambda results: None


def _sizes(parts: Sequence[Part], scanner: Scanner) -> Iterator[int]:
    return (part.size for part in parts)


def _summaries(parts: Sequence[Part], scanner: Scanner) -> Iterator[object]:
    numeric = [dtypes.is_numeric(part.tensors[0].dtype) for part in parts]
    measures = [Summarize(p.tensors[0]) for p, wanted in zip(parts, numeric, strict=True) if wanted]
    found = scanner.run(measures)
    return (next(found) if wanted else None for wanted in numeric)


def _differences(parts: Sequence[Part], scanner: Scanner) -> Iterator[Difference | CheckpointError]:
    found = scanner.run([Differ(p.tensors[0], p.tensors[1]) for p in parts if not p.difference])
    return (part.difference or next(found) for part in parts)


def _rms(found: Sequence[Summary]) -> float | None:
    count = sum(each.finite for each in found)
    return math.hypot(*(each.l2 for each in found)) / math.sqrt(count) if count else None


def _largest(found: Sequence[Summary]) -> float | None:
    ends = (abs(end) for each in found for end in (each.min, each.max) if end is not None)
    return max(ends, default=None)


def _zeros(found: Sequence[Summary]) -> float | None:
    size = sum(each.size for each in found)
    return sum(each.zeros for each in found) / size if size else None


def decibels(relative: float | None) -> float | None:
    """A relative error as a signal-to-noise ratio."""
    if relative is None:
        return None
    return -20 * math.log10(relative) if relative else math.inf


def has_non_finite(result: object) -> bool:
    if isinstance(result, Difference):
        return result.a_has_non_finite or result.b_has_non_finite
    if isinstance(result, Summary):
        return result.finite < result.size
    return isinstance(result, NonFinite)


# These announce their own cost to the scanner's budget, since it is mostly arithmetic.
_STABLE_RANK = Figure(
    "Stable rank", "number", ranks.read, ranks.stable_rank, bound=ranks.bound_of_stable_rank
)
_RANK_90 = Figure("90 % rank", "number", ranks.read, ranks.rank_90, bound=ranks.bound_of_rank_90)
#: The first of each table is its default.
OF_VALUES = {
    "size": Figure("Size", "size", _sizes, sum, needs_values=False),
    "rms": Figure("RMS", "number", _summaries, _rms, scans=True),
    "largest": Figure("Largest |value|", "number", _summaries, _largest, scans=True),
    "zeros": Figure("Zeros", "share", _summaries, _zeros, scans=True),
    "stable_rank": _STABLE_RANK,
    "rank_90": _RANK_90,
}
OF_CHANGE = {
    "rel_l2": Figure("Relative change", "share", _differences, lambda d: combined(d).rel_l2),
    "max_abs": Figure("Max |Δ|", "number", _differences, lambda d: combined(d).max_abs),
    "cosine": Figure("Cosine", "cosine", _differences, lambda d: combined(d).cosine),
    "stable_rank": _STABLE_RANK._replace(title="Stable rank of Δ"),
    "rank_90": _RANK_90._replace(title="90 % rank of Δ"),
}
#: These are offered besides `OF_CHANGE` where a side is quantised.
OF_NOISE = {"snr": Figure("SNR", "decibels", _differences, lambda d: decibels(combined(d).rel_l2))}
