"""What the name of a checkpoint, or of its folder, says about its series, step and epoch."""

import re
from functools import lru_cache
from typing import NamedTuple

_SUFFIXES = re.compile(
    r"(-\?{5}-of-\d{5}|-\d{5}-of-\d{5})?"
    r"(\.(ckpt|weights|h5|hdf5|keras|pt|pth|bin|tar|npz|safetensors|msgpack|gguf|index|json))*$"
)
_NUMBER = r"(\d{1,18})(?!\d)"
_STEP = re.compile(rf"(?<![a-z])(?:global_?step|steps?|iters?|iteration)[=_.-]?{_NUMBER}", re.I)
_EPOCH = re.compile(rf"(?<![a-z])(?:epochs?|ep)[=_.-]?{_NUMBER}", re.I)
_DECIMAL = r"\d+\.\d+(?:e-?\d+)?"
#: Keras's `weights.{epoch:02d}-{val_loss:.2f}`.
_EPOCH_AND_METRIC = re.compile(
    rf"(?<![^._-]){_NUMBER}[-_][a-z_=-]*(?:{_DECIMAL}|nan|inf)(?![^._-])"
)
_TRAILING = re.compile(rf"(?:^|[-_]|(?<!\d)\.|ckpt|checkpoint){_NUMBER}$")
_METRIC = re.compile(rf"(?<=[=_-])-?(?:{_DECIMAL}|nan|inf)(?![a-z])|{_DECIMAL}")
_DATE = re.compile(r"(?:19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d(?:[-_T]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?)?$")
#: Not `epochs=10` or `step_100_lr_3`: those are the settings of a run.
_STEP_FOLDER = re.compile(
    r"(?:[\w.-]*?[-_.])?(?:checkpoint|ckpt|chkpt|global_?step|step|iter|iteration|epoch)[=_.-]?\d+"
    r"(?:[-_](?:(?:val_)?(?:step|epoch|loss|acc)[=_-]?)?\d[\d.]*)*",
    re.I,
)
#: A number this large is a Unix time, as in the name of a SavedModel's folder.
_FIRST_TIME = 10**9


class Label(NamedTuple):
    #: The name without its numbers.
    series: str
    #: What orders the series. It is the step unless the checkpoint stores a better one.
    number: int | None = None
    epoch: int | None = None
    is_time: bool = False


@lru_cache(maxsize=1 << 16)
def read_label(name: str) -> Label:
    suffix = _SUFFIXES.search(name)
    stem, ending = (name[: suffix.start()], name[suffix.start() :]) if suffix else (name, "")
    if date := _DATE.search(stem):
        number = int(re.sub(r"\D", "", date[0]).ljust(14, "0"))
        return Label(stem[: date.start()].rstrip("-_.") + ending, number, is_time=True)
    step = _STEP.search(stem)
    epoch = _EPOCH.search(stem) or _EPOCH_AND_METRIC.search(stem)
    counted = step or epoch or _TRAILING.search(stem)
    if counted is None:
        return Label(name)
    number = int(counted[1])
    if counted.re is _TRAILING:
        series = stem[: counted.start(1)].rstrip("-_.")
        return Label(series + ending, number, is_time=number >= _FIRST_TIME)
    masked = stem
    for start, end in sorted({match.span(1) for match in (step, epoch) if match}, reverse=True):
        masked = f"{masked[:start]}*{masked[end:]}"
    return Label(_METRIC.sub("*", masked) + ending, number, int(epoch[1]) if epoch else None)


def is_step_folder(name: str) -> bool:
    """Whether the name says that the folder holds one save, as `checkpoint-500` does."""
    return _STEP_FOLDER.fullmatch(name) is not None


def is_number(name: str) -> bool:
    return re.fullmatch(r"[0-9]{1,18}", name) is not None
