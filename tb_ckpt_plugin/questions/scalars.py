"""Which scalar goes with a run's checkpoints, and at which steps?"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tb_ckpt_plugin.discovery import events
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.workspace.catalog import Run


class ScalarName(Record, frozen=True):
    """`source` is the run of event files, which often lies beside the checkpoints."""

    source: str
    tag: str


class Scalars(Record, frozen=True):
    """`chosen` is the loss unless another was asked for, and null if there are no scalars."""

    choices: list[ScalarName]
    chosen: ScalarName | None
    steps: list[int]
    values: list[Num]


def scalars(
    run: Run,
    run_names: Sequence[str],
    asked: ScalarName,
    logged: Mapping[str, Iterable[str]],
    read: Callable[[ScalarName], Iterable[tuple[int, float]]],
) -> Scalars:
    choices = [ScalarName(*name) for name in events.scalars_for(run.name, run_names, logged)]
    chosen = asked if asked in choices else next(iter(choices), None)
    points = sorted(read(chosen), key=lambda point: point[0]) if chosen else []
    steps = [step for step, _ in points]
    if chosen and steps and chosen.tag.startswith("epoch_"):
        # Keras logs these by epoch, from 0, and they must share the checkpoints' axis.
        ratio = events.steps_per_epoch(run.checkpoints, steps[-1] + 1)
        steps = [(epoch + 1) * ratio for epoch in steps] if ratio else steps
    return Scalars(choices, chosen, steps, [value for _, value in points])
