"""A training loss that turns NaN or explodes."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, finding, link
from tb_ckpt_plugin.model.dtypes import Array

#: A loss has exploded once it stays this many times above all that it was at the start.
_EXPLOSION = 100.0
_LEAST_POINTS = 2


def diverged(run: RunEvidence) -> Iterator[Finding]:
    """Only trouble that lasts to the end counts: mixed precision skips a bad batch now and then."""
    if run.loss is None or len(run.loss.values) <= _LEAST_POINTS:
        return
    tag, logged_steps, steps, values = run.loss
    start = np.abs(values[: max(1, len(values) // 10)])
    usual = float(np.max(start, initial=0, where=np.isfinite(start)))
    is_broken = ~np.isfinite(values)
    # The losses of reinforcement learning change sign, and grow with the reward.
    is_huge = (values > _EXPLOSION * usual) & (usual > 0) & ~(values < 0).any()
    if (at := _lasting(is_broken | is_huge)) is None or (at == 0 and not is_broken.all()):
        return
    step = int(logged_steps[at])
    later = [save.model for save in run.saves if (save.model.step or 0) >= steps[at]]
    if later and not any(checkpoint in run.judged for checkpoint in later):
        return
    what = (
        f"is {'NaN' if np.isnan(values[at]) else 'infinite'} from step {step:,} on"
        if is_broken[at]
        else f"rose from {values[at - 1]:.3g} to {values[at]:.3g} at step {step:,}, and stayed high"
    )
    checkpoint = next((c for c in later if c in run.judged), run.saves[-1].model)
    relation = " The first save since then is " if later else " That is after the last save, "
    parts = f"The scalar {tag} {what}.{relation}", link(checkpoint.name, checkpoint), "."
    found = finding("loss", "warning", parts, checkpoint)
    yield msgspec.structs.replace(found, step=math.ceil(steps[at]))


def _lasting(is_bad: Array) -> int | None:
    """Where the stretch of bad points that reaches the end begins."""
    length = int(np.logical_and.accumulate(is_bad[::-1]).sum())
    return len(is_bad) - length if length >= _LEAST_POINTS else None
