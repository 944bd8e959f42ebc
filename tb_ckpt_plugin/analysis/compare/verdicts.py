"""A comparison in words: the outcome with what it rests on, and then whatever stands out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.coverage import LeftOut
from tb_ckpt_plugin.analysis.compare.movement import movement
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic, whole_scopes
from tb_ckpt_plugin.analysis.compare.settings import SettingChange, short_name

_OTHER_STATUSES = {
    "close": ("is within tolerance", "are within tolerance"),
    "shape": ("changed shape", "changed shape"),
    "only_a": ("is only in A", "are only in A"),
    "only_b": ("is only in B", "are only in B"),
    "numbered": (
        "is numbered optimizer state that cannot be paired",
        "are numbered optimizer state that cannot be paired",
    ),
    "unreadable": ("could not be read", "could not be read"),
}
_VERBS = {
    "identical": ("is identical", "are identical"),
    "changed": ("changed", "changed"),
    **_OTHER_STATUSES,
}
_LONGEST_VALUES = 60
_MOST_SCOPES = 3
_ROLE_NOUNS = {"weight": "weight", "optimizer": "optimizer variable", "other": "other variable"}


def verdict(rows: Sequence[Row], left_out: LeftOut, settings: Sequence[SettingChange]) -> str:
    if not rows:
        return "There is nothing to compare."
    is_cast = _is_only_a_cast(rows)
    outcome = _cast_outcome(rows) if is_cast else _outcome(rows)
    clauses = [outcome + _assumptions(rows)]
    # Only a match needs its limits stated, since it could be taken to cover what was left out.
    is_match = is_cast or not any(row.differs for row in rows)
    if is_match:
        clauses += _limits(rows, left_out)
    remarks = [
        # A variable that a damaged side lacks may be in the damaged part, so it is not called gone.
        *(left_out.damage or _unpaired(rows)),
        *(() if is_cast else _casts(rows)),
        *_rearranged(rows),
        *_outside(rows),
        *_non_finite(rows),
        *(_settings(settings) if is_match else ()),
    ]
    # Without the whole of both sides, or if a cast or swaps explain it all, nothing "moved".
    is_explained = is_cast or all(row.is_swapped for row in rows if row.status == "changed")
    lead = () if is_explained or left_out.damage else movement(rows, left_out)
    return " ".join(f"{sentence}." for sentence in (*lead, "; ".join(clauses), *remarks))


def holds_no_values(rows: Sequence[Row]) -> bool:
    return all(row.difference and not row.difference.size for row in rows)


def _noun(rows: Sequence[Row]) -> str:
    return "weight" if all(row.variable.role == "weight" for row in rows) else "variable"


def _outcome(rows: Sequence[Row]) -> str:
    noun = _noun(rows)
    counts = Counter("numbered" if row.pair.obstacle else str(row.status) for row in rows)
    total = words.count(len(rows), noun)
    if len(counts) == 1 and (verbs := _VERBS.get(next(iter(counts)))):
        return f"The one {noun} {verbs[0]}" if len(rows) == 1 else f"All {total} {verbs[1]}"

    changed = [row.name for row in rows if row.status == "changed"]
    same = [row.name for row in rows if row.status == "identical"]
    others = [
        f"{counts[status]:,} {verbs[counts[status] > 1]}"
        for status, verbs in _OTHER_STATUSES.items()
        if counts[status]
    ]
    if changed and all(map(is_statistic, changed)):
        parts = [f"Only normalisation statistics moved ({len(changed):,} of {total})", *others]
    elif changed:
        parts = [f"{len(changed):,} of {total} changed", *others]
    else:
        parts = [f"Of {total}, {others[0]}", *others[1:]]
    sentence = words.listed(parts, most=len(parts))
    if same:
        scopes = whole_scopes(same, (row.name for row in rows))
        # The scopes of a `Sequential` are bare numbers, which would read as counts.
        is_named = len(scopes) <= _MOST_SCOPES and not any(map(str.isdigit, scopes))
        subject = words.listed(scopes) if is_named else f"{len(same):,}"
        sentence += f"; {subject} {'are' if (scopes if is_named else same)[1:] else 'is'} identical"
    return sentence


def _assumptions(rows: Sequence[Row]) -> str:
    guesses = Counter(guess for row in rows for guess in row.pair.guesses)
    counted = [words.count(number, guess) for guess, number in guesses.items()]
    return f", assuming {words.listed(counted, most=len(counted))}" if counted else ""


def _limits(rows: Sequence[Row], left_out: LeftOut) -> Iterator[str]:
    if holds_no_values(rows):
        yield "no values were compared, since every shape is empty"
    if as_bytes := sum(row.as_bytes for row in rows):
        yield f"{as_bytes:,} could be compared only as bytes"
    omitted = [words.count(n, _ROLE_NOUNS[role]) for role, n in left_out.by_role.items()]
    if left_out.by_filter:
        omitted.append(f"{words.count(left_out.by_filter, 'variable')} outside the filter")
    if left_out.in_part:
        omitted.append(f"the rest of {words.listed(left_out.in_part)}")
    if omitted:
        is_one = len(omitted) == 1 and omitted[0].startswith(("1 ", "the "))
        yield f"{words.listed(omitted, len(omitted))} {'was' if is_one else 'were'} not compared"


def _is_only_a_cast(rows: Sequence[Row]) -> bool:
    others = [row for row in rows if row.status != "identical"]
    return bool(others) and all(row.cast and not row.cast.unequal for row in others)


def _cast_types(rows: Sequence[Row]) -> str:
    return words.listed(sorted({row.cast.dtype for row in rows if row.cast}))


def _cast_outcome(rows: Sequence[Row]) -> str:
    rounded = sum(row.cast is not None for row in rows)
    total = words.count(len(rows), _noun(rows))
    return f"Equal after the cast to {_cast_types(rows)}, which changed {rounded:,} of {total}"


def _casts(rows: Sequence[Row]) -> Iterator[str]:
    counts = [row.cast.unequal for row in rows if row.cast]
    unequal = [row.name for row in rows if row.cast and row.cast.unequal]
    if unequal:
        subject = words.listed(unequal) if len(unequal) < 3 else f"{len(unequal):,} of them"
        elements = words.count(sum(counts), "element")
        verb = "differs" if sum(counts) == 1 else "differ"
        yield f"After the cast to {_cast_types(rows)}, {elements} of {subject} still {verb}"
    elif counts:
        yield f"The cast to {_cast_types(rows)} accounts for {len(counts):,} of the changes"


def _unpaired(rows: Sequence[Row]) -> Iterator[str]:
    """Names what only one side has, if that is a part or two of a model that otherwise pairs."""
    clauses = []
    for status, verbs, of_side in (
        ("only_b", ("is new", "are new"), [row.pair.name_b for row in rows if row.b]),
        ("only_a", ("is gone", "are gone"), [row.pair.name_a for row in rows if row.a]),
    ):
        if own := [row.name for row in rows if row.status == status and not row.pair.obstacle]:
            scopes = whole_scopes(own, of_side)
            # Naming one side's alone would call a part gone that may only have been renamed.
            if len(own) >= len(rows) / 2 or len(scopes) > _MOST_SCOPES:
                return
            clauses.append(f"{words.listed(scopes)} {verbs[len(scopes) > 1]}")
    if clauses:
        yield f"In B, {' and '.join(clauses)}"


def _settings(settings: Sequence[SettingChange]) -> Iterator[str]:
    if shared := [each for each in settings if each.is_shared]:
        first, names = shared[0], list(dict.fromkeys(short_name(each.name) for each in shared))
        values = f" ({first.a} in A, {first.b} in B)"
        if len(names) > 1:
            yield f"The settings {words.listed(names)} differ"
        else:
            yield f"The setting {names[0]} differs{values if len(values) < _LONGEST_VALUES else ''}"


def _rearranged(rows: Sequence[Row]) -> Iterator[str]:
    if names := [row.name for row in rows if row.is_transposed]:
        yield f"{words.listed(names)} would be equal if transposed"
    if names := [row.name for row in rows if row.is_swapped]:
        verb = "have swapped their contents" if names[1:] else "is swapped with another"
        yield f"{words.listed(names)} {verb}"


def _outside(rows: Sequence[Row]) -> Iterator[str]:
    for side in "AB":
        if parts := [part for row in rows for part in row.outside if part.side == side]:
            size, non_finite = sum(p.size for p in parts), sum(p.non_finite for p in parts)
            state = f"{non_finite:,} of them NaN or Inf" if non_finite else "all finite"
            yield f"Outside the overlap {side} has {words.count(size, 'value')}, {state}"


def _non_finite(rows: Sequence[Row]) -> Iterator[str]:
    """Without this, a run that has blown up would pass as merely changed."""
    in_a = sum(row.difference.a_has_non_finite for row in rows if row.difference)
    in_b = sum(row.difference.b_has_non_finite for row in rows if row.difference)
    if in_a and in_b:
        yield f"A holds NaN or Inf in {in_a:,} of them, and B in {in_b:,}"
    elif in_a or in_b:
        yield f"{'A' if in_a else 'B'} holds NaN or Inf in {in_a or in_b:,} of them"
