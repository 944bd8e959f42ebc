"""Joins a run's checkpoints into saves, and puts `last` or `best` among the numbered ones."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cachetools.func

from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.discovery.labels import PICKED, read_label
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.save import Save
from tb_ckpt_plugin.model.source import CheckpointFiles


class Track(NamedTuple):
    """One model through a run: a series, with the picked saves of the same model."""

    series: str
    checkpoints: list[Checkpoint]
    #: Picked saves that are no step forward, as their step is unknown or another's too.
    extras: frozenset[Checkpoint]


def saves_of(run: Sequence[Checkpoint]) -> list[Save]:
    """Oldest first."""
    shares_plain_save = any(
        choosing.is_auxiliary(c) and _number(c) is None and not _picked(c) for c in run
    )
    groups: dict[tuple[Hashable, ...], list[list[Checkpoint]]] = defaultdict(list)
    for checkpoint in run:
        word, number = _picked(checkpoint), _number(checkpoint)
        is_alone = number is None and not (word or shares_plain_save)
        alike = groups[word, number, checkpoint.name if is_alone else None]
        if not alike or any(part.series == checkpoint.series for part in alike[-1]):
            alike.append([])
        alike[-1].append(checkpoint)
    lengths = {name: len(series) for name, series in choosing.by_series(run).items()}
    positions = {checkpoint: position for position, checkpoint in enumerate(run)}

    def model_first(part: Checkpoint) -> tuple[bool, bool, int, int]:
        is_inner = not part.source.stands_for_folder
        return choosing.is_auxiliary(part), is_inner, -lengths[part.series], -positions[part]

    saves = [
        Save(tuple(sorted(parts, key=model_first)), is_periodic=number is not None and not word)
        for (word, number, _), alike in groups.items()
        for parts in alike
    ]
    # A copy of a run loses the dates, which alone would place a final model.
    return sorted(saves, key=lambda save: (_is_final(save), positions[save.model]))


def tracks_of(saves: Sequence[Save]) -> list[Track]:
    ordered = [part for save in saves for part in save.parts]
    series = choosing.by_series(ordered)
    periodic = {part.series for save in saves if save.is_periodic for part in save.parts}
    homes = {name: name for name in series}
    for name in series.keys() - periodic if periodic else ():
        own = series[name][-1]
        if len(series[name]) == 1 and (variables := _variables(own.source)):
            alike = [
                members
                for other, members in series.items()
                if other in periodic
                and variables in (_variables(c.source) for c in members[::-1][:2])
            ]
            is_auxiliary = choosing.is_auxiliary(own)
            alike.sort(key=lambda s: (choosing.is_auxiliary(s[0]) != is_auxiliary, -len(s)))
            homes[name] = alike[0][0].series if alike else name
    tracks = []
    for home in dict.fromkeys(homes.values()):
        members = [checkpoint for checkpoint in ordered if homes[checkpoint.series] == home]
        steps, extras = {None, *(checkpoint.step for checkpoint in series[home])}, set()
        for picked in (checkpoint for checkpoint in members if checkpoint.series != home):
            if picked.step in steps:
                extras.add(picked)
            steps.add(picked.step)
        tracks.append(Track(home, members, frozenset(extras)))
    return tracks


def _picked(checkpoint: Checkpoint) -> str | None:
    match = PICKED.search(checkpoint.name)
    return match[1].lower() if match else None


def _number(checkpoint: Checkpoint) -> int | None:
    """The number in its name. An optimizer's file may store another step than its model's."""
    numbers = (read_label(part).number for part in checkpoint.name.split("/"))
    return next((number for number in numbers if number is not None), None)


def _is_final(save: Save) -> bool:
    word = _picked(save.model)
    return not save.is_placed and (word != "best" if word else save.model.source.stands_for_folder)


@cachetools.func.lru_cache(4096)
def _variables(source: CheckpointFiles) -> int | None:
    """A digest of the weights' names and shapes or, in a file without any, the optimizer's."""
    try:
        variables = Checkpoint(source, source.path).variables
    except CheckpointError:
        return None
    chosen = [v for v in variables if v.role == "weight"] or variables
    return hash(frozenset((variable.name, variable.shape) for variable in chosen))
