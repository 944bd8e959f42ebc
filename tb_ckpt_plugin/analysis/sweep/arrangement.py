"""What a matrix of distances says: an order, groups, outliers, and a map on two axes."""

from collections.abc import Hashable, Sequence
from statistics import median_low

import numpy as np

from tb_ckpt_plugin.analysis.tensor.projections import principal_components
from tb_ckpt_plugin.model.dtypes import Array

#: A run is isolated at this many times the usual distance to another run, or the usual norm.
_ISOLATED = 5
#: It is far if it also gets this many times as far out as any that is not isolated.
_FURTHER = 1.5


def order(between: Array) -> list[int]:
    """Alike models together: the leaves of an average-linkage tree, with each join turned so that
    its nearest ends meet."""
    chains = {model: [model] for model in range(len(between))}
    linkage = between + np.diag(np.full(len(between), np.inf))
    while len(chains) > 1:
        first, second = sorted(map(int, np.unravel_index(linkage.argmin(), linkage.shape)))
        a, b = chains[first], chains.pop(second)
        turns = [(x, y) for x in (a, a[::-1]) for y in (b, b[::-1])]
        x, y = min(turns, key=lambda turn: between[turn[0][-1], turn[1][0]])
        chains[first] = x + y
        merged = (len(a) * linkage[first] + len(b) * linkage[second]) / (len(a) + len(b))
        linkage[first] = linkage[:, first] = merged
        linkage[second] = linkage[:, second] = np.inf
    return next(iter(chains.values()), [])


def groups_by(between: Array, labels: Sequence[Hashable]) -> bool:
    """Whether every model is nearer to all that share its label than to any other. It takes two
    labels that are each shared."""
    same = np.array([[a == b for b in labels] for a in labels])
    shared = {label for label in labels if labels.count(label) > 1}
    if len(shared) < 2:
        return False
    inside = between.max(axis=1, where=same, initial=0)
    return bool((inside < between.min(axis=1, where=~same, initial=np.inf)).all())


def far(between: Array, norms: Array, runs: Sequence[int]) -> Array:
    """Which models to leave off a map, so that they do not squeeze the others into a dot.

    `runs` says whose each model is, oldest first. A run that goes far keeps the models that lie no
    further out, and no further from its start, than those of the other runs.
    """
    owners = np.asarray(runs)
    members = [owners == run for run in set(runs)]
    if len(members) < 3:
        return np.zeros(len(owners), bool)
    to_others = between.min(axis=1, where=owners[:, None] != owners, initial=np.inf)
    is_usual = norms <= _ISOLATED * median_low(norms)
    radii = between[np.where(is_usual, np.median(between, axis=1), np.inf).argmin()]
    travelled = between[list(map(runs.index, runs)), np.arange(len(runs))]
    gaps, sizes, reaches, lengths = (
        np.array([values[own].max() for own in members])
        for values in (to_others, norms, radii, travelled)
    )
    usual_gap, usual_size = np.median(gaps[gaps > 0] if gaps.any() else 0), median_low(sizes)
    is_isolated = (gaps > _ISOLATED * usual_gap) | (sizes > _ISOLATED * usual_size)
    limit = _FURTHER * reaches[~is_isolated].max(initial=0) or np.inf
    stays = reaches <= limit
    return np.asarray((radii > reaches[stays].max()) | (travelled > lengths[stays].max()))


def plane(between: Array) -> tuple[Array, list[float]]:
    """Each model's first two principal components, and the share of the variance in each."""
    scale = float(between.max()) or 1.0
    squares = (between / scale) ** 2
    means = squares.mean(axis=0)
    points, shares = principal_components((np.add.outer(means, means) - squares - means.mean()) / 2)
    # Signs are arbitrary, so the first model fixes them.
    return points * np.where(points[0] > 0, -scale, scale), shares
