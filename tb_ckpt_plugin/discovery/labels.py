"""What the name of a checkpoint, or of its folder, says about its series, step and epoch."""

import re
from functools import lru_cache
from typing import NamedTuple

from tb_ckpt_plugin.formats.recognition import declared

_SUFFIXES = re.compile(
    # The number that ends a quantised type, as in `Q4_0`, counts nothing.
    r"([-_.][Tt]?[Qq][12458]_[01])?(-\?{5}-of-\d{5}|-\d{5}-of-\d{5})?"
    rf"(\.({'|'.join(map(re.escape, sorted(declared().suffixes)))}))*$"
)
_UNFINISHED = re.compile(rf"(?:{declared().unfinished_endings.pattern})\Z")
_NUMBER = r"(?<!\d)(\d{1,18}(?:k(?![a-z]))?)(?!\d)"
_DECIMAL = r"\d+\.\d+(?:e-?\d+)?"
_STEP = re.compile(
    rf"(?<![a-z])(?:global_?step|steps?|it|iters?|iteration)[=_.-]?{_NUMBER}|{_NUMBER}_steps", re.I
)
_EPOCH = re.compile(
    rf"(?<![a-z])(?:epochs?|ep)[=_.-]?{_NUMBER}|(?<![^._-])e{_NUMBER}(?![a-z])"
    # Keras's `weights.{epoch:02d}-{val_loss:.2f}`.
    rf"|(?<![^._-]){_NUMBER}[-_][a-z_=-]*(?:{_DECIMAL}|nan|inf)(?![^._-])",
    re.I,
)
SAVE_WORD = r"(?<![a-z])(?:model|checkpoint|ckpt|weights|snapshot)"
#: A checkpoint with such a name was picked from a run.
PICKED = re.compile(r"(?<![a-z])(best|latest|last|final)", re.I)
#: In order of preference. Any other number is part of a name, as in `resnet50` or `fold1`.
_PLAIN_NUMBERS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?:^|[-_]|(?<!\d)\.|{SAVE_WORD}){_NUMBER}$",
        rf"{SAVE_WORD}[-_]?{_NUMBER}[-_]",
        rf"^{_NUMBER}_",
    )
]
#: A number after one of these words identifies a run or a part of a save, and is not a step.
_OTHER_COUNT = re.compile(
    r"(?<![a-z])(?:seed|k?fold|split|trial|run|exp|rank|shard|part|consolidated|layer|expert|client"
    r"|agent|size|dim|bs|lr)[-_.]$",
    re.I,
)
_DATE = (
    r"(?<!\d)20[1-9]\d[-_]?(?:0[1-9]|1[0-2])[-_]?(?:0[1-9]|[12]\d|3[01])"
    r"(?:[-_T]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?)?(?!\d)"
)
#: Dates and metrics, which differ between the saves of one series.
_DATE_OR_METRIC = re.compile(
    rf"{_DATE}|(?:(?<=acc)|(?<=loss))[=_-]?(?:-?{_DECIMAL}|\d+|nan|inf)|^{_DECIMAL}"
)
#: After the step, these are a metric or a place in the epoch. Before it they are settings.
_METRIC_AFTER_STEP = re.compile(
    rf"(?<=[=_-])-?(?:{_DECIMAL}|nan|inf)(?![a-z])|{_DECIMAL}|(?<=batch)[=_-]?\d+"
)
#: A number this large is a Unix time, as in the name of a SavedModel's folder.
_FIRST_TIME = 10**9


class Label(NamedTuple):
    #: The name without its numbers.
    series: str
    #: The number that orders the series. It is the step unless the checkpoint stores a better one.
    number: int | None = None
    epoch: int | None = None
    is_time: bool = False
    #: A word such as `step` or `iter` says that the number is one.
    is_step: bool = False


@lru_cache(maxsize=1 << 16)
def read_label(name: str) -> Label:
    name = _UNFINISHED.sub("", name)
    suffix = _SUFFIXES.search(name)
    stem, ending = (name[: suffix.start()], name[suffix.start() :]) if suffix else (name, "")
    step, epoch = _number_in(stem, _STEP), _number_in(stem, _EPOCH)
    is_step = step is not None
    if not (step or epoch):
        if date := re.search(_DATE, stem):
            rest = read_label(stem[: date.start()].rstrip("-_.") + stem[date.end() :] + ending)
            digits = int(re.sub(r"\D", "", date[0]).ljust(14, "0"))
            return rest if rest.number is not None else Label(rest.series, digits, is_time=True)
        step = next(filter(None, (_number_in(stem, pattern) for pattern in _PLAIN_NUMBERS)), None)
        if step and _OTHER_COUNT.search(stem[: step.start]):
            # In `model_500_rank_0`, the step is the number before.
            own = _OTHER_COUNT.split(stem[: step.start])[0].rstrip("-_.")
            rest = read_label(own)
            tail = name[len(own) :]
            return Label(name) if rest.number is None else rest._replace(series=rest.series + tail)
        if step and step.end == len(stem):
            series = re.sub(r"(?<=^checkpoint)_\d+$", "", stem[: step.start].rstrip("-_."))
            return Label(series + ending, step.value, is_time=step.value >= _FIRST_TIME)
    counted = step or epoch
    if counted is None:
        return Label(name)
    for start, end, _ in sorted({number for number in (step, epoch) if number}, reverse=True):
        stem = f"{stem[:start]}*{stem[end:]}"
    before, star, after = stem.partition("*")
    series = _DATE_OR_METRIC.sub("*", before + star + _METRIC_AFTER_STEP.sub("*", after))
    return Label(series + ending, counted.value, epoch.value if epoch else None, is_step=is_step)


class _Number(NamedTuple):
    start: int
    end: int
    value: int


def _number_in(stem: str, pattern: re.Pattern[str]) -> _Number | None:
    match = pattern.search(stem)
    if not (match and match.lastindex):
        return None
    digits = match[match.lastindex].lower().replace("k", "000")
    return _Number(*match.span(match.lastindex), int(digits))
