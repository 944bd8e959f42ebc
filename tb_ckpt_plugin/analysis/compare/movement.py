"""How far a model moved and where, in one sentence. A place is named only if it stands out."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare import whole_model
from tb_ckpt_plugin.analysis.compare.coverage import LeftOut
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic
from tb_ckpt_plugin.analysis.compare.whole_model import percent
from tb_ckpt_plugin.analysis.layers import groups, structure
from tb_ckpt_plugin.analysis.layers.structure import Place
from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.model import names

#: Matrices from different initialisations have a cosine near 0, and a fine-tune's is near 1.
_UNRELATED_COSINE = 0.25
#: In fewer values than this, a low cosine may be chance.
_LEAST_FOR_COSINE = 100
#: A place stands out if its relative change is this many times the typical one.
_STANDS_OUT = 1.15
#: Places within this factor of the first are named with it.
_TIED = 1.1
_LEAST_LAYERS = 6


def movement(rows: Sequence[Row], left_out: LeftOut) -> Iterator[str]:
    """Nothing if no learned weight changed, or if NaN or Inf makes the distance meaningless."""
    measured, moved = whole_model.measured_weights(rows), whole_model.rel_l2(rows)
    changed = (name for name, (row, _) in measured.items() if row.status == "changed")
    is_changed = not all(map(is_statistic, changed))
    if not (is_changed and moved and math.isfinite(moved)):
        return
    parts = [whole_model.part_of(row) for row, _ in measured.values()]
    every = {part.unstacked_name: measured[part.name][1] for part in parts}
    matrices = {p.unstacked_name: measured[p.name][1] for p in parts if p.is_matrix}
    size = sum(difference.size for difference in every.values())
    weights = [row for row in rows if row.variable.role == "weight"]
    unmeasured = [row for row in weights if not row.difference]
    has_gaps = left_out.by_filter or left_out.in_part or any(row.problem for row in unmeasured)
    # A new head leaves it the same model. More than that, or a gap in the reading, does not.
    is_whole = not has_gaps and sum(row.variable.size for row in unmeasured) <= size / 10
    subject = "The model" if is_whole else "The compared weights"
    if (cosine := _cosine_if_unrelated(matrices)) is not None:
        yield (
            f"{'The models' if is_whole else subject} look unrelated: they differ by"
            f" {percent(moved)}, and their matrices have a cosine of {cosine:.2f}"
        )
        return
    # A bias that starts near zero has a huge relative change that means little, so vectors count
    # only where they hold most of the distance.
    is_in_matrices = 2 * _squared(matrices.values()) >= _squared(every.values())
    where = _where(matrices if is_in_matrices else every)
    yield f"{subject} moved {percent(moved)}{f', most in {where}' if where else ''}"


def _cosine_if_unrelated(matrices: Mapping[str, Difference]) -> float | None:
    """The mean by size, so that one matrix that has blown up does not speak for all."""
    known = [each for each in matrices.values() if each.cosine is not None]
    size = sum(each.size for each in known)
    if size < _LEAST_FOR_COSINE or not all(each.changed for each in known):
        return None
    mean = sum(abs(each.cosine or 0) * each.size for each in known) / size
    return mean if mean < _UNRELATED_COSINE else None


def _squared(differences: Iterable[Difference]) -> float:
    return sum(each.l2_delta * each.l2_delta for each in differences)


def _relative(differences: Sequence[Difference]) -> float:
    base = math.hypot(*(each.l2_a for each in differences))
    distance = math.hypot(*(each.l2_delta for each in differences))
    return distance / base if base else math.inf if distance else 0.0


def _where(found: Mapping[str, Difference]) -> str:
    given, differences = list(found), list(found.values())
    places = {p: place for p, place in enumerate(structure.places(given)) if place}
    families = groups.grouped(places, lambda p: places[p].family)

    def label(position: int) -> str:
        place = places.get(position)
        if place is None or not names.parse(place.component).scope:
            return structure.module_of(given[position])
        module = structure.module_of(place.component)
        return module if len(families) == 1 else f"{place.family}.{module}"

    by_label = groups.grouped(range(len(given)), label)
    leaders = _leaders({k: _relative([differences[p] for p in own]) for k, own in by_label.items()})
    named = []
    for leader in leaders:
        # A component is not to blame for what one of its variables did.
        own = by_label[leader]
        first = max(own, key=lambda p: differences[p].l2_delta)
        is_alone = _squared([differences[first]]) > 0.8 * _squared(differences[p] for p in own)
        name = structure.module_of(given[first]) if is_alone else leader
        named.append(f"layer {name}" if name.isdigit() else name)
    depths = [
        f"the {end} layers" + ("" if len(families) == 1 else f" of {family}")
        for family, own in families.items()
        if (end := _end_that_moved(own, places, differences))
    ]
    return " and in ".join(filter(None, (words.listed(named), *depths[:1])))


def _leaders(changes: Mapping[str, float]) -> list[str]:
    """The one or two that changed most, if they are clear of the others."""
    ranked = sorted(changes, key=lambda label: -changes[label])
    leaders = [label for label in ranked if changes[label] * _TIED >= changes[ranked[0]]]
    others = [changes[label] for label in ranked[len(leaders) :]]
    if len(leaders) > min(2, len(others)):
        return []
    return leaders if changes[leaders[-1]] >= _STANDS_OUT * statistics.median(others) else []


def _end_that_moved(
    members: Sequence[int], places: Mapping[int, Place], differences: Sequence[Difference]
) -> str | None:
    """The third at one end, if most of its layers changed more than any layer at the other."""
    layers = groups.by_layer(members, places)
    if len(layers) < _LEAST_LAYERS:
        return None
    changes = [_relative([differences[p] for p in layer]) for layer in layers]
    third = len(changes) // 3
    for end, ordered in (("first", changes), ("last", changes[::-1])):
        own, middle, far = ordered[:third], ordered[third:-third], ordered[-third:]
        typical = statistics.median(own)
        is_clear = typical > max(far) and typical >= _STANDS_OUT * statistics.median(far)
        if is_clear and typical > statistics.median(middle) and max(own) == max(changes):
            return end
    return None
