"""What is wrong with the values of one save, whatever came before it."""

import re
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, Phrase, finding, link
from tb_ckpt_plugin.analysis.health.infinities import PARAMETER
from tb_ckpt_plugin.model import boxes

#: The factor that LoRA starts at zero, in PEFT, diffusers, kohya, torchtune and Keras.
_ZERO_FACTOR = re.compile(
    r"(^|[/._])lora[._](b|up|embedding_a|kernel_b|embeddings_b|linear_layer\.up)([/.]|$)", re.I
)
#: No trained weight comes near these sizes.
_HUGE, _TINY = 1e12, 1e-30
_NAMED = 3


def non_finite(run: RunEvidence) -> Iterator[Finding]:
    saves = [s for s in run.saves if any(p in run.non_finite and p in run.judged for p in s.parts)]
    if not saves:
        return
    save = next((save for save in saves if save.is_placed), saves[0])
    hits = [
        (column, arrays.variables[row], cells[row])
        for arrays in (*run.weights, *run.optimizers)
        for column, cells, faults in zip(
            arrays.columns, arrays.cells, arrays.non_finite, strict=True
        )
        if column.checkpoint in save.parts
        for row in np.flatnonzero(faults).tolist()
    ]
    column, info, cell = hits[0]
    if not (run.is_finished or (cell["nans"] and len(run.tables) == 1)):
        return  # It may yet prove to be a mask, or not the first.
    checkpoint, index = column.checkpoint, column.first_non_finite[info.name]
    what = "NaN or Inf" if cell["nans"] and cell["infs"] else "NaN" if cell["nans"] else "Inf"
    names = [info.name for _, info, _ in hits]
    parts: list[str | Phrase] = [
        f"First {what} {checkpoint.moment}, in ",
        link(info.name + (boxes.describe(index) if index else ""), checkpoint, info.name, index),
    ]
    if len(hits) > _NAMED:
        parts.append(f" and {words.count(len(hits) - 1, 'other variable')}")
    else:
        for other_column, other, _ in hits[1:]:
            spot = other_column.first_non_finite[other.name]
            parts += [" and ", link(other.name, other_column.checkpoint, other.name, spot)]
    parts.append(".")
    if all(info.dtype == "float16" and not cell["nans"] for _, info, cell in hits):
        parts.append(" float16 ends at 65,504, so a cast may have overflowed.")
    yield finding("non_finite", "error", parts, checkpoint, names, index)


def hollow(arrays: HistoryArrays) -> Iterator[Finding]:
    is_flat = np.array([info.shape == (0,) for info in arrays.variables])
    empty = (arrays.cells["size"] == 0) & arrays.cells["present"] & ~arrays.cells["unreadable"]
    empty &= arrays.is_float & arrays.named(PARAMETER) & (is_flat | (empty.sum(axis=0) == 1))
    if (first := arrays.first(empty)) is not None:
        names, at = arrays.names(empty[first]), arrays.at(first)
        every = [arrays.at(i) for i in np.flatnonzero(empty.any(axis=1) & arrays.judged).tolist()]
        rest = (
            f" {'is' if len(names) == 1 else 'are'} empty {at.moment}, with the shape [0]. That"
            " usually means that a sharded model, as under ZeRO-3, was saved without gathering it."
        )
        parts = link(arrays.describe(empty[first]), at, names[0]), rest
        yield finding("hollow", "error", parts, every, names)


def idle_adapter(arrays: HistoryArrays) -> Iterator[Finding]:
    factors = np.array([bool(_ZERO_FACTOR.search(info.name)) for info in arrays.variables])
    factors &= arrays.cells["present"][-1]
    is_idle = (arrays.cells["zeros"][:, factors] == 1).all(axis=1)
    last = arrays.at(-1)
    if factors.any() and is_idle[-1] and arrays.judged[-1] and last.step != 0:
        names, every = (
            arrays.names(factors),
            [arrays.at(i) for i in np.flatnonzero(is_idle).tolist()],
        )
        when = "in every save" if is_idle.all() and len(every) > 1 else last.moment
        rest = (
            f" changes nothing: {words.count(len(names), 'matrix', 'matrices')} that start at zero,"
            f" such as {names[0]}, are still zero {when}. That usually means that it got no"
            " gradients, or that a fresh copy was saved."
        )
        parts = link("The adapter", last, names[0]), rest
        yield finding("idle_adapter", "warning", parts, every[::-1], names)


def implausible(arrays: HistoryArrays) -> Iterator[Finding]:
    cells = arrays.cells
    largest = np.fmax(-cells["low"], cells["high"])
    # A mask holds only 0 and one huge number, and a scalar may be a bound.
    filled = (1 - cells["zeros"]) * cells["size"] - cells["infs"] - cells["nans"]
    has_one_value = np.isclose(cells["norm"] / largest, np.sqrt(filled), rtol=1e-6)
    is_mask = has_one_value & (
        (cells["low"] * cells["high"] == 0) | (cells["low"] == cells["high"])
    )
    odd = ((largest > _HUGE) & ~is_mask) | ((largest > 0) & (largest < _TINY))
    odd &= arrays.is_float & ~arrays.is_statistic & (cells["size"] > 1)
    odd &= ~np.logical_or.accumulate(arrays.non_finite.any(axis=1))[:, None]
    if (first := arrays.first(odd)) is not None:
        names, at = arrays.names(odd[first]), arrays.at(first)
        size = largest[first, odd[first].argmax()]
        others = f", and {words.count(len(names) - 1, 'other weight')} too" if names[1:] else ""
        rest = (
            f" holds values {'up to' if size > 1 else 'no larger than'} {size:.2g} {at.moment}"
            f"{others}. That usually means uninitialised memory: a weight that was never loaded."
        )
        yield finding(
            "implausible_values", "warning", (link(names[0], at, names[0]), rest), at, names
        )


def untrained_rows(arrays: HistoryArrays) -> Iterator[Finding]:
    last = arrays.columns[-1]
    if last.vanishing_rows and arrays.judged[-1]:
        name, rows = next(iter(last.vanishing_rows.items()))
        count, ranges = rows.count, rows.ranges
        listed = [str(a) if b == a + 1 else f"{a} to {b - 1}" for a, b in ranges]
        others = list(last.vanishing_rows)[1:]
        parts = (
            link(
                f"{words.count(count, 'row')} of {name}", last.checkpoint, name, (ranges[0][0], 0)
            ),
            f" {'is' if count == 1 else 'are'} next to zero {last.checkpoint.moment}:"
            f" {words.listed(listed, most=6)}. Those tokens were probably never trained"
            + (f"; the same goes for rows of {words.listed(others)}." if others else "."),
        )
        yield finding("untrained_rows", "info", parts, last.checkpoint, [name, *others])
