"""Every run's way through weight space, on two axes."""

from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.analysis.sweep import arrangement
from tb_ckpt_plugin.analysis.sweep.space import place
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.scan.scanning import Scanner

#: The work grows with the square of the saves, so the runs share this many.
_SAVES = 300


class PathPoint(Record, frozen=True):
    checkpoint: str
    x: float
    y: float


class RunPath(Record, frozen=True):
    """`gap` says why some saves, or all, have no point. `leaves` means that the last is far out."""

    run: str
    points: list[PathPoint]
    gap: str | None
    leaves: bool


class Paths(Record, frozen=True):
    """`explained` is each axis's share of the variance among the points. Of all the `saves`,
    `read` were taken, evenly spaced."""

    runs: list[RunPath]
    explained: list[float]
    saves: int
    read: int


def thinned(tracks: Sequence[Sequence[Checkpoint]]) -> list[list[Checkpoint]]:
    most = max(2, _SAVES // len(tracks))
    picks = (np.linspace(0, len(track) - 1, min(most, len(track))).round() for track in tracks)
    return [[track[int(at)] for at in own] for track, own in zip(tracks, picks, strict=True)]


def paths(names: Sequence[str], tracks: Sequence[Sequence[Checkpoint]], scanner: Scanner) -> Paths:
    saves = [(run, save) for run, track in enumerate(thinned(tracks)) for save in track]
    space = place([save for _, save in saves], scanner)
    spots: dict[int, list[float]] = {}
    explained = [0.0, 0.0]
    if space.placed:
        between, owners = np.array(space.between), [saves[at][0] for at in space.placed]
        near = np.flatnonzero(~arrangement.far(between, np.array(space.norms), owners))
        points, explained = arrangement.plane(between[np.ix_(near, near)])
        spots = {space.placed[at]: spot for at, spot in zip(near, points.tolist(), strict=True)}
    found = []
    for run, name in enumerate(names):
        own = {at: save for at, (owner, save) in enumerate(saves) if owner == run}
        gaps = (
            f"{save.moment}: {space.set_aside.get(at, 'it is far from the rest')}"
            for at, save in own.items()
            if at not in spots
        )
        drawn = [PathPoint(save.name, *spots[at]) for at, save in own.items() if at in spots]
        leaves = max(own) not in spots and max(own) not in space.set_aside
        found.append(RunPath(name, drawn, next(gaps, None), leaves))
    return Paths(found, explained, sum(map(len, tracks)), len(saves))
