"""Visits the folders below a search root."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.discovery.folder_names import may_hold_one_save
from tb_ckpt_plugin.errors import CheckpointError, Gone
from tb_ckpt_plugin.formats import find_sources, inaccessible
from tb_ckpt_plugin.formats.recognition import declared, has_suffix
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import Folder

#: Tools' own folders, and those in which a trainer stages a save.
_SKIPPED = re.compile(
    r"\.(git|hg|svn|tox|ipynb_checkpoints)|__pycache__|__MACOSX|node_modules|site-packages|lost\+found|latest-run"
    rf"|{declared().staging_folders.pattern}"
)


@dataclass(eq=False)
class Visit:
    folder: Folder
    parent: Visit | None
    #: Its path below the search root.
    parts: tuple[str, ...]
    #: False for a folder that may not be listed, or a link to nothing.
    is_listed: bool = True

    @cached_property
    def sources(self) -> list[CheckpointFiles]:
        if not self.is_listed:
            return [inaccessible.placeholder(self.folder.path, stands_for_folder=True)]
        return find_sources(self.folder)

    @cached_property
    def has_events(self) -> bool:
        return any("tfevents" in name for name in self.folder.names)

    @property
    def is_checkpoint(self) -> bool:
        """Some formats make a whole folder one checkpoint."""
        return any(source.path == self.folder.path for source in self.sources)

    def lineage(self) -> Iterator[Visit]:
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


def walk(
    root: str,
    warn: Callable[[str], None] = lambda message: None,
    *,
    depth: int = limits.SCAN_DEPTH,
    fresh: bool = True,
    above: Visit | None = None,
) -> Iterator[Visit]:
    """Breadth first, so that a limit or an early exit skips only the deepest folders.

    With `above`, the root is visited as one of its subfolders.
    """
    waiting = deque([(root, above, (*above.parts, files.split(root)[1]) if above else ())])
    for _ in range(limits.SCAN_FOLDERS):
        if not waiting:
            return
        path, parent, parts = waiting.popleft()
        try:
            folder = files.list_folder(path, fresh=fresh)
        except CheckpointError as failure:
            is_dangling = parent and parts[-1] in parent.folder.dangling
            error = inaccessible.reason(path) if is_dangling else failure
            if isinstance(error, Gone):
                if parent is None:
                    warn(f"{path} is not a folder, or does not exist")
            elif parent and may_hold_one_save(path, in_parts=False):
                yield Visit(Folder(path, [], []), parent, parts, is_listed=False)
            else:
                warn(str(error))
            continue
        # A link back to a folder above is a loop. Any other link is a run, as in TensorBoard.
        if parent and any(folder.identity == up.folder.identity for up in parent.lineage()):
            continue
        visit = Visit(folder, parent, parts)
        yield visit
        # A link to nothing may have been a folder, unless its name has a suffix.
        lost = [name for name in folder.dangling if not has_suffix(name)]
        below = [name for name in (*folder.subfolders, *lost) if not _SKIPPED.fullmatch(name)]
        if visit.is_checkpoint or not below:
            continue
        # A checkpoint that was found here may have its files in some of the subfolders.
        taken = {files.split(file.path)[0] for source in visit.sources for file in source.files}
        below = [name for name in below if files.join(path, name) not in taken]
        if len(parts) < depth:
            waiting.extend((files.join(path, name), visit, (*parts, name)) for name in below)
        elif depth == limits.SCAN_DEPTH:
            warn(f"Did not look below {path}: it is at the limit of {depth} levels")
    if waiting:
        warn(f"Stopped looking in {root} at the limit of {limits.SCAN_FOLDERS:,} folders")
