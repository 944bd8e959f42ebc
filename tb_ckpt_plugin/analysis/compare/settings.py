"""Which of the plain values beside the weights are settings, and which of those differ."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from tb_ckpt_plugin.model import tables
from tb_ckpt_plugin.model.text import Record

#: Below these, a name such as `epochs` or `steps` is something that a person chose.
_CHOSEN = re.compile(
    r"(?:^|[/.])(?:\w*(?:config|cfg|args|hparams|hyper_parameters)|adapter|hydra|layers)[/.]"
)
#: What differs between any two runs or saves, wherever it is stored.
_INCIDENTAL = re.compile(
    r"(?:^|[/._-])(?:(?:output|logging|log|save|work|out)_?dir|run_name|(?:local_)?rank|rng|prng"
    r"|random_states?|np_random|date_saved|start_time|timestamp|process_index|_name_or_path"
    r"|distributed_state|consumed_\w+)(?:$|[/.]|_states?\b)"
)
#: Holders of a trainer's state.
_PROGRESS = re.compile(
    r"(?:^|[/.])(?:loops|\w*metrics|\w*history|logs?|message_hub|\w*sampler|data_?loader"
    r"|\w*scaler|MixedPrecision\w*|state[/.]\d+)(?:$|[/.])"
)
#: Counters, results and the file's own bookkeeping, by the last part of the name.
_STATE = re.compile(
    r"_.*|(?:best|last|current|kth|total|skipped|stopped|is)_.*|best|.*_(?:count|seen|so_far)"
    r"|(?:(?:global|train|training|cur|completed|optimizer|num)_)?"
    r"(?:steps?|iter(?:ation)?s?|updates|timesteps|samples|tokens)|(?:start_)?epoch|iter_num|count"
    r"|(?:.*_)?(?:acc(?:uracy)?\d*|score|metric|ppl|perplexity|f1|reward)|num_bad_epochs"
    r"|cooldown_counter|dirpath|time|date|elapsed\w*|format|shards|ranks|…"
)
#: A loss is a result if it is a number, and otherwise the name of a function.
_LOSS = re.compile(r"(?:.*_)?loss(?:es)?")
_NUMBERS = re.compile(r"\[?(?:[-+]?[0-9.]|nan|inf)")
#: Keras numbers the models that one process builds.
_KERAS_NAME = re.compile(r"(?:sequential|functional|model)(?:_[0-9]+)?")


@tables.tabular("name", "a", "b")
class SettingChange(Record, frozen=True):
    """The two values as text, with null for a side that does not store the setting."""

    name: str
    a: str | None
    b: str | None

    @property
    def is_shared(self) -> bool:
        return self.a is not None and self.b is not None


def settings_among(details: Mapping[str, str]) -> dict[str, str]:
    """`details` without counters, logs and random state."""
    return {name: _tidy(text) for name, text in details.items() if _is_setting(name, details)}


def _is_setting(name: str, details: Mapping[str, str]) -> bool:
    if _INCIDENTAL.search(name) or (name == "model" and _KERAS_NAME.fullmatch(details[name])):
        return False
    if _CHOSEN.search(name):
        return True
    leaf = short_name(name)
    # A scheduler overwrites `lr` at every step, and keeps what was chosen in `initial_lr`.
    is_scheduled = leaf == "lr" and f"{name[:-2]}initial_lr" in details
    is_result = _LOSS.fullmatch(leaf) and _NUMBERS.match(details[name])
    return not (is_scheduled or is_result or _PROGRESS.search(name) or _STATE.fullmatch(leaf))


def short_name(name: str) -> str:
    """The last part of the name that is not a position in a list."""
    return next((part for part in reversed(re.split(r"[/.]", name)) if not part.isdigit()), name)


def _tidy(text: str) -> str:
    """A float32 that was widened, such as 0.009999999776, as the number that was typed."""
    if not re.fullmatch(r"-?[0-9]\.[0-9]{10,17}(?:e-[0-9]{2})?|0\.0+[0-9]{10,17}", text):
        return text
    narrow = np.float32(text)
    return str(narrow) if float(narrow) == float(text) else text


def _value(text: str | None) -> object:
    """What is compared: 1 equals 1.0, and a setting of None equals none at all."""
    if text is None or text == "None":
        return None
    return float(text) if re.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]*)?(?:e-?[0-9]+)?", text) else text


def varying(sides: Sequence[Mapping[str, str]]) -> list[str]:
    """The settings that are not the same in all of `sides`. Those that all store come first."""
    every = dict.fromkeys(name for side in sides for name in side)
    found = [name for name in every if len({_value(side.get(name)) for side in sides}) > 1]
    return sorted(found, key=lambda name: not all(name in side for side in sides))


def changes(a: Mapping[str, str], b: Mapping[str, str]) -> list[SettingChange]:
    return [SettingChange(name, a.get(name), b.get(name)) for name in varying([a, b])]
