"""Thin routes, a module for each part of the tab. frontend/src/api/types.ts is their contract."""

from collections.abc import Callable

from werkzeug import Response

from tb_ckpt_plugin.server.query import Query
from tb_ckpt_plugin.server.routes import comparing, history, listing, scalars, static, tensors

Route = Callable[[Query], Response]

ROUTES: dict[str, Route] = {
    # Public.
    "/runs": listing.runs,
    "/variables": listing.variables,
    "/slice": tensors.slice_,
    # The tab's own.
    "/static/*": static.file,
    "/catalog": listing.catalog,
    "/sparklines": listing.sparklines,
    "/verify": listing.verify,
    "/summary": tensors.summary,
    "/layout": tensors.layout,
    "/cells": tensors.cells,
    "/picture": tensors.picture,
    "/rows": tensors.rows,
    "/compare": comparing.compare,
    "/difference": comparing.difference,
    "/history": history.history,
    "/findings": history.findings,
    "/trace": history.trace,
    "/scalars": scalars.scalars,
}
