"""Two checkpoints, or two variables."""

from typing import Any

from werkzeug import Response

from tb_ckpt_plugin.analysis.compare import comparison
from tb_ckpt_plugin.analysis.compare.comparison import Comparison, difference_json
from tb_ckpt_plugin.analysis.compare.pairing import Rules
from tb_ckpt_plugin.analysis.tensor import exports
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Tolerance
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.variable import ROLES
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import Query
from tb_ckpt_plugin.workspace.jobs import Job

_BYTES_PER_ROW = 3000


def compare(query: Query) -> Response:
    a, b = query.checkpoint(), query.checkpoint("_b")
    options = comparison.Options(
        Rules(
            query.flag("infer", default=True),
            query.pairs("pair_a", "pair_b"),
            query.pairs("rename_from", "rename_to"),
        ),
        Tolerance(query.number("rtol"), query.number("atol")),
        query.choices("role", ROLES),
        query.flag("overlap", default=False),
    )

    def work(job: Job[Comparison], scanner: Scanner) -> Comparison:
        job.result = result = comparison.prepare(a, b, options, scanner.within(0, 0.1))
        job.nbytes = _BYTES_PER_ROW * len(result.rows)
        result.measure(options, scanner.within(0.1, 1))
        if any(row.status == "unreadable" for row in result.rows):
            # Files that went away mid-way are news about the checkpoint, not about some rows.
            a.require_current()
            b.require_current()
        return result

    key = ("compare", a.version, b.version, options)
    if query.has("format"):
        form, result = query.choice("format", ("json", "csv")), query.finish(key, work)
        if form == "csv":
            response = responses.send(
                query.request, exports.comparison_csv(result).encode(), "text/csv"
            )
        else:
            response = responses.as_json(query.request, exports.comparison_json(result))
        return responses.attachment(response, f"{a.name}-vs-{b.name}", form)

    outcome = query.poll(key, work)

    def encode(result: Comparison) -> dict[str, Any]:
        verdict = result.verdict if outcome.done else None
        return {"verdict": verdict, "rows": [row.as_json() for row in result.rows]}

    return responses.slow(query.request, outcome, encode)


def difference(query: Query) -> Response:
    sides = query.sides()
    if len(sides) != 2:
        raise BadRequest("the parameter 'checkpoint_b' is missing")
    differ = Differ(sides[0], sides[1])
    differ.require_possible()
    key = ("difference", *(side.identity() for side in sides))
    outcome = query.poll(key, lambda _, scanner: scanner.one(differ))
    return responses.slow(query.request, outcome, difference_json)
