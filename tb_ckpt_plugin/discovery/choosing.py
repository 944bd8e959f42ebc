"""Which checkpoint and which series a run stands for."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from tb_ckpt_plugin.errors import BeingWritten, CheckpointError, Unsupported
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.storage import files

ProblemOf = Callable[[Checkpoint], CheckpointError | None]

_AUXILIARY = re.compile(r"optim(?!al|um)|(?<![a-z])(opt|ema|swa)(?![a-z])", re.IGNORECASE)
#: A broken file that stands still for this long is damaged rather than unfinished.
_WATCH_SECONDS = 1.0


def is_auxiliary(checkpoint: Checkpoint) -> bool:
    """Whether its name says that it holds an optimizer or an average, and not the model itself."""
    return _AUXILIARY.search(checkpoint.series) is not None


def newest(run: Sequence[Checkpoint], problem_of: ProblemOf = Checkpoint.problem) -> Checkpoint:
    """The model of the run's last save. A damaged save is not passed over, as nobody would
    notice that they were looking at an older one."""
    last = run[-1]
    if len(run) > 1 and isinstance(problem_of(last), BeingWritten | Unsupported):
        last = next((c for c in reversed(run) if problem_of(c) is None), last)
    if last.step is None:
        return last
    lengths = Counter(checkpoint.series for checkpoint in run)
    parts = [c for c in reversed(run[: run.index(last) + 1]) if c.step == last.step]
    return max(parts, key=lambda c: (not is_auxiliary(c), lengths[c.series]))


def by_series(run: Sequence[Checkpoint]) -> dict[str, list[Checkpoint]]:
    series: dict[str, list[Checkpoint]] = {}
    for checkpoint in run:
        series.setdefault(checkpoint.series, []).append(checkpoint)
    return series


def settle(checkpoints: Sequence[Checkpoint], problem_of: ProblemOf) -> None:
    """Watch freshly broken checkpoints briefly, to tell damage from a save in progress."""
    doubtful = [
        c for c in checkpoints if isinstance(problem_of(c), BeingWritten) and not c.is_settled
    ]
    if doubtful:
        time.sleep(_WATCH_SECONDS)
    for checkpoint in doubtful:
        # A checkpoint is found in the folder around it or, if it is a whole folder, in that.
        for path in (files.split(checkpoint.path)[0], checkpoint.path):
            with suppress(CheckpointError):
                checkpoint.is_settled = checkpoint.is_settled or any(
                    source.version == checkpoint.version
                    for source in find_sources(files.list_folder(path))
                )
