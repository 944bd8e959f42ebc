"""Where to look for checkpoints."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tb_ckpt_plugin.storage import files


class SearchRoot(NamedTuple):
    path: str
    #: A prefix for the names of the runs found there.
    name: str = ""
    #: Globs for what the search keeps out of.
    ignore: tuple[str, ...] = ()

    def run_name(self, parts: Sequence[str]) -> str:
        relative = "/".join(parts) or "."
        return f"{self.name}/{relative}" if self.name else relative


def from_flags(
    logdir: str, logdir_spec: str, extra: Sequence[str], ignore: Sequence[str] = ()
) -> list[SearchRoot]:
    """The roots that TensorBoard's flags and `--checkpoints_dir` name."""
    roots = [SearchRoot(files.normalize(logdir))] if logdir else []
    roots += [_named(item) for item in logdir_spec.split(",") if item]
    for item in extra:
        root = _named(item)
        # Without a name, its runs could not be told from the logdir's.
        roots.append(root._replace(name=root.name or files.split(root.path)[1]))
    return [root._replace(ignore=tuple(ignore)) for root in dict.fromkeys(roots)]


def _named(item: str) -> SearchRoot:
    """TensorBoard's `name:path`. A URL, an absolute path or a drive letter has no name."""
    # Only on Windows is `C:/runs` a drive. Elsewhere it is `/runs` under the name C.
    is_path = os.path.splitdrive(item)[0] or re.match(r"/|[A-Za-z]:\\", item)
    if ":" not in item or is_path or files.is_remote(item):
        return SearchRoot(files.normalize(item))
    name, _, path = item.partition(":")
    return SearchRoot(files.normalize(path), name)
