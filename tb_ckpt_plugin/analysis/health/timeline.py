"""A survey as arrays of steps x variables, without the checkpoints that could not be read."""

from __future__ import annotations

import copy

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic, whole_scopes
from tb_ckpt_plugin.analysis.history.survey import HistoryTable
from tb_ckpt_plugin.model.dtypes import Array


class HistoryArrays:
    def __init__(self, survey: HistoryTable) -> None:
        table = survey.table()
        self.all_columns = survey.columns[: len(table)]
        self.subjects = survey.subjects[: table.shape[1]]
        # A model that is built by its first batch may be saved before that, with no weights.
        is_built = np.logical_or.accumulate(table["present"].any(axis=1))
        readable = [i for i, c in enumerate(self.all_columns) if is_built[i] and not c.problem]
        self.columns = [self.all_columns[i] for i in readable]
        self.cells = table[readable]
        self.is_float = np.array([subject.is_float for subject in self.subjects], bool)
        self.is_statistic = np.array(
            [is_statistic(subject.name) for subject in self.subjects], bool
        )
        self.trainable = np.array([subject.trainable is True for subject in self.subjects], bool)
        self.frozen = np.array([subject.trainable is False for subject in self.subjects], bool)

    def non_finite(self) -> Array:
        """Where NaN or Inf is a fault. A mask, or a best loss so far, starts at Inf on purpose."""
        cells = self.cells
        starts_infinite = (cells["infs"][:1] > 0).any(axis=0) & ~self.trainable
        holds_still = (cells["changed"][1:] == 0).all(axis=0)
        if len(cells) == 1:  # With nothing to hold it against, a mask is all zeros and Infs.
            zeros = np.round(cells["zeros"][0] * cells["size"][0])
            holds_still = (zeros > 0) & (zeros + cells["infs"][0] == cells["size"][0])
        is_scalar = np.array([not subject.shape for subject in self.subjects], bool)
        heals = (cells["infs"][-1:] < cells["infs"][:1]).any(axis=0)
        meant = starts_infinite & (holds_still | heals | self.frozen | is_scalar)
        return np.asarray((cells["nans"] > 0) | ((cells["infs"] > 0) & ~meant))

    def before_non_finite(self) -> HistoryArrays:
        """Once weights are NaN they stop changing, and that is no news."""
        spoiled = self.non_finite().any(axis=1)
        end = int(spoiled.argmax()) if spoiled.any() else len(self.columns)
        clean = copy.copy(self)
        clean.columns, clean.cells = self.columns[:end], self.cells[:end]
        return clean

    def names(self, chosen: Array) -> list[str]:
        return [self.subjects[row].name for row in np.flatnonzero(chosen)]

    def describe(self, chosen: Array) -> str:
        """Such as "conv1 and conv2 (4 weights)"."""
        names = self.names(chosen)
        scopes = whole_scopes(names, (subject.name for subject in self.subjects))
        if scopes == names:
            return words.listed(names)
        return f"{words.listed(scopes)} ({words.count(len(names), 'weight')})"
