"""Which folders of event files belong to a run of checkpoints. They are seldom one folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

#: A folder of logs that is not named after some other experiment.
_LOG_FOLDER = re.compile(
    r"(train|eval|val|test|fit|event|summar|scalar|tensorboard|tb|run)[a-z]*|eval_.*|\w*logs?(dir)?"
    r"|version_\d+|[\d_:.T-]{8,}|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*"
)
_SAVE_FOLDER = re.compile(
    r"((saved?|best|last|final|model)[_-]?)?"
    r"(checkpoint|ch?kpt|model|weight|snapshot|save|export|best|last|final)s?([_-]?dir)?",
    re.IGNORECASE,
)


class Sources(NamedTuple):
    names: list[str]
    #: Other runs that lie just as near to them, and may be the ones that wrote them.
    rivals: list[str]


def sources_for(run: str, runs: Sequence[str], sources: Iterable[str]) -> Sources:
    """The nearest of `sources` that are no nearer to another of `runs`."""
    own = _parts(run)
    others = {other: _parts(other) for other in runs if other != run}
    by_closeness = defaultdict(list)
    for source in sources:
        parts = _parts(source)
        depth, common = score = _closeness(own, parts)
        if common or _only_saves(own[depth:]) or all(map(_LOG_FOLDER.fullmatch, parts[depth:])):
            by_closeness[score].append(source)
    for score in sorted(by_closeness, reverse=True):
        names, rivals = [], set()
        for source in by_closeness[score]:
            parts = _parts(source)
            if all(score >= _closeness(other, parts) for other in others.values()):
                names.append(source)
                rivals |= {n for n, other in others.items() if _closeness(other, parts) == score}
        if names:
            return Sources(names, [] if _only_saves(own[score[0] :]) else sorted(rivals))
    return Sources([], [])


def is_save_folder(name: str) -> bool:
    """Whether it is named for the saves in it, as `checkpoints` is, and not for an experiment."""
    return _SAVE_FOLDER.fullmatch(name) is not None


def _only_saves(folders: list[str]) -> bool:
    return all(map(is_save_folder, folders))


def _parts(run: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", run) if part != "."]


def _closeness(run: list[str], source: list[str]) -> tuple[int, int]:
    """Folders in common from the top, then names in common below, as in logs/a and ckpts/a."""
    shared = 0
    while shared < min(len(run), len(source)) and run[shared] == source[shared]:
        shared += 1
    return shared, len(set(run[shared:]) & set(source[shared:]))
