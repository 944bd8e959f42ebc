"""History's cells for groups of variables, each group as one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tb_ckpt_plugin.analysis.compare.whole_model import INDEX_TYPES
from tb_ckpt_plugin.analysis.history.cells import absent
from tb_ckpt_plugin.analysis.history.step_stats import VariableInfo
from tb_ckpt_plugin.analysis.layers import groups, structure
from tb_ckpt_plugin.model.dtypes import Array

Grouping = Literal["variable", "scope", "component"]

_MOST_SCOPES = 40


def learned(variables: Sequence[VariableInfo]) -> list[int]:
    """The positions of all but indices and masks, as in a comparison's `rel_l2`."""
    every = range(len(variables))
    return [p for p in every if variables[p].dtype not in INDEX_TYPES] or list(every)


def grouped(variables: Sequence[VariableInfo], by: Grouping) -> dict[str, list[int]]:
    """Repeated layers go by layer or by component, and all else by its scope."""
    given, positions = [variable.name for variable in variables], learned(variables)
    places = structure.places(given)
    outside = groups.by_scope([p for p in positions if not places[p]], given, _MOST_SCOPES)
    labels = {position: scope for scope, own in outside.items() for position in own}
    for position, place in enumerate(places):
        if place:
            labels[position] = place.scope if by == "scope" else f"{place.family}.{place.component}"
    return groups.grouped(positions, labels.__getitem__)


def rolled_up(cells: Array, members: Sequence[Sequence[int]]) -> Array:
    """Steps x groups, from steps x variables. A fault of any member is the group's."""
    found = absent((len(cells), len(members)))
    with np.errstate(all="ignore"):
        for position, own in enumerate(members):
            _fold(cells[:, own], found[:, position])
    return found


def _fold(cells: Array, into: Array) -> None:
    for flag in ("present", "unreadable"):
        into[flag] = cells[flag].any(axis=1)
    for count in ("size", "nans", "infs"):
        into[count] = cells[count].sum(axis=1)
    into["norm"] = _norm(cells["norm"])
    into["zeros"] = np.nansum(cells["zeros"] * cells["size"], axis=1) / into["size"]
    for baseline in ("previous", "reference"):
        change = cells[baseline]
        for flag in ("reshaped", "from_non_finite"):
            into[baseline][flag] = change[flag].any(axis=1)
        # The distance from a variable of zeros is the new one's norm.
        base = change["base"]
        distance = _norm(np.where(base == 0, cells["norm"], change["relative"] * base))
        into[baseline]["relative"] = np.where(distance == 0, 0, distance / _norm(base))


def _norm(norms: Array) -> Array:
    """Of each row's known values, or NaN if it has none."""
    is_known = ~np.isnan(norms)
    total = np.hypot.reduce(np.where(is_known, norms, 0), axis=1, initial=0)
    return np.where(is_known.any(axis=1), total, np.nan)
