"""What tells the runs of a sweep apart: their settings, and the parts of their names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from tb_ckpt_plugin.analysis.compare import settings
from tb_ckpt_plugin.model.text import Record


class SettingColumn(Record, frozen=True):
    """A value for each run, which is null if the run does not store the setting."""

    name: str
    label: str
    values: list[str | None]


def of_settings(sides: Sequence[Mapping[str, str]]) -> list[SettingColumn]:
    """Those that vary. One that is stored twice, as a learning rate often is, is there once."""
    distinct: dict[tuple[str, tuple[str | None, ...]], str] = {}
    for name in settings.varying(sides):
        values = tuple(side.get(name) for side in sides)
        distinct.setdefault((settings.short_name(name), values), name)
    uses = Counter(short for short, _ in distinct)
    return [
        SettingColumn(name, short if uses[short] == 1 else name, list(values))
        for (short, values), name in distinct.items()
    ]


def of_names(runs: Sequence[str]) -> list[SettingColumn]:
    """The fields of names such as `lr0.1_seed2` or `lr=0.1,seed=2`. Few trainers store a seed."""
    fields = [re.split(r"[,/ ]|_(?![0-9])", run) for run in runs]
    if len(set(map(len, fields))) > 1:
        return []
    found = []
    for values in zip(*fields, strict=True):
        word, *others = {re.split(r"[\W\d_]", value)[0] for value in values}
        if word and not others:
            found.append(SettingColumn(word, f"the {word} in their names", list(values)))
    return found
