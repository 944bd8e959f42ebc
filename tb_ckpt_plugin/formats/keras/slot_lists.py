"""The order in which Keras's own optimizers make their slots, which its files only number."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tb_ckpt_plugin.model.variable import Variable

#: Each list is made for all weights before the next, and has these kinds for each weight in turn.
Layout = tuple[tuple[str, ...], ...]

_ADAM = (("", ("momentum", "velocity")), ("amsgrad", ("velocity_hat",)))
#: Each optimizer's lists, after the setting that turns a list on.
_LISTS: dict[str, tuple[tuple[str, tuple[str, ...]], ...]] = {
    **dict.fromkeys(("adam", "adamw"), _ADAM),
    **dict.fromkeys(("nadam", "lamb"), _ADAM[:1]),
    "adadelta": (("", ("accumulated_grad", "accumulated_delta_var")),),
    "adagrad": (("", ("accumulator",)),),
    "adamax": (("", ("momentum", "norm")),),
    "ftrl": (("", ("accumulator", "linear")),),
    "lion": (("", ("momentum",)),),
    "rmsprop": (
        ("", ("velocity",)),
        ("momentum", ("momentum",)),
        ("centered", ("average_gradient",)),
    ),
    "sgd": (("momentum", ("momentum",)),),
}
#: Every optimizer makes these lists first.
_COMMON = (("use_ema", ("average",)), ("gradient_accumulation_steps", ("gradient_accumulator",)))
OPTIMIZERS = _LISTS.keys()


def by_weight(
    state: Sequence[Variable], optimizer: str, config: Mapping[str, Any], most_weights: int
) -> list[dict[str, Variable]]:
    """The slots of each trained weight, by kind. Without a `config`, the shapes have to tell which
    lists there are; the fewest that fit are taken, and a kind that they leave open is a number."""
    layouts = sorted(_layouts(optimizer, config), key=_width)
    for width, alike in itertools.groupby(layouts, _width):
        count, left_over = divmod(len(state), width)
        if left_over or count > most_weights:
            continue
        fits = [(layout, runs) for layout in alike if (runs := _cut(state, layout, count))]
        if not fits:
            continue
        if any(runs != fits[0][1] for _, runs in fits):
            break
        choices = zip(*(itertools.chain(*layout) for layout, _ in fits), strict=True)
        kinds = [kind[0] if len(set(kind)) == 1 else f"slot_{n}" for n, kind in enumerate(choices)]
        return [dict(zip(kinds, run, strict=True)) for run in fits[0][1]]
    return []


def _layouts(optimizer: str, config: Mapping[str, Any]) -> Iterator[Layout]:
    lists = (*_COMMON, *_LISTS[optimizer])
    # SGD with momentum is far more common than SGD with only a moving average.
    assumed = {"": True, "momentum": True} if optimizer == "sgd" and not config else {"": True}
    choices = [
        [True] if setting in assumed else [bool(config.get(setting))] if config else [False, True]
        for setting, _ in lists
    ]
    for chosen in itertools.product(*choices):
        if layout := tuple(kinds for _, kinds in itertools.compress(lists, chosen)):
            yield layout


def _width(layout: Layout) -> int:
    return sum(map(len, layout))


def _cut(state: Sequence[Variable], layout: Layout, count: int) -> list[list[Variable]] | None:
    """The slots of each of `count` weights, if all of one weight's have the same shape."""
    runs: list[list[Variable]] = [[] for _ in range(count)]
    remaining = iter(state)
    for kinds in layout:
        for run in runs:
            run.extend(itertools.islice(remaining, len(kinds)))
    return runs if all(slot.shape == run[0].shape for run in runs for slot in run) else None
