"""Writing for a person or a pipe. Names and values never reach the terminal as its commands."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class Finished(Exception):
    """Ends a command early and with success, as it has printed all that was asked for."""


def inert(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    print(inert(text))


def warn(text: str) -> None:
    print(inert(text), file=sys.stderr)


def write_json(value: Any) -> None:
    from tb_ckpt_plugin.model.text import to_json  # It loads NumPy, which `--help` does without.

    print(json.dumps(json.loads(to_json(value))))  # As ASCII, which any terminal can take.


def table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
    """`align` has "<" or ">" for each column. Nothing is cut or wrapped, so that grep works;
    rich's own tables would do both, and take a minute over 100,000 rows."""
    from rich.cells import cell_len

    lines = [[inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            format(cell, f"{side}{width + len(cell) - cell_len(cell)}")
            for cell, side, width in zip(line, align, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def number(value: float | str | None) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
