"""The checkpoints at and around one path, placed as a whole scan would but with few listings."""

import itertools
from collections.abc import Iterator

from tb_ckpt_plugin.discovery import labels
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint, place_all
from tb_ckpt_plugin.discovery.save_folders import LEVELS, may_hold_one_save
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import CheckpointError, Gone
from tb_ckpt_plugin.formats.recognition import declared
from tb_ckpt_plugin.storage import files

#: A save has fewer. This spares a look through a data set that lies in a numbered folder.
_SAVE_FOLDERS = 100


def directly_in(path: str) -> list[LocatedCheckpoint]:
    """What `path` holds, named and numbered as a scan from further up would have it."""
    try:
        plain = place_all([Visit(files.list_folder(path), None, ())])
    except Gone:
        return []
    return [found for found in in_save(path) if found.folder == path] or plain


def in_save(path: str) -> list[LocatedCheckpoint]:
    """What `path` and its subfolders hold, as far as that is one save in a folder of its own."""
    home = _home(path)
    if home is None:
        return []
    placed = place_all(_below(home, _visit(files.split(home)[0])))
    inside = files.join(path, "")
    return [
        found for found in placed if found.save and files.join(found.folder, "").startswith(inside)
    ]


def in_sibling_folders(found: LocatedCheckpoint) -> list[LocatedCheckpoint]:
    """For a save with a folder of its own: what the folders that are named like it hold."""
    if found.save is None:
        return []
    parent, own = files.split(found.save)
    above, series = _visit(parent), labels.read_label(own).series
    placed = place_all(
        visit
        for name in above.folder.subfolders
        if name != own and labels.read_label(name).series == series
        for visit in _below(files.join(parent, name), above)
    )
    return [other._replace(run=found.run) for other in placed if not other.run]


def _home(folder: str) -> str | None:
    """The outermost folder that may be one save among others, of which `folder` is a part."""
    home = None
    if files.split(folder)[1] in declared().weight_folders:
        home = folder = files.split(folder)[0]
    for level in range(LEVELS):
        if may_hold_one_save(folder, in_parts=level > 0):
            home = folder
        folder = files.split(folder)[0]
    return home


def _visit(path: str) -> Visit:
    try:
        return Visit(files.list_folder(path), None, ())
    except CheckpointError:  # A folder may be open to us though the one above it is not.
        return Visit(files.Folder(path, [], []), None, ())


def _below(home: str, above: Visit) -> Iterator[Visit]:
    return itertools.islice(walk(home, depth=LEVELS + 1, above=above), _SAVE_FOLDERS)
