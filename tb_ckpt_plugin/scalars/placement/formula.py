"""A scalar's step as a linear function of a save's counter, such as `50*epoch-1`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.scalars.saves import SaveCounters

COUNTERS = ("step", "epoch", "number")
_FACTOR = r"([1-9]\d{0,11})"
_FORMULA = re.compile(
    rf"(?:{_FACTOR}[*x\u00d7]?)?({'|'.join(COUNTERS)})s?(?:[*x\u00d7]{_FACTOR})?(?:/{_FACTOR})?"
    r"([+-]\d{1,12})?"
)


class Placement(NamedTuple):
    #: By save's name: the scalar's step at the moment of the save. It may lie between two.
    targets: dict[str, float]
    #: How they were placed, or why they could not be.
    reason: str
    #: What the user may choose among, where the evidence does not.
    rivals: tuple[str, ...] = ()


class Formula(NamedTuple):
    counter: str
    times: int = 1
    over: int = 1
    offset: int = 0

    def __str__(self) -> str:
        times = f"{self.times}*" if self.times != 1 else ""
        over = f"/{self.over}" if self.over != 1 else ""
        return f"{times}{self.counter}{over}" + (f"{self.offset:+}" if self.offset else "")

    def targets(self, saves: Sequence[SaveCounters]) -> dict[str, float]:
        counts = {save.name: save.counter(self.counter) for save in saves}
        return {
            name: count * self.times / self.over + self.offset
            for name, count in counts.items()
            if count is not None
        }


def parse(text: str) -> Formula:
    match = _FORMULA.fullmatch("".join(text.lower().replace("\u2212", "-").split()))
    if match is None:
        raise BadRequest(
            f"{text!r} is not a placement. Give the scalar's step from a save's step, epoch or"
            " number, as in step, step-1, 50*epoch or step/4"
        )
    before, counter, after, over, offset = match.groups()
    return Formula(counter, int(before or 1) * int(after or 1), int(over or 1), int(offset or 0))
