"""`tb-ckpt diff`."""

import sys
from argparse import Namespace
from collections.abc import Sequence

import msgspec

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.compare.rows import Order, Row, in_order
from tb_ckpt_plugin.cli import common, diff_tables, terminal
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import boxes, text
from tb_ckpt_plugin.model.variable import ROLES
from tb_ckpt_plugin.questions import compare
from tb_ckpt_plugin.questions.diff import DiffRequest, diff
from tb_ckpt_plugin.questions.spectra import ChangeSpectra

_STATUSES = {"same": 0, "different": 1, "unknown": 2}
#: With the verdict, this many rows and settings fit a screen of 24 lines.
_ROWS, _SETTINGS = 12, 4


def run(arguments: Namespace) -> int:
    if arguments.csv and (arguments.json or arguments.layers):
        raise BadRequest("--csv prints the rows alone, and goes with neither --json nor --layers")
    with common.deriving(arguments) as deriver:
        a, b = deriver.pair((arguments.a, arguments.b), (arguments.scope_a, arguments.scope_b))
    request = DiffRequest(
        **common.filters(arguments, ROLES if arguments.all else ("weight", "other")),
        infer=not arguments.no_infer,
        pairs=tuple(map(tuple, arguments.pair)),
        renames=tuple(map(tuple, arguments.rename)),
        rtol=arguments.rtol,
        atol=arguments.atol,
        overlap=arguments.overlap,
        max_rel=arguments.max_rel,
        spectra=arguments.spectra,
        layers=arguments.layers,
    )
    with common.scanning(arguments, "Comparing") as scanner:
        answer = diff(a, b, request, scanner)
    result, ranks, layers = answer.result, answer.ranks, answer.layers
    if not result.rows:  # A mistyped filter must not pass in CI as "no difference".
        raise BadRequest(
            "there is no variable to compare: check the filters, or add --all for an"
            " optimizer's state"
        )
    outcome = compare.outcome(result, strict=arguments.strict)
    if arguments.json:
        table = msgspec.to_builtins(compare.table(result))
        every = dict(zip(map(id, result.rows), table["rows"], strict=True))
        for row in result.rows:
            every[id(row)] |= {"spectrum": ranks.of(row)} if ranks else {}
        table["rows"] = [every[id(row)] for row in _asked_for(result.rows, arguments)]
        terminal.write_json(table | ({"layers": layers[0]} if layers else {}))
    elif arguments.csv:
        chosen = Comparison(_asked_for(result.rows, arguments))
        sys.stdout.write(text.to_csv(_csv_lines(chosen, ranks)))
    else:
        for note in answer.notes():
            terminal.say(note)
        for model in layers:
            diff_tables.print_layers(model)
        if not layers or arguments.sort or arguments.top is not None:
            _print_rows(result.rows, ranks, arguments)
        diff_tables.print_settings(result.settings, None if arguments.top == 0 else _SETTINGS)
        terminal.say(result.verdict)
        if ranks:
            terminal.say(ranks.summary)
        has_state = any(v.role == "optimizer" for side in (a, b) for v in side.variables)
        if has_state and not (arguments.role or arguments.all):
            terminal.say("The optimizer's state was left out; --all compares it too.")
        if outcome != compare.outcome(result):
            terminal.say("--strict accepts no assumption; state each with --rename or --pair.")
    return _STATUSES[outcome]


def _asked_for(rows: Sequence[Row], arguments: Namespace) -> list[Row]:
    """A program gets every row in the model's order, unless it asks otherwise."""
    order: Order = arguments.sort or ("rel_l2" if arguments.top else "position")
    return in_order(rows, order)[: arguments.top or None]


def _csv_lines(chosen: Comparison, ranks: ChangeSpectra | None) -> list[tuple[object, ...]]:
    lines = compare.csv_lines(chosen)
    if ranks is None:
        return lines
    fields = ("stable_rank", "rank_90", "estimated")
    added = ([getattr(ranks.of(row), field, None) for field in fields] for row in chosen.rows)
    return [(*line, *more) for line, more in zip(lines, [fields, *added], strict=True)]


def _print_rows(rows: Sequence[Row], ranks: ChangeSpectra | None, arguments: Namespace) -> None:
    notable = [row for row in rows if row.status != "identical" or row.reason]
    most = _ROWS if arguments.top is None else arguments.top
    if shown := in_order(notable, arguments.sort or "rel_l2")[: most or None]:
        spectral = ("stable rank", "90 % rank") if ranks else ()
        header = (
            "variable",
            "status",
            "|B-A|/|A|",
            "max |B-A|",
            "cosine",
            "changed",
            *spectral,
            "",
        )
        cells = (_cells(row, ranks, with_error=arguments.dequantize) for row in shown)
        terminal.table(header, cells, f"<<>>>>{'>' * len(spectral)}<")
    if hidden := len(notable) - len(shown):
        terminal.say(f"and {hidden:,} more; --top 0 lists them, and --layers gives an overview.")


def _cells(row: Row, ranks: ChangeSpectra | None, *, with_error: bool) -> tuple[str, ...]:
    notes = [diff_tables.error_text(row.rel_l2) if with_error else None, row.hint, row.note]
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
        *(diff_tables.rank_cells(ranks.of(row)) if ranks else ()),
        "; ".join(filter(None, notes)),
    )
