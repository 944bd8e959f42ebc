"""Where each layer stands in the optimizer's list of weights.

The list follows the order in which a model assigned its attributes, and the file does not keep
that. Only the layers of one list, and the parts of Keras's own layers, have a known order.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tb_ckpt_plugin.formats.conventions import slots
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Variable


class PathStep(NamedTuple):
    """One step of the path from the model to a layer."""

    child: int
    #: Whether the children here are known to come in the model's order.
    in_order: bool


LayerPath = tuple[PathStep, ...]


def owners(shapes: Sequence[Shape], layers: dict[LayerPath, list[Variable]]) -> dict[int, Variable]:
    """The weight at each certain position of the list. `layers` has the weights that may train."""
    weights = [weight for own in layers.values() for weight in own]
    in_order = _in_order(list(layers))
    found = slots.owners(shapes, weights, in_model_order=in_order)
    if not in_order and Counter(shapes) == Counter(weight.shape for weight in weights):
        found |= _by_layer(shapes, layers)
    return found


def _in_order(paths: list[LayerPath]) -> bool:
    forks = (
        next((mine for mine, its in zip(one, other, strict=False) if mine != its), None)
        for one, other in itertools.pairwise(paths)
    )
    # A layer's own weights come before those of the layers in it.
    return all(fork is None or fork.in_order for fork in forks)


def _by_layer(
    shapes: Sequence[Shape], layers: dict[LayerPath, list[Variable]]
) -> dict[int, Variable]:
    """When every weight trains, each layer's shapes occur in a row. Layers with equal shapes
    are placed if that row occurs just as often as they do, and their own order is known."""
    alike: dict[tuple[Shape, ...], list[LayerPath]] = defaultdict(list)
    for path, own in layers.items():
        alike[tuple(weight.shape for weight in own)].append(path)
    starts = defaultdict(list)
    for position, shape in enumerate(shapes):
        starts[shape].append(position)
    found: dict[int, Variable] = {}
    taken: set[int] = set()
    # Kernels go first, or a bias and the scale after it could be mistaken for a normalization.
    for row in sorted(alike, key=lambda row: (-len(row[0]), -len(row))):
        places = [
            range(start, start + len(row))
            for start in starts[row[0]]
            if tuple(shapes[start : start + len(row)]) == row
        ]
        places = [place for place in places if taken.isdisjoint(place)]
        if len(places) == len(alike[row]):
            taken.update(*places)
            for place, path in (
                zip(places, alike[row], strict=True) if _in_order(alike[row]) else ()
            ):
                found.update(zip(place, layers[path], strict=True))
    return found
