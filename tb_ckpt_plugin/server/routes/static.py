"""The built frontend."""

from pathlib import Path

from werkzeug import Response

from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import Query

_FOLDER = Path(__file__).parents[2] / "static"
#: Spelled out, because Windows lets any program change what `mimetypes` says of `.js`.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".txt": "text/plain"}


def file(query: Query) -> Response:
    name = query.request.path.partition("/checkpoints/static/")[2]
    # Only ever a file that the folder lists: the path arrives with any ".." still in it.
    path = {path.name: path for path in _FOLDER.glob("*.*")}.get(name)
    if path is None:
        raise NotFound(f"the tab has no file {name!r}; in a checkout, run `make frontend`")
    return responses.send(
        query.request, path.read_bytes(), _TYPES.get(path.suffix, responses.BINARY)
    )
