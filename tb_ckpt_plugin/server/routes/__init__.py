"""A route takes a typed request, calls a question, and returns its answer.

The tab's types are generated from these signatures, by `server.schema`.
"""

from collections.abc import Callable
from typing import Any

from tb_ckpt_plugin.server.query import Services
from tb_ckpt_plugin.server.routes import checkpoints, jobs, models, rows, runs, sweeps, tensors

Route = Callable[[Services, Any], Any]

ROUTES: dict[str, Route] = {
    # Public.
    "/runs": runs.runs,
    "/variables": checkpoints.variables,
    "/slice": tensors.slice_,
    # The tab's own.
    "/part": jobs.part,
    "/halt": jobs.halt,
    "/catalog": runs.catalog,
    "/relatives": runs.relatives,
    "/verify": runs.verify,
    "/history": runs.history,
    "/trace": runs.trace,
    "/scalars": runs.scalars,
    "/sweep": sweeps.sweep,
    "/sweep_file": sweeps.sweep_file,
    "/derivations": checkpoints.derivations,
    "/sparklines": checkpoints.sparklines,
    "/sizes": checkpoints.sizes,
    "/compare": checkpoints.compare,
    "/comparison_file": checkpoints.comparison_file,
    "/model": models.model,
    "/model_change": models.model_change,
    "/summary": tensors.summary,
    "/layout": tensors.layout,
    "/cells": tensors.cells,
    "/picture": tensors.picture,
    "/locate": tensors.locate,
    "/rows": rows.rows,
    "/row_page": rows.row_page,
    "/rows_file": rows.rows_file,
    "/spectrum": tensors.spectrum,
    "/difference": tensors.difference,
}
