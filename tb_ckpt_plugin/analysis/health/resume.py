"""Which save to resume from, and why not from a later one."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.causes import Causes
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.rules.files import parts_of
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.save import Save
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.storage import files

#: Trouble that every later save inherits.
_LASTING = {
    "non_finite": "the first NaN or Inf",
    "norm_jump": "a norm jumped",
    "update_spike": "the update spiked",
    "norm_growth": "the norms began to grow",
    "moment_spike": "the second moment spiked",
    "implausible_values": "implausible values appeared",
    "dead_units": "units died",
    "optimizer_reset": "the optimizer started again",
    "loss": "the loss diverged",
}
#: Trouble in just the checkpoints that a finding names.
_OWN = {
    "damaged": "is damaged",
    "being_written": "is being written",
    "unreadable": "could not be checked",
    "no_tensors": "holds no weights",
    "hollow": "holds empty weights",
    "blank": "holds mostly zeros",
    "idle_adapter": "holds an adapter that changes nothing",
    "misleading_index": "has a faulty index",
    "missing_parts": "lacks what the saves before it have",
}
#: Hugging Face's Trainer and Accelerate write these, and resume from the folder around them.
_TRAINER_FILES = {"trainer_state.json", "random_states.pkl"}
#: The files of one save, or of a small copy, are dated within this of each other.
_SAME_TIME_SECONDS = 60


class PassedOver(Record, frozen=True):
    checkpoint: str
    reason: str


def resume_point(run: RunEvidence, causes: Causes) -> tuple[Save | None, list[PassedOver]]:
    """The newest save that is fit to resume from, and those after it, newest first."""
    findings = causes.findings
    own = {name: _OWN[f.kind] for f in findings[::-1] if f.kind in _OWN for name in f.checkpoints}
    own = dict.fromkeys(_short_of_weights(run), "lacks weights that most other saves have") | own
    lasting = [f for f in findings if f.kind in _LASTING and causes.places_trouble(f)]
    # A picked save needs no optimizer to be healthy, but a resume does.
    usual = next(
        (parts_of(run, s) for s in run.saves[::-1] if s.is_periodic and _is_clear(run, s, own)),
        set(),
    )

    def objection(position: int, save: Save) -> str | None:
        for part in save.parts:
            subject = "it" if part is save.model else part.name
            if part in run.non_finite:
                return f"{subject} holds NaN or Inf"
            if part.name in own:
                return f"{subject} {own[part.name]}"
        for found in lasting:
            start = causes.position(found)
            if start == position or (run.saves[start].is_placed and start < position):
                return f"it is not from before {_LASTING[found.kind]}"
            if run.saves[start].is_placed and not save.is_placed:
                return f"it has no step to show that it is from before {_LASTING[found.kind]}"
        if not run.count(save, "weight"):
            return "it holds no weights"
        lost = set() if save.is_periodic else usual - parts_of(run, save)
        return f"it lacks {words.listed(sorted(lost, reverse=True))}" if lost else None

    passed_over: list[PassedOver] = []
    for position, save in reversed(list(enumerate(run.saves))):
        reason = objection(position, save)
        if reason is None:
            return save, [*passed_over, *_later_stages(run, save, passed_over)]
        passed_over.append(PassedOver(save.model.name, reason))
    return None, passed_over


def _later_stages(run: RunEvidence, chosen: Save, named: list[PassedOver]) -> Iterator[PassedOver]:
    """The last save of each series that was begun after `chosen`, as a fine-tune's may be.
    Saves go by their steps, since a copy changes their dates."""
    own, known = {part.series for part in chosen.parts}, {each.checkpoint for each in named}
    others: dict[str, list[Checkpoint]] = defaultdict(list)
    for state in (state for save in run.saves if save.is_periodic for state in run.states_of(save)):
        if state.checkpoint.series not in own and state.inventory.roles.get("weight"):
            others[state.checkpoint.series].append(state.checkpoint)
    after = max(part.modified for part in chosen.parts) + _SAME_TIME_SECONDS
    for series in others.values():
        if series[-1].name not in known and min(part.modified for part in series) > after:
            yield PassedOver(series[-1].name, "its series has later dates, but lower steps")


def resume_path(run: RunEvidence, model: Checkpoint) -> str:
    """What to give the trainer: the model's path, or the folder if the trainer loads all of it."""
    is_trainers = not _TRAINER_FILES.isdisjoint(run.states[model].inventory.companions)
    return files.split(model.path)[0] if is_trainers else model.path


def _short_of_weights(run: RunEvidence) -> Iterator[str]:
    """Checkpoints that lost a usual weight and gained none. A new head is no such loss."""
    for arrays in run.weights:
        present = arrays.cells["present"] & arrays.is_learned
        is_usual = 2 * present.sum(axis=0) > len(present)
        lost = is_usual & np.logical_or.accumulate(present) & ~present
        is_short = lost.any(axis=1) & ~(present & ~is_usual).any(axis=1)
        yield from (arrays.at(column).name for column in np.flatnonzero(is_short).tolist())


def _is_clear(run: RunEvidence, save: Save, own: dict[str, str]) -> bool:
    return bool(run.count(save, "weight")) and not any(part.name in own for part in save.parts)
