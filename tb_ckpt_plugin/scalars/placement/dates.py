"""The files' dates. A copy or a clone loses them, so they count only where they fit the log."""

from collections.abc import Sequence

import numpy as np

from tb_ckpt_plugin.scalars.event_files import Floats
from tb_ckpt_plugin.scalars.saves import SaveCounters

#: A file system's clock may lag this far behind the one that events are stamped with.
_TICK_SECONDS = 0.01


def of(saves: Sequence[SaveCounters]) -> Floats:
    return np.array([save.checkpoint.modified for save in saves])


def precision(dates: Floats) -> float:
    """Archives and object stores keep whole seconds."""
    return 1.0 if (dates % 1 == 0).all() else _TICK_SECONDS


def are_kept(dates: Floats, began: float, ended: float) -> bool:
    """Copies are made in a burst after the log's end. Saves are spread over its length."""
    slack = precision(dates)
    is_spread = len(dates) == 1 or np.ptp(dates) > 4 * slack * (len(dates) - 1)
    return bool(is_spread and ((began - slack < dates) & (dates < ended - slack)).any())


def points_at(times: Floats, dates: Floats) -> tuple[Floats, Floats]:
    """For each date, the first and the last position of a point that may have been its save's.

    That is the last one before it, or the next if that is nearer: some loops save and then log.
    """
    slack = precision(dates)
    first = np.searchsorted(times, dates - slack, "right") - 1
    last = np.searchsorted((times[:-1] + times[1:]) / 2, dates + slack)
    return first.astype(float), last.astype(float)
