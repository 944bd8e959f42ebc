"""One role of a history as arrays of steps x variables, without unreadable checkpoints."""

from __future__ import annotations

import copy

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic, whole_scopes
from tb_ckpt_plugin.analysis.history.table import HistoryTable
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.variable import Role


class HistoryArrays:
    def __init__(self, history: HistoryTable, role: Role) -> None:
        rows = [row for row, info in enumerate(history.variables) if info.role == role]
        self.variables = [history.variables[row] for row in rows]
        table = history.cells()[:, rows]
        # A model that is built by its first batch may be saved before that, with no weights.
        is_built = np.logical_or.accumulate(table["present"].any(axis=1))
        readable = [i for i, c in enumerate(history.columns) if is_built[i] and not c.problem]
        self.columns = [history.columns[i] for i in readable]
        self.cells = table[readable]
        self.is_float = np.array([info.is_float for info in self.variables], bool)
        self.is_statistic = np.array([is_statistic(info.name) for info in self.variables], bool)
        self.trainable = np.array([info.trainable is True for info in self.variables], bool)
        self.frozen = np.array([info.trainable is False for info in self.variables], bool)

    def non_finite(self) -> Array:
        """Where NaN or Inf is a fault. A mask, or a best loss so far, starts at Inf on purpose."""
        cells = self.cells
        starts_infinite = (cells["infs"][:1] > 0).any(axis=0) & ~self.trainable
        holds_still = (cells["previous"]["count"][1:] == 0).all(axis=0)
        if len(cells) == 1:  # With nothing to hold it against, a mask is all zeros and Infs.
            zeros = np.round(cells["zeros"][0] * cells["size"][0])
            holds_still = (zeros > 0) & (zeros + cells["infs"][0] == cells["size"][0])
        is_scalar = np.array([not info.shape for info in self.variables], bool)
        heals = (cells["infs"][-1:] < cells["infs"][:1]).any(axis=0)
        meant = starts_infinite & (holds_still | heals | self.frozen | is_scalar)
        return np.asarray((cells["nans"] > 0) | ((cells["infs"] > 0) & ~meant))

    def before_non_finite(self) -> HistoryArrays:
        """Once weights are NaN they stop changing, and that is no news."""
        bad = self.non_finite().any(axis=1)
        end = int(bad.argmax()) if bad.any() else len(self.columns)
        clean = copy.copy(self)
        clean.columns, clean.cells = self.columns[:end], self.cells[:end]
        return clean

    def names(self, chosen: Array) -> list[str]:
        return [self.variables[row].name for row in np.flatnonzero(chosen)]

    def describe(self, chosen: Array) -> str:
        """Such as "conv1 and conv2 (4 weights)"."""
        names = self.names(chosen)
        scopes = whole_scopes(names, (info.name for info in self.variables))
        if scopes == names:
            return words.listed(names)
        return f"{words.listed(scopes)} ({words.count(len(names), 'weight')})"
