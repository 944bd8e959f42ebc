"""`tb-ckpt diff`."""

from argparse import Namespace

from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.cli import common, deriving, terminal
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.variable import ROLES
from tb_ckpt_plugin.questions import compare, derivations

_STATUSES = {"same": 0, "different": 1, "unknown": 2}


def run(arguments: Namespace) -> int:
    a, b = deriving.open_pair(arguments)
    request = compare.CompareRequest(
        **common.filters(arguments, ROLES if arguments.all else ("weight", "other")),
        infer=not arguments.no_infer,
        pairs=tuple(map(tuple, arguments.pair)),
        renames=tuple(map(tuple, arguments.rename)),
        rtol=arguments.rtol,
        atol=arguments.atol,
        overlap=arguments.overlap,
        max_rel=arguments.max_rel,
    )
    a, b = derivations.comparable(a, b, request)
    with common.scanning(arguments, "Comparing") as scanner:
        result = compare.compare(a, b, request, scanner)
    if not result.rows:  # A mistyped filter must not pass in CI as "no difference".
        raise BadRequest(
            "there is no variable to compare: check the filters, or add --all for an"
            " optimizer's state"
        )
    outcome = compare.outcome(result, strict=arguments.strict)
    if arguments.json:
        terminal.write_json(compare.table(result))
    else:
        deriving.say_of_pair(a, b)
        if shown := [row for row in result.rows if row.status != "identical" or row.reason]:
            header = ("variable", "status", "|B-A|/|A|", "max |B-A|", "cosine", "changed", "")
            cells = (_cells(row, with_error=arguments.dequantize) for row in shown)
            terminal.table(header, cells, "<<>>>><")
        terminal.say(result.verdict)
        has_state = any(v.role == "optimizer" for side in (a, b) for v in side.variables)
        if has_state and not (arguments.role or arguments.all):
            terminal.say("The optimizer's state was left out; --all compares it too.")
        if outcome != compare.outcome(result):
            terminal.say("--strict accepts no assumption; state each with --rename or --pair.")
    return _STATUSES[outcome]


def _cells(row: Row, *, with_error: bool) -> tuple[str, ...]:
    notes = [deriving.error_text(row.rel_l2) if with_error else None, row.hint, row.note]
    if row.a and row.b and row.status == "shape":
        notes.append(" -> ".join(boxes.describe(side.shape) for side in row.pair.tensors()))
    if row.difference and row.difference.non_finite:
        notes.append(f"NaN or Inf at {row.difference.non_finite:,}")
    if row.reason:
        notes.append(f"inferred: {row.reason}" if row.inferred else row.reason)
    if row.nearest:
        notes.append(f"nearest: {', '.join(row.nearest)}")
    return (
        row.name if row.pair.name_b in ("", row.name) else f"{row.name} -> {row.pair.name_b}",
        str(row.status),
        *map(terminal.number, (row.rel_l2, row.max_abs)),
        "" if row.cosine is None else f"{row.cosine:.6f}",
        "" if row.changed is None else f"{row.changed:,}",
        "; ".join(filter(None, notes)),
    )
