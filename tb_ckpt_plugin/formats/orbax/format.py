"""Finds a save's folder, tells whether it was committed, and puts its items together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import BeingWritten, CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.formats.containers import documents, flax_trees, ocdbt
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.containers.stores import FileTree
from tb_ckpt_plugin.formats.conventions.pytrees import Leaves
from tb_ckpt_plugin.formats.orbax import items
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Parsed
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File, Folder

_RECORD = "_CHECKPOINT_METADATA"
#: Where nothing can be renamed, as on Google Cloud Storage, this file marks the commit.
_COMMITTED = "commit_success.txt"
_NUMBERED = re.compile(r"(?:(?:checkpoint|ckpt|step)_)?([0-9]{1,9})")
_IN_PROCESS_FOLDER = re.compile(rf"(.*?[/\\]{re.escape(items.PROCESS_FOLDER)}\w+)[/\\]")
#: The files in which an item of JSON is saved.
_JSON_NAMES = ("metadata", "metrics", "data.json")


class OrbaxFormat(Format):
    name = "Orbax"
    unfinished_ending = r"\.orbax-checkpoint-tmp(?:-\d+)?"

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        if self._is_save(folder) and folder.all_files:
            yield CheckpointFiles(self, folder.path, folder.all_files)

    def _is_save(self, folder: Folder) -> bool:
        if folder.name.startswith(items.PROCESS_FOLDER):
            return False
        has_mark = any(n in folder for n in (_RECORD, *items.MARKS) if n != items.AGGREGATE)
        return has_mark or self._is_staged(folder.name) or _has_aggregate(folder)

    def _is_staged(self, name: str) -> bool:
        return re.search(rf"{self.unfinished_ending}\Z", name) is not None

    def read(self, source: CheckpointFiles) -> Parsed:
        tree, name = FileTree.of(source.path, source.files), files.split(source.path)[1]
        unfinished = BeingWritten(
            f"{tree.path} is being written, or was cut off: its save has not been committed"
        )
        if self._is_staged(name):
            raise unfinished
        record = _document(tree, _RECORD) if _RECORD in tree.files else {}
        if record.get("commit_timestamp_nsecs", 0) is None and _COMMITTED not in tree.files:
            raise unfinished
        parsed = _read_items(tree, record)
        step = _step_saved_under(tree.path, record)
        return parsed if step is None else replace(parsed, step=step)

    def audit(self, source: CheckpointFiles) -> Audit:
        """Each process's own index has checksums too, though a restore does not read it."""
        by_process: dict[str, list[File]] = defaultdict(list)
        for file in source.files:
            if inside := _IN_PROCESS_FOLDER.match(file.path, len(source.path)):
                by_process[file.path[: inside.end(1)]].append(file)
        faults = (_index_fault(FileTree.of(path, held)) for path, held in by_process.items())
        if fault := next(filter(None, faults), None):
            return Audit(warnings=(f"an index that a restore does not need is damaged: {fault}",))
        return Audit()


class T5XFormat(OrbaxFormat):
    """Orbax began as T5X's checkpointer, and its first layout is the same."""

    name = "T5X"
    unfinished_ending = r"\.tmp-\d+"

    def _is_save(self, folder: Folder) -> bool:
        if re.fullmatch(rf"checkpoint_\d+({self.unfinished_ending})?", folder.name) is None:
            return False
        has_weights = any(name.startswith("target.") for name in folder.subfolders)
        return has_weights and _RECORD not in folder and items.METADATA not in folder


def _index_fault(tree: FileTree) -> CheckpointError | None:
    try:
        return ocdbt.read(tree).problem if ocdbt.MANIFEST in tree.files else None
    except (Damaged, Unsupported) as error:
        return error


def _step_saved_under(path: str, record: dict[str, Any]) -> int | None:
    """A manager names the folder after the step that it was given, and restores by that."""
    above, name = files.split(path)
    if name == "default":  # The manager's own name for an only item.
        name = files.split(above)[1]
    elif not (isinstance(record.get("item_handlers"), dict) or name.startswith("checkpoint_")):
        return None
    return int(numbered[1]) if (numbered := _NUMBERED.fullmatch(name)) else None


def _has_aggregate(folder: Folder) -> bool:
    if not (folder.subfolders and items.AGGREGATE in folder):
        return False
    trees = recognition.files_of_type(folder, flax_trees.FILE_TYPE)
    return any(file.name == items.AGGREGATE for file in trees)


def _document(tree: FileTree, name: str) -> dict[str, Any]:
    return documents.read_object(Member.whole(tree.require(name)))


def _read_items(tree: FileTree, record: dict[str, Any]) -> Parsed:
    found = Leaves(tree.path)
    handlers = documents.object_at(record, "item_handlers")
    is_one_item = _is_tree(tree)
    promised = {name: FileTree(files.join(tree.path, name), {}) for name in handlers}
    below = {} if is_one_item else promised | tree.subtrees()
    trees = {n for n, item in below.items() if _is_tree(item) or _holds_tree(handlers.get(n))}
    if not trees and (is_one_item or not handlers):
        items.Item(tree, found, ()).read()
    for name, item in below.items():
        try:
            if not item.files:
                raise Incomplete(f"{documents.valid_text(item.path)} is missing")
            if name in trees:
                # The keys are those of the tree that Orbax restores, if there is only one.
                items.Item(item, found, (name,) * (len(trees) > 1)).read()
            else:
                _read_other(item, name, handlers.get(name), found)
        except Damaged as error:
            if trees == {name}:
                raise
            found.note(error)
    found.add_value(("custom_metadata",), record.get("custom_metadata"))
    found.add_value(("metrics",), record.get("metrics"))
    return found.parsed()


def _is_tree(item: FileTree) -> bool:
    return any(mark in item.files for mark in items.MARKS)


def _holds_tree(handler: object) -> bool:
    return re.search(r"(Standard|PyTree)(Checkpoint)?Handler$", str(handler)) is not None


def _read_other(item: FileTree, name: str, handler: object, found: Leaves) -> None:
    """An item of JSON, or one that has trees of its own within it, as a random key does."""
    names = [leaf for leaf in _JSON_NAMES if leaf in item.files]
    inner = {part: below for part, below in item.subtrees().items() if _is_tree(below)}
    if names and (handler is None or "Json" in str(handler)):
        data = Member.whole(item.files[names[0]])
        found.add_value((name,), documents.parse(data.read(limits.HEADER_BYTES), data.label))
    elif handler and inner:
        for part, below in inner.items():
            items.Item(below, found, (name, part)).read()
    else:
        found.add_value((name,), f"an item that is not read, of {len(item.files):,} file(s)")
