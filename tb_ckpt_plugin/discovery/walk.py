"""Visits the folders below a search root."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.discovery.census import Census
from tb_ckpt_plugin.discovery.folder_names import may_hold_one_save
from tb_ckpt_plugin.discovery.ignoring import Ignored
from tb_ckpt_plugin.errors import CheckpointError, Gone
from tb_ckpt_plugin.formats import find_sources, inaccessible
from tb_ckpt_plugin.formats.recognition import declared, has_suffix
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.backend import Parts, Pruning
from tb_ckpt_plugin.storage.files import Folder
from tb_ckpt_plugin.storage.overlap import overlapped

#: Tools' own folders, and those in which a trainer stages a save.
_SKIPPED = re.compile(
    r"\.(git|hg|svn|tox|ipynb_checkpoints)|__pycache__|__MACOSX|node_modules|site-packages|lost\+found|latest-run"
    rf"|{declared().staging_folders.pattern}"
)
#: Starts the warning of a walk that may have missed the saves of any run.
CUT_SHORT = "Stopped looking"


@dataclass(eq=False)
class Visit:
    folder: Folder
    parent: Visit | None
    #: Its path below the search root.
    parts: Parts
    sources: Sequence[CheckpointFiles]

    @property
    def has_events(self) -> bool:
        return bool(self.folder.event_files)

    @property
    def is_checkpoint(self) -> bool:
        """Some formats make a whole folder one checkpoint."""
        return any(source.path == self.folder.path for source in self.sources)

    def lineage(self) -> Iterator[Visit]:
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


class _Stop(NamedTuple):
    path: str
    parent: Visit | None
    parts: Parts


def walk(
    root: str,
    warn: Callable[[str], None] = lambda message: None,
    *,
    depth: int = limits.SCAN_DEPTH,
    fresh: bool = True,
    above: Visit | None = None,
    ignore: Sequence[str] = (),
    earlier: Mapping[str, Visit] | None = None,
    census: Census | None = None,
) -> Iterator[Visit]:
    """Breadth first, so that a limit or an early exit skips only the deepest folders.

    With `above`, the root is visited as one of its subfolders. The files of a folder that is in
    `earlier`, by path, are not looked at again while it has the same names.
    """
    visitor = _Visitor(Ignored(root, ignore), earlier or {}, fresh, depth == limits.SCAN_DEPTH)
    level = [_Stop(root, above, (*above.parts, files.split(root)[1]) if above else ())]
    census, room = census or Census(root), limits.SCAN_FOLDERS
    while level and room > 0:
        stops, level, room = level[:room], [], room - len(level)
        for visit in overlapped(visitor.visit, stops, files.backend_for(root).THREADS):
            if isinstance(visit, str):
                warn(visit)
            if not isinstance(visit, Visit):
                continue
            folder, parts = visit.folder, visit.parts
            entries = len(folder.names) + len(folder.subfolders)
            census.add(parts, entries, has_checkpoints=bool(visit.sources))
            yield visit
            below = visitor.below(visit)
            if len(parts) < depth:
                level += (_Stop(files.join(folder.path, n), visit, (*parts, n)) for n in below)
            elif below and depth == limits.SCAN_DEPTH:
                warn(f"Did not look below {folder.path}: it is at the limit of {depth} levels")
    if level or room < 0:
        limit = f"the limit of {limits.SCAN_FOLDERS:,} folders"
        warn(f"{CUT_SHORT} in {root} at {limit}. {census.blame()}")


@dataclass
class _Visitor:
    ignored: Ignored
    earlier: Mapping[str, Visit]
    fresh: bool
    #: Whether to ask for whole trees, which a shallow walk would mostly throw away.
    lists_trees: bool

    def visit(self, stop: _Stop) -> Visit | str | None:
        """A visit with its sources found, or a warning, or nothing. Any thread may call this."""
        path, parent, parts = stop
        if (known := self.earlier.get(path)) and known.folder.has_same_names():
            return Visit(known.folder, parent, parts, known.sources)
        try:
            folder = self._list(stop)
        except CheckpointError as failure:
            is_dangling = parent and parts[-1] in parent.folder.dangling
            error = inaccessible.reason(path) if is_dangling else failure
            if isinstance(error, Gone):
                return None if parent else f"{path} is not a folder, or does not exist"
            if parent and may_hold_one_save(path, in_parts=False):
                stand_in = inaccessible.placeholder(path, stands_for_folder=True)
                return Visit(Folder(path, [], []), parent, parts, [stand_in])
            return str(error)
        # A link back to a folder above is a loop. Any other link is a run, as in TensorBoard.
        if parent and any(folder.identity == up.folder.identity for up in parent.lineage()):
            return None
        sources = find_sources(folder)
        if self.ignored.may_match_below(parts):
            sources = [
                source
                for source in sources
                if source.path == path
                or not self.ignored.matches((*parts, files.split(source.path)[1]))
            ]
        return Visit(folder, parent, parts, sources)

    def _list(self, stop: _Stop) -> Folder:
        path, parent, parts = stop
        if parent and (listed := parent.folder.listed.get(parts[-1])):
            return listed
        if self.lists_trees:
            pruning = Pruning(
                lambda inner: self._skips((*parts, *inner)), self.ignored.may_match_below(parts)
            )
            try:
                if tree := files.backend_for(path).list_tree(path, pruning, fresh=self.fresh):
                    return tree
            except CheckpointError:  # Listing folder by folder shows which of them is refused.
                self.lists_trees = False
        return files.list_folder(path, fresh=self.fresh)

    def _skips(self, parts: Parts) -> bool:
        return _SKIPPED.fullmatch(parts[-1]) is not None or self.ignored.matches(parts)

    def below(self, visit: Visit) -> list[str]:
        """The subfolders to search."""
        folder = visit.folder
        if not (folder.subfolders or folder.dangling):
            return []
        # A link to nothing may have been a folder, unless its name has a suffix.
        lost = [name for name in folder.dangling if not has_suffix(name)]
        below = [n for n in (*folder.subfolders, *lost) if not self._skips((*visit.parts, n))]
        if not below or visit.is_checkpoint:
            return []
        # A checkpoint that was found here may have its files in some of the subfolders.
        taken = {files.split(file.path)[0] for source in visit.sources for file in source.files}
        return [name for name in below if files.join(folder.path, name) not in taken]
