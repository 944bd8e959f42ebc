"""The CHECKPOINTS tab as TensorBoard sees it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_type_hints

from tensorboard.plugins import base_plugin
from werkzeug import Request, Response

from tb_ckpt_plugin.discovery import places
from tb_ckpt_plugin.errors import BadRequest, Changed, CheckpointError
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.scan.budget import LONG_SECONDS
from tb_ckpt_plugin.server import responses, static
from tb_ckpt_plugin.server.parts import Parts
from tb_ckpt_plugin.server.query import Asking, Services, parse
from tb_ckpt_plugin.server.routes import ROUTES, Route
from tb_ckpt_plugin.server.routes.checkpoints import prepare_first_screen
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.jobs import Jobs

#: TensorBoard draws no tab until every plugin has answered `is_active`.
_ACTIVE_WAIT_SECONDS = 0.1
#: How often to start again when a trainer replaces files in the middle of a request.
_RETRIES = 3


class CheckpointsPlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "checkpoints"

    def __init__(self, context: Any) -> None:
        def flag(name: str) -> Any:
            return getattr(context.flags, name, None)

        engine = Engine(flag("checkpoints_scheduler"))
        where = places.from_flags(
            context.logdir,
            flag("logdir_spec") or "",
            flag("checkpoints_dir") or (),
            flag("checkpoints_ignore") or (),
        )
        seconds = flag("checkpoints_ask_above")
        seconds = LONG_SECONDS if seconds is None else seconds
        self._services = Services(Catalog(where, engine.cache), engine, Jobs(), Parts(), seconds)
        self._search: threading.Thread | None = None
        self._has_searched = False

    def frontend_metadata(self) -> Any:
        return base_plugin.FrontendMetadata(
            es_module_path="/static/index.js", tab_name="Checkpoints"
        )

    def is_active(self) -> bool:
        catalog = self._services.catalog
        if catalog.has_checkpoints.is_set():
            return True
        if not (self._search and self._search.is_alive()):
            self._search = threading.Thread(target=self._look, daemon=True)
            self._search.start()
        self._search.join(_ACTIVE_WAIT_SECONDS)
        # Until a first search ends, a tab that may turn out empty beats a missing one.
        return catalog.has_checkpoints.is_set() or not self._has_searched

    def _look(self) -> None:
        self._services.catalog.scan(fresh=False)
        self._has_searched = True
        with suppress(CheckpointError):
            prepare_first_screen(self._services)

    def get_plugin_apps(self) -> dict[str, Callable[..., Any]]:
        apps = {path: _application(self._caller(route)) for path, route in ROUTES.items()}
        return apps | {"/static/*": _application(lambda request: static.file(request.path))}

    def _caller(self, route: Route) -> Callable[[Request], object]:
        kind = get_type_hints(route)["ref"]

        def call(request: Request) -> object:
            services = self._services._replace(asking=parse(request, Asking))
            answer = route(services, parse(request, kind))
            is_cut = services.asking.in_parts and isinstance(answer, Record)
            return services.parts.outline(answer) if is_cut else answer

        return call


def _application(answer: Callable[[Request], object]) -> Callable[..., Any]:
    @Request.application
    def respond(request: Request) -> Response:
        try:
            if request.method not in ("GET", "HEAD"):
                return responses.failure(request, BadRequest("only GET is allowed"), 405)
            for _ in range(_RETRIES):
                with suppress(Changed):
                    return responses.send(request, answer(request))
            return responses.send(request, answer(request))
        except CheckpointError as error:
            return responses.failure(request, error)

    return respond
