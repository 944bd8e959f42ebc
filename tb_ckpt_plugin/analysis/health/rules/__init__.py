"""Small, independent checks of a run. docs/health.md gives each rule and what it cannot see."""

from collections.abc import Callable, Iterator

from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding
from tb_ckpt_plugin.analysis.health.rules import (
    dead,
    divergence,
    files,
    loss,
    optimizer,
    stillness,
    structure,
    values,
)

Rule = Callable[[RunEvidence], Iterator[Finding]]
TrackRule = Callable[[HistoryArrays], Iterator[Finding]]


def _in_every_save(rule: TrackRule) -> Rule:
    return lambda run: (found for arrays in run.weights for found in rule(arrays))


def _in_training(rule: TrackRule, *, of_optimizer: bool = False) -> Rule:
    def apply(run: RunEvidence) -> Iterator[Finding]:
        for arrays in run.optimizers if of_optimizer else run.weights:
            if (training := arrays.training()).columns:
                yield from rule(training)

    return apply


#: These hold while a run is still being read: later saves cannot overturn them.
EARLY_RULES: tuple[Rule, ...] = (values.non_finite,)
RULES: tuple[Rule, ...] = (
    files.not_whole,
    files.undecoded,
    files.misleading_index,
    values.other_nan,
    _in_every_save(values.hollow),
    _in_every_save(values.untrained_rows),
    _in_every_save(structure.changes),
    _in_training(divergence.norm_jump),
    _in_training(divergence.update_spike),
    _in_training(divergence.norm_growth),
    _in_training(optimizer.moment_spike, of_optimizer=True),
    _in_training(optimizer.reset, of_optimizer=True),
    _in_every_save(values.implausible),
    loss.diverged,
    _in_training(stillness.all_zero),
)
#: These would mislead if only some of the variables were read.
COMPLETE_RULES: tuple[Rule, ...] = (
    files.no_tensors,
    files.missing_parts,
    _in_every_save(values.idle_adapter),
    _in_every_save(values.blank),
    dead.dead_units,
    optimizer.rounded_away,
    _in_training(stillness.unchanged),
)
