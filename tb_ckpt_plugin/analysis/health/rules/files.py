"""Checkpoints that are damaged, unreadable, empty or incomplete."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, Severity, finding, subject
from tb_ckpt_plugin.analysis.health.integrity import Verified
from tb_ckpt_plugin.errors import BeingWritten, Changed, Damaged, Gone, Incomplete
from tb_ckpt_plugin.model.checkpoint import SETTLING_SECONDS, Checkpoint
from tb_ckpt_plugin.model.save import Save

#: More checkpoints than this with one kind of trouble make a single finding.
_MOST_ALIKE = 5
_NOT_WHOLE: dict[str, tuple[Severity, str]] = {
    "damaged": ("error", "is damaged"),
    "being_written": ("info", "is being written, and was not checked"),
    "unreadable": ("warning", "was not read"),
}
_WEIGHTS, _OPTIMIZER = "the weights", "the optimizer's state"


def not_whole(run: RunEvidence) -> Iterator[Finding]:
    by_kind: dict[str, list[Verified]] = defaultdict(list)
    for state in run.judged_states():
        if isinstance(state.cause, Damaged):
            by_kind["damaged"].append(state)
        elif isinstance(state.cause, BeingWritten | Changed | Gone):
            by_kind["being_written"].append(state)
        elif state.cause:
            by_kind["unreadable"].append(state)
    for kind, alike in by_kind.items():
        severity, usual_verb = _NOT_WHOLE[kind]
        for group in [alike] if len(alike) > _MOST_ALIKE else [[state] for state in alike]:
            state, names = group[0], list(group[0].damaged)
            verb = "is incomplete" if isinstance(state.cause, Incomplete) else usual_verb
            if isinstance(state.cause, Gone):
                rest = " was deleted before it could be checked."
            elif kind == "being_written":
                rest = f" {verb}."
            else:
                within = f" in {words.listed(names)}" if names and not state.problem else ""
                rest = f" {verb}{within}: {state.cause}."
            every = [each.checkpoint for each in group]
            parts = subject(state.checkpoint, next(iter(names), None)), rest + _likewise(every)
            yield finding(kind, severity, parts, every, names)


def _likewise(checkpoints: list[Checkpoint]) -> str:
    others = [checkpoint.name for checkpoint in checkpoints[1:]]
    return f" The same goes for {words.listed(others)}." if others else ""


def undecoded(run: RunEvidence) -> Iterator[Finding]:
    if states := [s for s in run.judged_states() if s.whole and s.inventory.undecoded]:
        names, every = states[0].inventory.undecoded, [state.checkpoint for state in states]
        rest = f" holds values that cannot be decoded, so {words.listed(names)} went unchecked."
        parts = subject(every[0], names[0]), rest + _likewise(every)
        yield finding("unreadable", "warning", parts, every, names)


def no_tensors(run: RunEvidence) -> Iterator[Finding]:
    def is_empty(save: Save) -> bool:
        if run.count(save, "weight"):
            return False
        # Settings are often saved in a checkpoint's format, beside the real ones.
        is_only_file = len(run.saves) == 1 or save.is_periodic
        has_any = any(state.inventory.variables for state in run.states_of(save))
        return save.model.source.stands_for_folder or (is_only_file and not has_any)

    # A model that is built by its first batch may be saved before that.
    start = next((i for i, save in enumerate(run.saves) if run.count(save, "weight")), 0)
    saves = [save for save in run.saves[start:] if save.model in run.judged and run.is_whole(save)]
    if empty := [save.model for save in saves if is_empty(save)]:
        rest = (
            " holds no weights. That usually means that a filter matched nothing when it was saved,"
            " or that a sharded model was not gathered."
        )
        yield finding("no_tensors", "error", (subject(empty[0]), rest + _likewise(empty)), empty)


def misleading_index(run: RunEvidence) -> Iterator[Finding]:
    if states := [state for state in run.judged_states() if state.inventory.warnings]:
        every = [state.checkpoint for state in states]
        rest = f" is readable, but {'; '.join(states[0].inventory.warnings)}.{_likewise(every)}"
        yield finding("misleading_index", "warning", (subject(every[0]), rest), every)


def parts_of(run: RunEvidence, save: Save) -> set[str]:
    """What a save consists of, in words that are the same for its siblings."""
    states = run.states_of(save)
    parts = {name for state in states for name in state.inventory.companions}
    return parts | ({_OPTIMIZER} if run.count(save, "optimizer") else set())


def missing_parts(run: RunEvidence) -> Iterator[Finding]:
    """A periodic save must have what the two before it had. Older ones are often thinned."""
    saves = [save for save in run.saves if save.is_periodic]
    series = {save: {part.series for part in save.parts} for save in saves}
    last_of = {name: save for save in saves for name in series[save]}
    earlier: list[tuple[Save, set[str]]] = []
    lacking: dict[Save, set[str]] = {}
    for position, save in enumerate(saves):
        if not run.is_whole(save):
            continue
        has_weights = run.count(save, "weight") > 0
        own = parts_of(run, save) | {f"its part of {name!r}" for name in series[save]}
        own |= {_WEIGHTS} if has_weights else set()
        kin = (p for other, p in earlier[::-1] if series[other] & series[save] or not has_weights)
        usual = list(itertools.islice(kin, 2))
        lost = (
            set.intersection(*usual) - own if usual[1:] or (usual and save is saves[-1]) else set()
        )
        # Another model that goes missing for good has ended, as with early stopping.
        later = set(saves[position + 1 :]) if lost else ()
        ended = {
            f"its part of {name!r}" for name in last_of if later and last_of[name] not in later
        }
        if lost - ended:
            lacking[save] = lost
        else:
            earlier.append((save, own))
    judged = [save for save in lacking if save.model in run.judged]
    newest = max((part.modified for part in judged[-1].parts), default=0) if judged else 0
    if judged and judged[-1] is saves[-1] and abs(time.time() - newest) < SETTLING_SECONDS:
        save = judged.pop()
        rest = f" is being written, or was cut off just now: it lacks {_listed(lacking[save])}."
        yield finding("being_written", "info", (subject(save.model), rest), save.model)
    if judged:
        every = [save.model for save in judged]
        rest = (
            f" lacks {_listed(lacking[judged[0]])}, which the saves before it have. That usually"
            f" means that the job was stopped while it was saving.{_likewise(every)}"
        )
        yield finding("missing_parts", "error", (subject(every[0]), rest), every)


def _listed(parts: set[str]) -> str:
    main = [part for part in (_WEIGHTS, _OPTIMIZER) if part in parts]
    rest = sorted(part for part in parts if part not in main)
    return words.listed(main + [p for p in rest if not (main and p.startswith("its part"))], most=5)
