"""What is wrong with the values of one save, whatever came before it."""

import re
from collections.abc import Iterator

import numpy as np

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.arrays import HistoryArrays
from tb_ckpt_plugin.analysis.health.evidence import RunEvidence
from tb_ckpt_plugin.analysis.health.finding import Finding, Phrase, finding, link
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.dtypes import Array

#: The factor that LoRA starts at zero, in PEFT, diffusers, kohya, torchtune and Keras.
_ZERO_FACTOR = re.compile(
    r"(^|[/._])lora[._](b|up|embedding_a|kernel_b|embeddings_b|linear_layer\.up)([/.]|$)", re.I
)
#: No trained weight comes near these sizes.
_HUGE, _TINY = 1e12, 1e-30
#: Nor does a layer's matrix come near these: T5's embeddings, which are large, stay under 1,000.
_HUGE_IN_MATRIX, _EXPLODED_RMS = 1e8, 1e4
#: Only the lowest values of bfloat16 and float32 are below this.
_LOWEST = -3.38e38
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


def other_nan(run: RunEvidence) -> Iterator[Finding]:
    """Not a fault, since a healthy run saves NaN for a metric that it has not measured."""
    for arrays in run.others:
        has_nan = arrays.cells["nans"] > 0
        if has_nan[-1].any() and arrays.judged[-1]:
            names, last = arrays.names(has_nan[-1]), arrays.at(-1)
            since = arrays.at(int(np.flatnonzero(has_nan[:, has_nan[-1]].any(axis=1))[0]))
            parts = (
                "Beside the weights and the optimizer, ",
                link(words.listed(names), last, names[0]),
                f" {'holds' if len(names) == 1 else 'hold'} NaN {last.moment}",
                "." if since is last else f", and first did {since.moment}.",
            )
            yield finding("other_nan", "info", parts, last, names)


def hollow(arrays: HistoryArrays) -> Iterator[Finding]:
    cells = arrays.cells
    empty = (cells["size"] == 0) & cells["present"] & ~cells["unreadable"] & arrays.is_learned
    # Modules keep an empty tensor now and then, to know their device by, but not this many.
    count = empty.sum(axis=1, keepdims=True)
    empty &= arrays.is_parameter | ((count > 1) & (4 * count >= len(arrays.variables)))
    if (first := arrays.first(empty)) is not None:
        names, at = arrays.names(empty[first]), arrays.at(first)
        every = [arrays.at(i) for i in np.flatnonzero(empty.any(axis=1) & arrays.judged).tolist()]
        rest = (
            f" {'is' if len(names) == 1 else 'are'} empty {at.moment}, with no elements. That"
            " usually means that a sharded model, as under ZeRO-3, was saved without gathering it."
        )
        parts = link(arrays.describe(empty[first]), at, names[0]), rest
        yield finding("hollow", "error", parts, every, names)


def _zero_factors(arrays: HistoryArrays) -> Array:
    return np.array([bool(_ZERO_FACTOR.search(info.name)) for info in arrays.variables], bool)


def idle_adapter(arrays: HistoryArrays) -> Iterator[Finding]:
    factors = _zero_factors(arrays) & arrays.cells["present"][-1]
    is_idle = (arrays.cells["zeros"][:, factors] == 1).all(axis=1)
    last = arrays.at(-1)
    if factors.any() and is_idle[-1] and arrays.judged[-1] and last.step != 0:
        names = arrays.names(factors)
        every = [arrays.at(i) for i in np.flatnonzero(is_idle).tolist()]
        when = "in every save" if is_idle.all() and len(every) > 1 else last.moment
        which = f"{len(names):,} matrices that start at zero, such as {names[0]}, are"
        rest = (
            f" changes nothing: {which if names[1:] else f'{names[0]} is'} still zero {when}."
            " That usually means that it got no gradients, or that a fresh copy was saved."
        )
        parts = link("The adapter", last, names[0]), rest
        yield finding("idle_adapter", "warning", parts, every[::-1], names)


def blank(arrays: HistoryArrays) -> Iterator[Finding]:
    """Some layers start at zero, but never most of a model."""
    matrices = arrays.is_matrix & arrays.is_learned & ~_zero_factors(arrays)
    # Where names tell parameters from buffers, an empty cache of any size is no sign.
    if (matrices & arrays.is_parameter).any():
        matrices &= arrays.is_parameter
    zero, sizes = matrices & (arrays.cells["zeros"] == 1), arrays.cells["size"]
    share = (sizes * zero).sum(axis=1) / (sizes * matrices).sum(axis=1)
    is_blank = (share > 0.5) & (zero.sum(axis=1) > 1) & (arrays.steps != 0)
    if (first := arrays.first(is_blank)) is not None:
        names, at = arrays.names(zero[first]), arrays.at(first)
        rest = (
            f" are all zero {at.moment}, which is {words.percent(share[first])} of the matrices'"
            " values. That usually means that they were never loaded, or never written to the file."
        )
        every = [arrays.at(i) for i in np.flatnonzero(is_blank & arrays.judged).tolist()]
        parts = link(arrays.describe(zero[first]), at, names[0]), rest
        yield finding("blank", "warning", parts, every, names)


def implausible(arrays: HistoryArrays) -> Iterator[Finding]:
    cells = arrays.cells
    largest = np.fmax(-cells["low"], cells["high"])
    is_layer = arrays.is_parameter & arrays.is_matrix
    # The codes of a quantised weight fill their type's range.
    is_layer &= np.array([not info.dtype.startswith("float8") for info in arrays.variables], bool)
    is_huge = largest > np.where(is_layer, _HUGE_IN_MATRIX, _HUGE)
    odd = is_huge & (arrays.is_parameter | ~_is_mask(cells, largest))
    odd |= (is_layer & (arrays.rms > _EXPLODED_RMS)) | ((largest > 0) & (largest < _TINY))
    odd &= arrays.is_learned & (cells["size"] > 1)  # A scalar may be a bound.
    odd &= ~np.logical_or.accumulate(arrays.non_finite.any(axis=1))[:, None]
    if (first := arrays.first(odd)) is not None:
        names, at = arrays.names(odd[first]), arrays.at(first)
        size = largest[first, odd[first].argmax()]
        others = f", and {words.count(len(names) - 1, 'other weight')} too" if names[1:] else ""
        meaning = "uninitialised memory: a weight that was never loaded"
        if 1 < size < _HUGE:
            meaning = f"a training that has diverged, or {meaning}"
        rest = (
            f" holds values {'up to' if size > 1 else 'no larger than'} {size:.2g} {at.moment}"
            f"{others}. That usually means {meaning}."
        )
        parts = link(names[0], at, names[0]), rest
        yield finding("implausible_values", "warning", parts, at, names)


def _is_mask(cells: Array, largest: Array) -> Array:
    """A mask holds only 0 and one huge number, or else stands for -Inf with a round one."""
    low, high = cells["low"], cells["high"]
    filled = (1 - cells["zeros"]) * cells["size"] - cells["infs"] - cells["nans"]
    has_one_value = np.isclose(cells["norm"] / largest, np.sqrt(filled), rtol=1e-6)
    is_round = np.isclose(-low, 10 ** np.round(np.log10(-low)), rtol=1e-6) | (low < _LOWEST)
    return np.asarray(
        (has_one_value & ((low * high == 0) | (low == high))) | (is_round & (high < _HUGE))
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
