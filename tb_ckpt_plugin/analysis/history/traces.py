"""One variable through a series."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict

from tb_ckpt_plugin.analysis.compare.pairing import Rules, pair_up
from tb_ckpt_plugin.analysis.tensor.distributions import distribution
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner


def partner_name(home: Checkpoint, name: str, series: Sequence[Checkpoint]) -> str:
    """What the newest readable checkpoint of `series` calls the variable `name` of `home`."""
    for checkpoint in reversed(series):
        try:
            pairs = pair_up(home, checkpoint.unread(), Rules(), None)
        except CheckpointError:
            continue
        return next((p.b.name for p in pairs if p.a and p.b and p.a.name == name), name)
    return name


def trace(
    series: Sequence[Checkpoint], name: str, scanner: Scanner, *, histograms: bool
) -> Iterator[dict[str, Any]]:
    """A point for each checkpoint in which the variable can be read."""
    for checkpoint, part in scanner.each(series):
        try:
            variable = checkpoint.unread().get(name)
            if variable is None:
                continue
            if histograms:
                point = asdict(distribution(variable.tensor, part))
            else:
                point = {"summary": part.one(Summarize(variable.tensor))}
        except CheckpointError:
            continue
        yield {"checkpoint": checkpoint.name, "step": checkpoint.step, **point}
