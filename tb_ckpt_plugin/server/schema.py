"""Prints the routes' requests and answers as JSON Schema, from which the tab's types are made."""

from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from tb_ckpt_plugin.model.names import SEPARATOR
from tb_ckpt_plugin.questions.common import Failure
from tb_ckpt_plugin.server.query import Asking
from tb_ckpt_plugin.server.responses import Download, PictureHeader
from tb_ckpt_plugin.server.routes import ROUTES
from tb_ckpt_plugin.workspace.jobs import Slow


def schema() -> dict[str, Any]:
    routes, slow = [], []
    for path, route in ROUTES.items():
        hints, name = get_type_hints(route), path[1:]
        answer = hints["return"]
        if get_origin(answer) is Slow:
            [answer] = get_args(answer)
            slow.append(name)
        fields = [("request", hints["ref"]), ("answer", None if answer is Download else answer)]
        routes.append((name, msgspec.defstruct(f"{name.title().replace('_', '')}Route", fields)))
    contract = [("routes", msgspec.defstruct("Routes", routes))]
    contract += [("asking", Asking), ("failure", Failure), ("picture", Slow[PictureHeader])]
    return {
        "schema": msgspec.json.schema(msgspec.defstruct("Contract", contract)),
        "constants": {"SLOW_ROUTES": slow, "SCOPE_SEPARATOR": SEPARATOR.pattern},
    }


if __name__ == "__main__":
    print(msgspec.json.encode(schema()).decode())
