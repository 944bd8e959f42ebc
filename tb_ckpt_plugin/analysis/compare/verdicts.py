"""A comparison in a sentence or two."""

from collections import Counter
from collections.abc import Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare.scopes import is_statistic, whole_scopes
from tb_ckpt_plugin.analysis.tensor.differences import Difference
from tb_ckpt_plugin.model.variable import Variable

_OTHER_STATUSES = {
    "close": ("is within tolerance", "are within tolerance"),
    "shape": ("changed shape", "changed shape"),
    "only_a": ("is only in A", "are only in A"),
    "only_b": ("is only in B", "are only in B"),
    "unreadable": ("could not be read", "could not be read"),
}
_VERBS = {
    "identical": ("is identical", "are identical"),
    "changed": ("changed", "changed"),
    **_OTHER_STATUSES,
}


def warning(differences: Sequence[Difference]) -> str:
    """To follow the verdict, which alone would pass a run that has blown up as merely changed."""
    in_a, in_b = (
        sum(d.a_has_non_finite for d in differences),
        sum(d.b_has_non_finite for d in differences),
    )
    if in_a and in_b:
        return f" A holds NaN or Inf in {in_a:,} of them, and B in {in_b:,}."
    if in_a or in_b:
        return f" {'A' if in_a else 'B'} holds NaN or Inf in {in_a or in_b:,} of them."
    return ""


def verdict(rows: Sequence[tuple[Variable, str | None]]) -> str:
    if not rows:
        return "There is nothing to compare."
    noun = "weight" if all(variable.role == "weight" for variable, _ in rows) else "variable"
    counts = Counter(status for _, status in rows)
    total = words.count(len(rows), noun)
    if len(counts) == 1 and (verbs := _VERBS.get(rows[0][1] or "")):
        return f"The one {noun} {verbs[0]}." if len(rows) == 1 else f"All {total} {verbs[1]}."

    changed = [variable.name for variable, status in rows if status == "changed"]
    same = [variable.name for variable, status in rows if status == "identical"]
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
        scopes = whole_scopes(same, (variable.name for variable, _ in rows))
        subject = words.listed(scopes) if len(scopes) <= 3 else f"{len(same):,}"
        sentence += f"; {subject} {'is' if len(scopes) == 1 else 'are'} identical"
    return f"{sentence}."
