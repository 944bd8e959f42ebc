"""Reduces an answer to what the release documents, so that additions and rewording pass."""

import math

import numpy as np

FINDING_KINDS = {
    *("non_finite", "damaged", "unreadable", "being_written", "norm_jump", "appeared", "vanished"),
    *("shape_changed", "renamed", "identical_save", "only_statistics", "never_changed"),
    *("stopped_changing", "all_zero"),
}
SUMMARY = "min max mean std l2 zeros nans infs"
ROW = "a b status max_abs rel_l2 cosine changed inferred reason"
_VARIABLE = "key name shape dtype role"
_FINDING = "kind severity run checkpoint step variable index message"
_SENTENCES = ("message", "verdict", "reason")

#: For each command and route, the fields of its answer ("") and of the objects below each field.
_FIELDS = {
    "runs": {"": "runs", "runs": "name checkpoints", "checkpoints": "name step series problem"},
    "ls": {"": "name path step variables", "variables": _VARIABLE},
    "show": {
        "": "variables",
        "variables": f"{_VARIABLE} {SUMMARY} histogram values",
        "histogram": "counts edges",
    },
    "diff": {"": "verdict rows", "rows": f"name {ROW} non_finite", "a": _VARIABLE, "b": _VARIABLE},
    "history": {
        "": "metric variables columns findings",
        "columns": "checkpoint step values",
        "findings": _FINDING,
    },
    "check": {"": "findings", "findings": _FINDING},
    "/runs": {"": "runs", "runs": "name checkpoints", "checkpoints": "name step"},
    "/variables": {"": "variables", "variables": _VARIABLE},
    "/slice": {"": "shape dtype values"},
}


def documented(source, answer):
    fields = {**_FIELDS[source], "error": "code message", "problem": "code message"}
    fields[""] += " error"

    def reduce(value, field):
        if field == "findings":
            # Their order is not promised, and later releases may add kinds.
            known = (reduce_one(f, field) for f in value if f["kind"] in FINDING_KINDS)
            return sorted(known, key=lambda f: [str(f.get(name)) for name in _FINDING.split()])
        if isinstance(value, list):
            return [reduce(item, field) for item in value]
        return reduce_one(value, field)

    def reduce_one(value, field):
        if isinstance(value, dict):
            names = fields.get(field, "").split()
            return {name: reduce(value[name], name) for name in names if name in value}
        return _unworded(field, value)

    return reduce(answer, "")


def attributes(thing, names):
    return {name: _unworded(name, getattr(thing, name)) for name in names.split()}


def _unworded(field, value):
    return "<text>" if field in _SENTENCES and isinstance(value, str) and value else value


def plain(value):
    """A Python result as JSON."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": [*value.shape], "values": plain(value.tolist())}
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    is_non_finite = isinstance(value, float) and not math.isfinite(value)
    return repr(value) if is_non_finite or isinstance(value, bytes | complex) else value
