"""Units, or a whole network, that no gradient reaches any more."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, finding, link
from tb_ckpt_plugin.model.dtypes import Array

#: A healthy ReLU layer may lose half of its units.
_DEAD_SHARE = 0.75
#: As shares of a weight's fastest turn in the run: below one it has stopped, above the other not.
_STOPPED, _LEARNING = 0.01, 0.1
#: AMSGrad's maximum and Adagrad's sum never decay, so they cannot show that a unit is idle.
_NEVER_DECAYS = re.compile(
    r"max_exp_avg_sq|(velocity_|v_?)hat|nu_max|sum(_of_squares)?|accumulator"
)
_BIAS = re.compile(r"bias(es)?|b\d*")
_MEANING = " That usually means that a learning rate that was too high killed them."


def dead_units(run: RunEvidence) -> Iterator[Finding]:
    """The optimizer's moments tell best. Without them, the weights themselves have to."""
    models = _long_enough(run.weights)
    learns = any((_pace(arrays)[-1, arrays.is_matrix] >= _LEARNING).any() for arrays in models)
    sources = [arrays for arrays in _long_enough(run.optimizers) if _layers(arrays)] or models
    layers = [found for arrays in sources for found in _dead_layers(arrays, learns=learns)]
    yield from layers or (found for arrays in models for found in _dead_network(arrays))


def _long_enough(every: list[HistoryArrays]) -> list[HistoryArrays]:
    trainings = (arrays.training() for arrays in every)
    return [arrays for arrays in trainings if len(arrays.columns) > 1 and arrays.judged[-1]]


def _last_stretch(flags: Array) -> int:
    return int(np.logical_and.accumulate(flags[::-1]).sum())


def _pace(arrays: HistoryArrays) -> Array:
    """How fast each weight turned in each interval, as a share of its fastest. Turning leaves out
    the change of length, since weight decay goes on without a gradient."""
    change, spans = arrays.cells["previous"][1:], np.diff(arrays.steps)
    stretch = arrays.cells["norm"][1:] - change["base"]
    stretch[arrays.cells["size"][1:] == 1] = 0  # A single value cannot turn, so all of it counts.
    turn = np.sqrt(np.abs((change["relative"] * change["base"]) ** 2 - stretch**2))
    if (spans > 0).all():
        turn /= np.sqrt(spans)[:, None]
    turn[:, ~arrays.is_learned] = np.nan
    return np.asarray(turn / np.fmax.reduce(turn))


def _layers(arrays: HistoryArrays) -> dict[str, list[int]]:
    """The rows of each layer's vectors, which have a value for each unit."""
    layers = defaultdict(list)
    for row in np.flatnonzero(~arrays.named(_NEVER_DECAYS)).tolist():
        if len(arrays.variables[row].shape) == 1:
            layers[arrays.variables[row].owner].append(row)
    return layers


def _dead_layers(arrays: HistoryArrays, *, learns: bool) -> Iterator[Finding]:
    layers = _layers(arrays)
    # A unit is dead only if every moment that it has says so.
    shares = {name: arrays.cells["idle"][:, rows].min(axis=1) for name, rows in layers.items()}
    lengths = {name: _last_stretch(share >= _DEAD_SHARE) for name, share in shares.items()}
    dead = [name for name, length in lengths.items() if length >= min(2, len(arrays.cells) - 1)]
    if not dead:
        return
    name, *others = sorted(dead, key=lambda name: (-lengths[name], -shares[name][-1]))
    info, since = arrays.variables[layers[name][0]], len(arrays.cells) - 1 - lengths[name]
    # Zeroing a layer's gradients stops all its units at once, and leaves the others learning.
    is_frozen = learns and since > 1 and all(shares[n][-lengths[n]] == 1 for n in dead)
    also = f", and most of those of {words.count(len(others), 'other layer')}," if others else ""
    parts = (
        f"{round(shares[name][-1] * info.shape[0]):,} of the {info.shape[0]:,} units of ",
        link(name, arrays.at(-1), info.name, against=arrays.at(-2)),
        f"{also} have had next to no gradient since {arrays.at(since).title}.",
        " Other layers still learn, as when these were frozen." if is_frozen else _MEANING,
    )
    onset = arrays.at(max(since, int(arrays.judged.argmax())))
    kind = "stopped_changing" if is_frozen else "dead_units"
    yield finding(kind, "info" if is_frozen else "warning", parts, onset, [name, *others])


def _dead_network(arrays: HistoryArrays) -> Iterator[Finding]:
    """Behind a dead layer only the output's bias learns. A schedule would slow that down too."""
    pace = _pace(arrays)
    # Narrower types also stop because their updates round away.
    matrices = arrays.is_matrix & ~arrays.is_narrow & (pace > 0).any(axis=0)
    fastest = np.max(pace[:, matrices], axis=1, initial=0)
    # A buffer, such as a router's `expert_bias`, moves on whatever the learning rate is.
    vectors = ~arrays.is_matrix & (arrays.trainable | arrays.named(_BIAS)) & (pace[-1] >= _LEARNING)
    if matrices.sum() > 1 and fastest[-1] <= _STOPPED and vectors.any():
        names, since = arrays.names(matrices), len(pace) - _last_stretch(fastest < _LEARNING)
        parts = (
            link("Every matrix", arrays.at(-1), names[0], against=arrays.at(-2)),
            f" has all but stopped learning since {arrays.at(since).title}, at under"
            f" {words.percent(_STOPPED)} of its earlier pace by {arrays.at(-1).title}, while"
            f" {arrays.describe(vectors)} went on. That usually means that a layer's units died.",
        )
        onset = arrays.at(max(since, int(arrays.judged.argmax())))
        yield finding("dead_units", "warning", parts, onset, names)
