"""What several commands need."""

import re
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.errors import BeingWritten
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.model.checkpoint import SETTLING_SECONDS, Checkpoint
from tb_ckpt_plugin.model.variable import ROLES, Variable
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.engine import Engine

#: How long files that are not whole must stand still to count as damaged rather than unfinished.
_WATCH_SECONDS = 1.0


@contextmanager
def scanning(arguments: Namespace, label: str) -> Iterator[Scanner]:
    with closing(Engine(arguments.scheduler)) as engine, terminal.progress(label) as report:
        yield engine.scanner(report)


def matches(arguments: Namespace, *names: str) -> bool:
    def found(patterns: Sequence[re.Pattern[str]]) -> bool:
        return any(pattern.search(name) for pattern in patterns for name in names)

    return (not arguments.include or found(arguments.include)) and not found(
        arguments.exclude or ()
    )


def chosen_variables(arguments: Namespace, checkpoint: Checkpoint) -> list[Variable]:
    roles = arguments.role or ROLES
    return [v for v in checkpoint.variables if v.role in roles and matches(arguments, v.name)]


def by_series(checkpoints: Sequence[Checkpoint]) -> dict[str, list[Checkpoint]]:
    series: dict[str, list[Checkpoint]] = {}
    for checkpoint in checkpoints:
        series.setdefault(checkpoint.series, []).append(checkpoint)
    return series


def settle(checkpoints: Sequence[Checkpoint]) -> None:
    """A command cannot look again later as the tab does, so it watches fresh damage briefly."""
    recent = [c for c in checkpoints if abs(time.time() - c.modified) < SETTLING_SECONDS]
    doubtful = [c for c in recent if isinstance(c.unread().problem(), BeingWritten)]
    if doubtful:
        time.sleep(_WATCH_SECONDS)
    for checkpoint in doubtful:
        folder = files.list_folder(files.split(checkpoint.path)[0])
        checkpoint.is_settled = any(s.version == checkpoint.version for s in find_sources(folder))
