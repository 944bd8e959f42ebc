"""How Keras, Lightning and Trainer count. Each rule gives None for a log that is not its own."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.scalars.logs import Curve
from tb_ckpt_plugin.scalars.placement.formula import Formula, Placement
from tb_ckpt_plugin.scalars.saves import SaveCounters

_BY_UPDATES = "by step (through the steps of the validations)"


def trainer(
    curve: Curve, beside: Sequence[Curve], saves: Sequence[SaveCounters]
) -> Placement | None:
    """Hugging Face's Trainer logs and saves under one `global_step`."""
    is_trainer = "train/epoch" in curve.log.curves and any(
        file.name == "trainer_state.json" for save in saves for file in save.checkpoint.source.files
    )
    if not is_trainer:
        return None
    return Placement(Formula("step").targets(saves), "by step (as Trainer logs)")


def lightning(
    curve: Curve, beside: Sequence[Curve], saves: Sequence[SaveCounters]
) -> Placement | None:
    """Lightning logs under a count of batches from 0, and its `global_step` counts updates."""
    epochs = curve.log.curves.get("epoch")
    whole = [save for save in saves if save.stored_step is not None]
    if epochs is None or not whole or _batches(whole[-1]) is None:
        return None
    if _batches(whole[-1]) == whole[-1].stored_step:
        targets = Formula("step", offset=-1).targets(saves)
        reason = "by step; the log counts from 0 (as Lightning logs)"
    else:
        targets = {save.name: count - 1.0 for save in whole if (count := _batches(save))}
        reason = "by batch (Lightning's step counts the updates of every optimizer)"
    # A module may log under a step of its own, which the `epoch` tag then gives away.
    steps, values, _ = epochs.points
    for save in whole:
        target, epoch = targets.get(save.name, np.inf), save.stored_epoch or 0
        if (values[steps < target] > epoch).any() or (values[steps > target] < epoch - 1).any():
            return None
    return Placement(targets, reason) if (steps != values).any() else None


def _batches(save: SaveCounters) -> int | None:
    """How many batches had ended with an update, which is what Lightning's logger counts."""
    stepped = save.stored_count("_batches_that_stepped")
    processed = save.stored_count("epoch_loop.batch_progress/total/processed")
    if stepped is None or processed is None:
        return None
    # Within an epoch, a save comes before `stepped` is advanced.
    return processed if processed - stepped <= 1 else save.stored_step


def keras(curve: Curve, beside: Sequence[Curve], saves: Sequence[SaveCounters]) -> Placement | None:
    """Keras logs `epoch_*` under epochs from 0, and names its saves by epochs from 1.

    Its other tags count updates or batches, which start over when a model is compiled or fitted
    again. They are placed through the time at which each epoch ended.
    """
    by_epoch = [other for other in beside if other.is_by_keras_epoch]
    if not by_epoch or not curve.log.is_by_keras:
        return None
    # The training writer is the last to log an epoch, and logs every one.
    anchor = max(by_epoch, key=lambda other: (other.log.phase == "train", len(other)))
    epochs, reason = _keras_epochs(saves, _epoch_ends(anchor, beside), anchor.points.steps[-1])
    if not epochs or curve.is_by_keras_epoch:
        return Placement(epochs, reason) if epochs else None
    if not curve.tag.startswith(("batch_", "evaluation_")):
        return None
    ended = dict(zip(anchor.points.steps, anchor.points.times, strict=True))
    steps, _, times = curve.points
    axis = np.arange(len(curve)) if curve.starts_over else steps
    targets: dict[str, float] = {}
    for save in saves:
        epoch = epochs.get(save.name, np.nan)
        if epoch % 1 and curve.tag.startswith("batch_"):
            if save.stored_step is not None and not curve.starts_over:
                targets[save.name] = save.stored_step
        elif epoch // 1 in ended and (count := np.searchsorted(times, ended[epoch // 1], "right")):
            is_just_then = epoch % 1 == 0 and times[count - 1] > ended.get(epoch - 1, -np.inf)
            if curve.tag.startswith("batch_") and not curve.starts_over:
                is_just_then &= save.stored_step in (None, steps[count - 1])
            targets[save.name] = axis[count - 1] + (0 if is_just_then else 0.5)
    return Placement(targets, reason)


def _epoch_ends(anchor: Curve, beside: Sequence[Curve]) -> dict[float, float]:
    """The optimizer's count of updates at the end of each validated epoch -> that epoch."""
    for curve in beside:
        if curve.tag.endswith("_vs_iterations") and not curve.starts_over:
            following = np.searchsorted(anchor.points.times, curve.points.times)
            is_logged = following < len(anchor)
            epochs = anchor.points.steps[following[is_logged]]
            return dict(zip(curve.points.steps[is_logged], epochs, strict=True))
    return {}


def _keras_epochs(
    saves: Sequence[SaveCounters], ends: dict[float, float], last: float
) -> tuple[dict[str, float], str]:
    """Each save's place among the epochs from 0. One made within an epoch lies between two."""
    named = [save for save in saves if save.number is not None and not save.names_step]
    pairs = [(s.number or 0, s.stored_step) for s in named if s.stored_step is not None]
    if not named or (pairs and all(number == step > last + 1 for number, step in pairs[-1:])):
        return _by_updates(saves, ends), _BY_UPDATES
    # ModelCheckpoint counts from 1, but a callback of one's own may not.
    is_from_0 = min(s.number or 0 for s in named) == 0 or (
        len(pairs) > 1 and len({step / (number + 1) for number, step in pairs}) == 1
    )
    epochs = {save.name: (save.number or 0) - (0.0 if is_from_0 else 1.0) for save in named}
    counted = [(s.name, epochs[s.name] + 1, s.stored_step) for s in named if s.stored_step]
    lengths = {step / done for _, done, step in counted if done}
    if len(lengths) == 1 and (not ends or len(counted) > 1):
        return epochs, f"by epoch; {lengths.pop():,.0f} steps each (as Keras logs)"
    rises = all(a[2] < b[2] for a, b in itertools.pairwise(counted))
    known = _by_updates(named, ends) if rises else {}
    if known and all(epochs[name] - 1 < place <= epochs[name] for name, place in known.items()):
        return known, _BY_UPDATES
    least = max(lengths, default=0)
    most = min((step / (done - 1) for _, done, step in counted if done > 1), default=np.inf)
    if not (rises and len(lengths) > 1 and least < most):
        return epochs, "by epoch (as Keras logs)"
    # With `save_freq`, a name gives the epoch in progress. The save may or may not have ended it.
    is_certain = least % 1 == 0 and most - least <= 1
    within = {name: done - 1.5 for name, done, step in counted if step / done < least}
    ending = {name: done - 1 for name, done, step in counted if is_certain and step / done == least}
    return within | ending, "by epoch (some saves were made within one)"


def _by_updates(saves: Sequence[SaveCounters], ends: dict[float, float]) -> dict[str, float]:
    stepped = [save for save in saves if save.checkpoint.step is not None]
    if not (ends and stepped):
        return {}
    # A save counts batches, while the log counts updates.
    batches = stepped[-1].stored_count("gradient_accumulation_steps") or 1
    updates, epochs = [0.0, *ends], [-1.0, *ends.values()]
    counts = {save.name: (save.checkpoint.step or 0) // batches for save in stepped}
    return {
        name: float(np.interp(count, updates, epochs, right=epochs[-1] + 0.5))
        for name, count in counts.items()
        if count < 2 * updates[-1] - updates[-2]
    }
