"""One role of a history as arrays of saves x variables."""

from __future__ import annotations

import copy
import re
from collections.abc import Container, Iterable
from functools import cached_property

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic, whole_scopes
from tb_ckpt_plugin.analysis.health import infinities
from tb_ckpt_plugin.analysis.history.table import HistoryTable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Role

#: Besides a normalisation layer's statistics, these follow the data and not a gradient.
_TRACKED = re.compile(
    r"(?<![a-z])(batch_stats|fake_quant|activation_post_process|observer)(?![a-z])"
    r"|(?<![^/._])(mean|var|variance|count|cluster_size|embed_(avg|sum)|ema_w|queue|amax\w*)$"
)


class HistoryArrays:
    """Only `whole` checkpoints are columns. Findings are raised only in those that are `judged`."""

    def __init__(
        self,
        history: HistoryTable,
        role: Role,
        whole: Container[Checkpoint],
        judged: Container[Checkpoint],
    ) -> None:
        rows = [row for row, info in enumerate(history.variables) if info.role == role]
        self.variables = [history.variables[row] for row in rows]
        # A model that is built by its first batch may be saved before that, with no weights.
        is_built = np.logical_or.accumulate(history.cells["present"][:, rows].any(axis=1))
        kept = [i for i, c in enumerate(history.columns) if is_built[i] and c.checkpoint in whole]
        self.columns = [history.columns[i] for i in kept]
        self.cells = history.cells[np.ix_(np.array(kept, int), np.array(rows, int))]
        # A change from a damaged checkpoint says nothing about the training.
        is_tainted = [bool(c.previous) and c.previous not in whole for c in self.columns]
        for figure in ("relative", "count"):
            self.cells["previous"][figure][is_tainted] = np.nan
        self.judged = np.array([column.checkpoint in judged for column in self.columns], bool)
        self.is_float = np.array([info.is_float for info in self.variables], bool)
        self.is_narrow = self._each(
            info.dtype in ("float16", "bfloat16") for info in self.variables
        )
        self.is_matrix = self._each(len(info.shape) > 1 for info in self.variables)
        self.is_statistic = self._each(is_statistic(info.name) for info in self.variables)
        self.trainable = self._each(info.trainable is True for info in self.variables)
        self.frozen = self._each(info.trainable is False for info in self.variables)
        self.is_tracked = self.is_statistic | (
            self._each(_TRACKED.search(info.name) is not None for info in self.variables)
            & ~self.trainable
        )
        self.is_learned = self.is_float & ~self.is_tracked
        self._extras = history.extras

    @staticmethod
    def _each(flags: Iterable[bool]) -> Array:
        return np.fromiter(flags, bool)

    def named(self, pattern: re.Pattern[str]) -> Array:
        """The variables whose slot or leaf is of this pattern."""
        leaves = (info.slot or parse(info.name).leaf for info in self.variables)
        return self._each(pattern.fullmatch(leaf) is not None for leaf in leaves)

    @cached_property
    def is_parameter(self) -> Array:
        return np.asarray(
            self._each(map(infinities.is_parameter, self.variables)) & self.is_learned
        )

    @property
    def rms(self) -> Array:
        return np.asarray(self.cells["norm"] / np.sqrt(self.cells["size"]))

    @property
    def steps(self) -> Array:
        """NaN where a step is not known."""
        return np.array([column.checkpoint.step for column in self.columns], float)

    @cached_property
    def non_finite(self) -> Array:
        """Where NaN or Inf is a fault. A mask, or a best loss so far, starts at Inf on purpose."""
        cells = self.cells
        faults = (cells["nans"] > 0) | (cells["infs"] > 0)
        for row in np.flatnonzero((cells["infs"][:1] > 0).any(axis=0)):
            if self._is_meant_to_be_infinite(int(row)):
                faults[:, row] = cells["nans"][:, row] > 0
        return np.asarray(faults)

    def _is_meant_to_be_infinite(self, row: int) -> bool:
        cells = self.cells[:, row]
        return infinities.is_meant(
            self.variables[row],
            cells["infs"].tolist(),
            is_rest_zero=cells["low"][0] == cells["high"][0] == 0,
            moves=bool((cells["previous"]["count"] > 0).any()),
        )

    def training(self, *, past_non_finite: bool = False) -> HistoryArrays:
        """The steps of the training up to its first NaN, after which weights stop changing."""
        is_step = self._each(column.checkpoint not in self._extras for column in self.columns)
        has_ended = np.logical_or.accumulate(self.non_finite.any(axis=1) & is_step)
        kept = is_step & (past_non_finite | ~has_ended)
        if kept.all():
            return self
        part = copy.copy(self)
        part.columns = [column for column, keep in zip(self.columns, kept, strict=True) if keep]
        part.cells, part.judged = self.cells[kept], self.judged[kept]
        part.non_finite = self.non_finite[kept]
        return part

    def first(self, happened: Array) -> int | None:
        """The first judged column in which something `happened`, to any variable."""
        columns = np.flatnonzero(happened.reshape(len(self.columns), -1).any(axis=1) & self.judged)
        return int(columns[0]) if len(columns) else None

    def at(self, column: int) -> Checkpoint:
        return self.columns[column].checkpoint

    def names(self, chosen: Array) -> list[str]:
        return [self.variables[row].name for row in np.flatnonzero(chosen)]

    def describe(self, chosen: Array) -> str:
        """Such as "conv1 and conv2 (4 weights)"."""
        names = self.names(chosen)
        scopes = whole_scopes(names, (info.name for info in self.variables))
        if scopes == names or (len(names) <= 3 and any(scope.isdigit() for scope in scopes)):
            return words.listed(names)
        return f"{words.listed(scopes)} ({words.count(len(names), 'weight')})"
