"""The runs below a logdir."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tb_ckpt_plugin.derived.checkpoint import DerivableCheckpoint
from tb_ckpt_plugin.discovery import ordering
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint, place_all
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import Gone, NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.storage import files


def find_runs(logdir: str | os.PathLike[str]) -> dict[str, list[DerivableCheckpoint]]:
    """The checkpoints below `logdir`, by run and oldest first.

    Runs are named as TensorBoard names them. A damaged checkpoint is listed, and raises when read.
    """
    path = files.normalize(logdir)
    require_folder(path)
    runs = group_runs([SearchRoot(path)], lambda root: walk(root.path))
    return {
        name: list(map(DerivableCheckpoint.of, ordering.arrange(found, ordering.read_stored)))
        for name, found in runs.items()
    }


def require_folder(path: str) -> None:
    try:
        files.list_folder(path)
    except Gone:
        raise NotFound(f"{path} is not a folder, or does not exist") from None


def group_runs(
    roots: Sequence[SearchRoot], visit: Callable[[SearchRoot], Iterable[Visit]]
) -> dict[str, list[LocatedCheckpoint]]:
    """The checkpoints below the roots, by run name. No checkpoint is read."""
    runs: dict[str, list[LocatedCheckpoint]] = {}
    for root in roots:
        here: dict[str, list[LocatedCheckpoint]] = defaultdict(list)
        for found in place_all(visit(root)):
            here[root.run_name(found.run)].append(found)
        for name, members in here.items():
            # Two roots without names may each hold a run called `train`.
            runs[f"{name} ({names.printable(root.path)})" if name in runs else name] = members
    return dict(sorted(runs.items(), key=lambda run: _sort_key(run[0])))


def _sort_key(name: str) -> str:
    """Natural order, with fractions by their value, so that `lr0.003` comes before `lr0.01`."""
    return names.natural(re.sub(r"(?<![\d.])0\.\d+", lambda match: match[0].ljust(20, "0"), name))
