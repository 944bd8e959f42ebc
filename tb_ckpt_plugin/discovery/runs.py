"""The runs below a logdir."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tb_ckpt_plugin.core import files, names
from tb_ckpt_plugin.core.checkpoint import Checkpoint
from tb_ckpt_plugin.core.errors import Gone, NotFound
from tb_ckpt_plugin.discovery import ordering
from tb_ckpt_plugin.discovery.placement import Found, place_all
from tb_ckpt_plugin.discovery.places import Place
from tb_ckpt_plugin.discovery.walk import Visit, walk


def find_runs(logdir: str | os.PathLike[str]) -> dict[str, list[Checkpoint]]:
    """The checkpoints below `logdir`, by run and oldest first.

    Runs are named as TensorBoard names them. A damaged checkpoint is listed, and raises when read.
    """
    path = files.normalize(logdir)
    require_folder(path)
    runs = group_runs([Place(path)], lambda place: walk(place.path))
    return {name: ordering.arrange(found, ordering.read_stored) for name, found in runs.items()}


def require_folder(path: str) -> None:
    try:
        files.list_folder(path)
    except Gone:
        raise NotFound(f"{path} is not a folder, or does not exist") from None


def group_runs(
    places: Sequence[Place], visit: Callable[[Place], Iterable[Visit]]
) -> dict[str, list[Found]]:
    """What the places hold, by run name. No checkpoint is read."""
    runs: dict[str, list[Found]] = {}
    for place in places:
        here: dict[str, list[Found]] = defaultdict(list)
        for found in place_all(visit(place)):
            here[place.run_name(found.run)].append(found)
        for name, members in here.items():
            # Two places without names may each hold a run called `train`.
            runs[f"{name} ({names.printable(place.path)})" if name in runs else name] = members
    return dict(sorted(runs.items(), key=lambda run: names.natural(run[0])))
