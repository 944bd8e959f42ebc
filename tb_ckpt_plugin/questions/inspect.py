"""What is in a checkpoint?"""

import math
from contextlib import suppress

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.derived import parameters, source
from tb_ckpt_plugin.derived.parameters import Parameters
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import ROLES, Role
from tb_ckpt_plugin.questions.common import Filter, ListedVariable

_BYTES_PER_ROW = 200
_SPARKLINES = 64
_SPARKLINE_BINS = 24
_SPARKLINE_ELEMENTS = 1 << 14


class Total(Record, frozen=True):
    elements: int
    bytes: int


class Listing(Record, frozen=True):
    """Variables are in the model's order where that is known, and otherwise by name."""

    name: str
    path: str
    step: int | None
    format: str
    details: dict[str, str]
    totals: dict[Role, Total]
    variables: list[ListedVariable]
    #: Of the whole model, whatever the filter.
    parameters: Parameters
    #: What was done to the stored values, in sentences.
    derivation: list[str]

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_ROW * len(self.variables)


class Sparklines(Record, frozen=True):
    """Histogram counts from a sample, for the variables that have finite numbers."""

    counts: dict[str, list[int]]


@collector_paused()
def inspect(checkpoint: Checkpoint, request: Filter) -> Listing:
    rows = list(map(ListedVariable.of, request.kept(checkpoint)))
    totals = {
        role: Total(sum(math.prod(v.shape) for v in counted), sum(v.bytes for v in counted))
        for role in ROLES
        if (counted := [v for v in rows if v.role == role and not v.tied_to])
    }
    return Listing(
        checkpoint.name,
        checkpoint.path,
        checkpoint.step,
        checkpoint.source.format.name,
        dict(checkpoint.details),
        totals,
        rows,
        parameters.count(checkpoint.variables),
        source.notes(checkpoint),
    )


def sparklines(checkpoint: Checkpoint, names: tuple[str, ...]) -> Sparklines:
    from tb_ckpt_plugin.analysis.tensor.distributions import estimate  # `ls` starts faster.

    limits.require(len(names), _SPARKLINES, "the number of variables")
    counts = {}
    for name in names:
        with suppress(CheckpointError):
            variable = checkpoint[name]
            # Sampling a large compressed tensor would decode all of it.
            if math.prod(variable.tensor.block_shape()) <= 2 * limits.MIB:
                sample = estimate(variable.tensor, _SPARKLINE_ELEMENTS, _SPARKLINE_BINS)
                if sample.summary.finite:
                    counts[name] = sample.histogram.counts
    return Sparklines(counts)
