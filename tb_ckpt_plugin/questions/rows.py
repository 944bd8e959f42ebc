"""Which rows or columns of a matrix are large, moved or new, and what are they called?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tb_ckpt_plugin import limits, words
from tb_ckpt_plugin.analysis.compare.views import overlapping
from tb_ckpt_plugin.analysis.tensor import rows
from tb_ckpt_plugin.analysis.tensor.projections import Projection, projection
from tb_ckpt_plugin.analysis.tensor.rows import RowProfile, RowSet, RowStats
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.formats.conventions import vocabularies
from tb_ckpt_plugin.formats.conventions.vocabularies import Vocabulary
from tb_ckpt_plugin.model import boxes, text
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.questions import views
from tb_ckpt_plugin.scan.scanning import Scanner

PAGE = 50
_RANGES_IN_WORDS = 3
#: How tokenizers mark the start of a word, or its continuation.
_WORD_MARK = re.compile(r"^(?:\u0120|\u2581|##)|</w>$")


class RowsRef(views.TensorRef, frozen=True):
    """Rows lie along the first axis, and columns along the last."""

    along: Literal["row", "column"] = "row"


class RowEntry(Record, frozen=True):
    """A's norm and, for a pair, B's and that of B - A, over finite values. An added row has only
    B's."""

    row: int
    token: str | None
    norm: Num | None
    norm_b: Num | None = None
    change: Num | None = None


class RowPage(Record, frozen=True):
    """Up to 50 of `total` entries, from `offset` on."""

    entries: list[RowEntry]
    offset: int
    total: int


class RowReport(Record, frozen=True):
    """`count` rows are on both sides, and B has `added` more. `moved` is null without a pair, and
    `zero` and `non_finite` are then about B. `notes` tell of ranges, and of what was left out.
    `top` has the largest rows or those that moved most, and `projection` a sample with those.
    `tokens` name the rows that are mentioned, and come from the file `vocabulary`."""

    count: int
    moved: int | None
    added: int
    notes: list[str]
    zero: RowSet
    non_finite: RowSet
    profile: RowProfile
    top: list[RowEntry]
    projection: Projection
    vocabulary: str | None
    tokens: list[tuple[int, str]]


@dataclass(frozen=True)
class NamedRows:
    along: str
    #: The one tensor, or the overlap of a pair.
    sides: tuple[Tensor, ...]
    stats: RowStats
    #: Of the rows that only B has.
    added: RowStats
    projection: Projection
    vocabulary: Vocabulary | None
    notes: list[str]

    @property
    def nbytes(self) -> int:
        return 56 * self._total + 150 * len(self._tokens)

    @property
    def _total(self) -> int:
        return len(self.added.listed) + len(self.stats.listed)

    @property
    def _tokens(self) -> dict[int, str]:
        return self.vocabulary.tokens if self.vocabulary else {}

    def report(self) -> RowReport:
        stats, added = self.stats, self.added
        top = list(map(self._entry, stats.listed[:PAGE].tolist(), stats.figures.T[:PAGE].tolist()))
        zero, non_finite = (
            _joined(stats.zero, added.zero),
            _joined(stats.non_finite, added.non_finite),
        )
        mentioned = [point.row for point in self.projection.points]
        mentioned += [first for found in (zero, non_finite) for first, _ in found.ranges]
        return RowReport(
            self.sides[0].shape[0],
            stats.moved.count if len(self.sides) == 2 else None,
            len(added.listed),
            self.notes,
            zero,
            non_finite,
            stats.profile,
            top,
            self.projection,
            self.vocabulary.file if self.vocabulary else None,
            [(row, self._tokens[row]) for row in mentioned if row in self._tokens],
        )

    def page(self, find: str, offset: int) -> RowPage:
        if not find:
            return RowPage(list(self._listed(offset, offset + PAGE)), offset, self._total)
        found = self._matching(find)
        return RowPage(list(map(self._look_up, found[offset : offset + PAGE])), offset, len(found))

    def as_csv(self) -> str:
        is_pair = len(self.sides) == 2
        header = ("status", "norm_a", "norm_b", "change") if is_pair else ("norm",)
        lines: list[tuple[object, ...]] = [(self.along, "token", *header)]
        for e in self._listed(0, self._total):
            status = "added" if e.norm is None else "moved"
            figures = (status, e.norm, e.norm_b, e.change) if is_pair else (e.norm,)
            lines.append((e.row, text.inert_cell(e.token or ""), *figures))
        return text.to_csv(lines)

    def _listed(self, start: int, stop: int) -> Iterator[RowEntry]:
        """The added rows come first."""
        for stats in (self.added, self.stats):
            cut = slice(max(start, 0), max(stop, 0))
            yield from map(self._entry, stats.listed[cut].tolist(), stats.figures.T[cut].tolist())
            start, stop = start - len(stats.listed), stop - len(stats.listed)

    def _entry(self, row: int, figures: list[float]) -> RowEntry:
        token = self._tokens.get(row)
        if row >= self.sides[0].shape[0]:
            return RowEntry(row, token, None, figures[rows.NORM_A])
        return RowEntry(row, token, *figures[: rows.CHANGE + 1 if len(self.sides) == 2 else 1])

    def _look_up(self, row: int) -> RowEntry:
        for stats in (self.added, self.stats):
            for place in np.flatnonzero(stats.listed == row):
                return self._entry(row, stats.figures[:, place].tolist())
        box = (range(row, row + 1), *boxes.whole(self.sides[0].shape[1:]))
        with np.errstate(all="ignore"):
            figures = rows.figures_of([side.read(box) for side in self.sides])
        return self._entry(row, figures[:, 0].tolist())

    def _matching(self, typed: str) -> list[int]:
        """The very token, the row of that number, the word in any form, then any with it."""
        count, word = self.sides[0].shape[0] + len(self.added.listed), typed.casefold()
        ranks = {
            row: 0 if token == typed else 2 + (_WORD_MARK.sub("", token).casefold() != word)
            for row, token in self._tokens.items()
            if word in token.casefold()
        }
        if re.fullmatch(r"[0-9]{1,15}", typed):
            ranks[int(typed)] = min(1, ranks.get(int(typed), 1))
        return sorted((row for row in ranks if row < count), key=lambda row: (ranks[row], row))


def _joined(first: RowSet, second: RowSet) -> RowSet:
    return RowSet(first.count + second.count, first.ranges + second.ranges)


def read(a: Checkpoint, b: Checkpoint | None, ref: RowsRef, scanner: Scanner) -> NamedRows:
    whole = views.uncut_sides(a, b, ref)
    if any(len(side.shape) < 2 or not side.size for side in whole):
        raise BadRequest(f"{ref.along}s need a tensor with at least two axes and one element")
    if ref.along == "column":
        whole = tuple(Permuted(t, (len(t.shape) - 1, *range(len(t.shape) - 1))) for t in whole)
    sides = overlapping(*whole) if b else whole
    count, count_a, count_b = sides[0].shape[0], whole[0].shape[0], whole[-1].shape[0]
    limits.require(sides[0].size // count, limits.ROW_ELEMENTS, f"a {ref.along}'s length")
    stats = rows.row_stats(sides, range(count), scanner.within(0, 0.9))
    new = range(count, min(count_b, count + limits.LISTED_ROWS))
    added = rows.row_stats(whole[-1:], new, scanner.within(0.9, 1))

    # B's vocabulary comes first, as it has the added tokens too.
    owners = [(a, ref.variable, count_a)]
    owners[:0] = [(b, ref.variable_b or ref.variable, count_b)] if b else []
    vocabulary, problems = None, []
    for checkpoint, name, length in owners:
        if vocabulary is None:
            vocabulary, own = vocabularies.find(checkpoint, checkpoint[name], length)
            problems += [f"No tokens were taken from a file: {problem}." for problem in own]

    is_positional = ref.along == "row" and vocabularies.is_positional(ref.variable)
    noun = "position" if is_positional else ref.along
    notes = _notes(stats, count_a, count_b, noun, is_pair=b is not None)
    notes += dict.fromkeys(problems)
    drawn = projection(sides, stats.listed[:PAGE].tolist())
    return NamedRows(ref.along, sides, stats, added, drawn, vocabulary, notes)


def _notes(stats: RowStats, count_a: int, count_b: int, noun: str, *, is_pair: bool) -> list[str]:
    moved, count, notes = stats.moved, min(count_a, count_b), []
    if 0 < moved.count < count and len(moved.ranges) <= _RANGES_IN_WORDS:
        notes.append(f"Only {_in_words(moved.ranges, noun)} moved.")
    if count_a != count_b:
        extra = _in_words([(count, max(count_a, count_b) - 1)], noun)
        notes.append(f"B {'adds' if count_b > count_a else 'lacks'} {extra}.")
    if max(moved.count if is_pair else count, count_b - count) > limits.LISTED_ROWS:
        notes.append(f"The list and its export stop at {limits.LISTED_ROWS:,} {noun}s of a kind.")
    return notes


def _in_words(ranges: list[tuple[int, int]], noun: str) -> str:
    spelled = [str(first) if first == last else f"{first} to {last}" for first, last in ranges]
    is_one = ranges[0][0] == ranges[-1][1]
    return f"{noun}{'' if is_one else 's'} {words.listed(spelled, _RANGES_IN_WORDS)}"
