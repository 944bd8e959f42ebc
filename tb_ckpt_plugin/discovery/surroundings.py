"""The checkpoints at and around one path, placed as a whole scan would but with few listings."""

import itertools
from collections.abc import Iterator

from tb_ckpt_plugin.discovery import labels
from tb_ckpt_plugin.discovery.folder_names import may_hold_one_save
from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint, place_all
from tb_ckpt_plugin.discovery.save_folders import LEVELS
from tb_ckpt_plugin.discovery.walk import Visit, walk
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.formats.recognition import declared
from tb_ckpt_plugin.storage import files

#: No save has more folders. This avoids searching a data set that lies in a numbered folder.
_SAVE_FOLDERS = 100


def directly_in(path: str) -> list[LocatedCheckpoint]:
    """The checkpoints in `path`, named and numbered as a scan of a parent folder would."""
    try:
        folder = files.list_folder(path)
    except CheckpointError:  # What lies in a folder may be readable although it is not.
        return []
    in_own_save = [found for found in in_save(path) if found.folder == path]
    return in_own_save or place_all([Visit(folder, None, (), find_sources(folder))])


def in_save(path: str) -> list[LocatedCheckpoint]:
    """The checkpoints in and below `path`, if it is a single save's folder or part of one."""
    home = _save_folder(path)
    if home is None:
        return []
    placed = place_all(_below(home, _above(files.split(home)[0])))
    inside = files.join(path, "")
    return [
        found for found in placed if found.save and files.join(found.folder, "").startswith(inside)
    ]


def in_sibling_folders(found: LocatedCheckpoint) -> list[LocatedCheckpoint]:
    """The checkpoints in the folders that are named like this save's own folder."""
    if found.save is None:
        return []
    parent, own = files.split(found.save)
    above, series = _above(parent), labels.read_label(own).series
    placed = place_all(
        visit
        for name in above.folder.subfolders
        if name != own and labels.read_label(name).series == series
        for visit in _below(files.join(parent, name), above)
    )
    return [other._replace(run=found.run) for other in placed if not other.run]


def _save_folder(folder: str) -> str | None:
    """The outermost folder that may be one save among others, of which `folder` is a part."""
    home = None
    if files.split(folder)[1] in declared().weight_folders:
        home = folder = files.split(folder)[0]
    for level in range(LEVELS):
        if may_hold_one_save(folder, in_parts=level > 0):
            home = folder
        folder = files.split(folder)[0]
    return home


def _above(path: str) -> Visit:
    """The folder around some saves, of which only the names matter."""
    try:
        return Visit(files.list_folder(path), None, (), ())
    except CheckpointError:  # A folder may be readable although its parent is not.
        return Visit(files.Folder(path, [], []), None, (), ())


def _below(home: str, above: Visit) -> Iterator[Visit]:
    return itertools.islice(walk(home, depth=LEVELS + 1, above=above), _SAVE_FOLDERS)
