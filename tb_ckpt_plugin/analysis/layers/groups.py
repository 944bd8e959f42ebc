"""Groups names by component, by layer and by scope. A group lists positions among the names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from tb_ckpt_plugin.analysis.layers.structure import Place
from tb_ckpt_plugin.model import names

K = TypeVar("K", bound=Hashable)

_MOST_OUTERMOST = 40


def grouped(positions: Iterable[int], key: Callable[[int], K]) -> dict[K, list[int]]:
    groups = defaultdict(list)
    for position in positions:
        groups[key(position)].append(position)
    return dict(groups)


def by_scope(positions: Sequence[int], given: Sequence[str], most: int) -> dict[str, list[int]]:
    """By the deepest level of scopes that makes at most `most` groups, or else by the first."""
    groups: dict[str, list[int]] = {}
    ends = dict.fromkeys(positions, -1)
    while True:
        deeper = {p: _next_end(given[p], end) for p, end in ends.items()}
        labels = {p: given[p][:end] for p, end in deeper.items()}
        if deeper == ends or (groups and len(set(labels.values())) > most):
            break
        groups, ends = grouped(positions, labels.__getitem__), deeper
    return at_most(groups, max(most, _MOST_OUTERMOST))


def _next_end(name: str, end: int) -> int:
    """Where the scope one level deeper ends. A name without any scope stands for itself."""
    separator = names.SEPARATOR.search(name, max(end, 0) + 1)
    return separator.start() if separator else len(name) if end < 0 else end


def at_most(groups: dict[str, list[int]], most: int) -> dict[str, list[int]]:
    """The last group takes in all that do not fit."""
    if len(groups) <= most:
        return groups
    labels = list(groups)
    others = [position for label in labels[most - 1 :] for position in groups[label]]
    kept = {label: groups[label] for label in labels[: most - 1]}
    return kept | {f"{len(labels) - most + 1:,} others": others}


def by_layer(positions: Iterable[int], places: Mapping[int, Place]) -> list[list[int]]:
    """In order of depth."""
    groups = grouped(positions, lambda position: places[position].layer)
    return [groups[layer] for layer in sorted(groups)]
