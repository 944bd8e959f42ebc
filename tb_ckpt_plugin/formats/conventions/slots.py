"""Which weight an optimizer's state belongs to, when only its position in a list was saved."""

from collections import Counter
from collections.abc import Sequence

from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.variable import Variable

#: For `Variable.slot_guess`. Nothing in a file shows that the list is in the model's order.
GUESS = "its shape and its place in the optimizer's list"


def owners(
    shapes: Sequence[Shape | None], weights: Sequence[Variable], *, in_model_order: bool
) -> dict[int, Variable]:
    """The weight at each position of the optimizer's list, where only one fits.

    `shapes` has None where the shape is unknown. The list may skip weights, such as frozen
    ones, so a position counts if fitting the list from either end gives it the same weight.
    Without an order to go by, only a shape that occurs once on both sides counts.
    """
    earliest = _fit(shapes, weights) if in_model_order else None
    latest = _fit(shapes[::-1], weights[::-1]) if earliest else None
    if earliest and latest:
        fits = enumerate(zip(earliest, reversed(latest), strict=True))
        return {position: first for position, (first, last) in fits if first is last}
    by_shape = {weight.shape: weight for weight in weights}
    in_model, in_list = Counter(weight.shape for weight in weights), Counter(shapes)
    return {
        position: by_shape[shape]
        for position, shape in enumerate(shapes)
        if shape is not None and in_model[shape] == in_list[shape] == 1
    }


def _fit(shapes: Sequence[Shape | None], weights: Sequence[Variable]) -> list[Variable] | None:
    remaining, fitted = iter(weights), []
    for shape in shapes:
        weight = next((weight for weight in remaining if shape in (None, weight.shape)), None)
        if weight is None:
            return None
        fitted.append(weight)
    return fitted
