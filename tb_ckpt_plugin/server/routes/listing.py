"""What there is: runs, checkpoints and variables, and whether they are whole."""

import math
from typing import Any

from werkzeug import Response

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.health import integrity
from tb_ckpt_plugin.analysis.tensor import distributions
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import WAIT_SECONDS, Query
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.jobs import Job

_SPARKLINES = 64
_SPARKLINE_BINS = 24
_SPARKLINE_ELEMENTS = 1 << 14
_BYTES_PER_CHECKPOINT = 1500


def runs(query: Query) -> Response:
    query.catalog.scan()
    return responses.as_json(query.request, {"runs": [r.as_json() for r in query.catalog.runs()]})


def catalog(query: Query) -> Response:
    known = query.catalog

    def work(job: Job[dict[str, Run]]) -> dict[str, Run]:
        # TensorBoard's `is_active` has usually looked already, and that gives a first answer.
        known.scan(unless_ever=True)
        if first := {run.name: run for run in known.outline()}:
            job.preview(first)
        known.scan()
        job.result = found = {run.name: run for run in known.outline()}
        job.nbytes = _BYTES_PER_CHECKPOINT * sum(len(run.checkpoints) for run in found.values())
        for run in known.runs(job.report):
            found[run.name] = run
        return found

    def encode(found: dict[str, Run]) -> dict[str, Any]:
        return {
            "runs": [run.as_json() for run in list(found.values()) if run.checkpoints],
            "places": [names.printable(place.path) for place in known.places],
            "warnings": known.warnings,
        }

    outcome = query.services.jobs.poll(("catalog", query.text("scan", "")), work, WAIT_SECONDS)
    return responses.slow(query.request, outcome, encode)


def variables(query: Query) -> Response:
    checkpoint = query.checkpoint()
    body = {
        "variables": [variable.as_json() for variable in checkpoint.variables],
        "path": checkpoint.path,
        "details": dict(checkpoint.details),
    }
    return responses.as_json(query.request, body)


def sparklines(query: Query) -> Response:
    checkpoint, wanted = query.checkpoint(), query.texts("variable")
    limits.require(len(wanted), _SPARKLINES, "the number of variables")
    return responses.as_json(
        query.request, {"counts": {n: _sparkline(checkpoint, n) for n in wanted}}
    )


def _sparkline(checkpoint: Checkpoint, name: str) -> list[int] | None:
    variable = checkpoint.get(name)
    # A sample of a compressed tensor would cost all of it.
    if not variable or math.prod(variable.tensor.block_shape()) > 2 * limits.MIB:
        return None
    try:
        sample = distributions.estimate(variable.tensor, _SPARKLINE_ELEMENTS, _SPARKLINE_BINS)
    except CheckpointError:
        return None
    return sample.histogram.counts if sample.summary.finite else None


def verify(query: Query) -> Response:
    checkpoints = query.catalog.run(query.text("run"))

    def work(job: Job[list[integrity.Verified]], scanner: Scanner) -> list[integrity.Verified]:
        job.result = verified = []
        for checkpoint, part in scanner.each(checkpoints):
            verified.append(integrity.verify(checkpoint, part.report))
        return verified

    def encode(verified: list[integrity.Verified]) -> dict[str, Any]:
        whole = [each.checkpoint.name for each in verified if each.whole]
        return {
            "checkpoints": [each.as_json() for each in verified],
            "newest_whole": whole[-1] if whole else None,
        }

    key = ("verify", *(checkpoint.version for checkpoint in checkpoints))
    return responses.slow(query.request, query.poll(key, work), encode)
