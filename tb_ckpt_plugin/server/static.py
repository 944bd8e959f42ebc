"""The built frontend."""

from pathlib import Path

from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.server.responses import Download

_FOLDER = Path(__file__).parents[1] / "static"


def file(url_path: str) -> Download:
    name = url_path.partition("/checkpoints/static/")[2]
    # The path arrives with any ".." still in it, so only files that the folder lists are served.
    path = {path.name: path for path in _FOLDER.glob("*.*")}.get(name)
    if path is None:
        raise NotFound(f"the tab has no file {name!r}; in a checkout, run `make frontend`")
    return Download(path.read_bytes(), None, path.suffix[1:])
