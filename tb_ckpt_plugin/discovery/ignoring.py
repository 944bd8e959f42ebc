"""The globs of `--ignore`, which keep a search out of folders."""

import fnmatch
from collections.abc import Iterable, Sequence

from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.backend import Parts

_ANY_DEPTH = "**"


class Ignored:
    """As in .gitignore, a glob without a slash is a name at any depth, and one with a slash is a
    path from the root. That path may also be spelled in full."""

    def __init__(self, root: str, globs: Iterable[str] = ()) -> None:
        self._globs = [_parts_of(glob, root) for glob in globs if glob.strip("/")]

    def matches(self, parts: Parts) -> bool:
        return any(len(glob) in _reached(glob, parts) for glob in self._globs)

    def may_match_below(self, parts: Parts) -> bool:
        return any(_reached(glob, parts) - {len(glob)} for glob in self._globs)


def _parts_of(glob: str, root: str) -> Sequence[str]:
    inside, text = files.join(root, ""), glob.rstrip("/\\")
    # A path that the shell completed starts from the working folder.
    if "/" in text.replace("\\", "/") and (full := files.normalize(text)).startswith(inside):
        text = "/" + full.removeprefix(inside) if _is_path(text, root) else text
    parts = text.replace("\\", "/").split("/")
    return [_ANY_DEPTH, *parts] if len(parts) == 1 else [p for p in parts if p not in ("", ".")]


def _is_path(text: str, root: str) -> bool:
    """Whether the glob spells out the root, rather than starting below it."""
    return files.split(root)[1] in text.replace("\\", "/").split("/")


def _reached(glob: Sequence[str], parts: Parts) -> set[int]:
    """How many of the glob's parts the path can use up."""
    positions = {0}
    for part in parts:
        stars = {at for at in positions if at < len(glob) and glob[at] == _ANY_DEPTH}
        tried = (at for at in positions | {at + 1 for at in stars} if at < len(glob))
        positions = stars | {at + 1 for at in tried if fnmatch.fnmatchcase(part, glob[at])}
    return positions
