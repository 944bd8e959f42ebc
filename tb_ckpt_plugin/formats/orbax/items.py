"""One item of an Orbax save: a tree, whose large leaves are the arrays of a zarr store."""

from __future__ import annotations

from typing import Any

from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Unsupported
from tb_ckpt_plugin.formats.containers import documents, flax_trees, ocdbt, zarr
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.containers.stores import FileTree, Store
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.formats.conventions.pytrees import Leaves, Path
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.variable import Variable

METADATA = "_METADATA"
#: Until 2024 the tree was this msgpack file, with its small leaves inside. T5X has it too.
AGGREGATE = "checkpoint"
MARKS = (METADATA, AGGREGATE, ocdbt.MANIFEST, "_sharding")
#: Each process writes a store of its own, into which the item's store then points.
PROCESS_FOLDER = "ocdbt.process_"
_STRINGS = "_strings.json"
#: Any other kind is an empty container, or was saved by a handler of its author's.
_STORED_KINDS = ("jax.Array", "np.ndarray", "scalar", "string")


class Item:
    def __init__(self, tree: FileTree, found: Leaves, prefix: Path) -> None:
        self._tree, self._found, self._prefix = tree, found, prefix

    def read(self) -> None:
        """Add the item's leaves to those found."""
        has_aggregate = AGGREGATE in self._tree.files
        known = self._read_aggregate() if has_aggregate else set()
        if METADATA in self._tree.files or not has_aggregate:
            self._read_described(known)

    def _document(self, name: str) -> dict[str, Any]:
        return documents.read_object(Member.whole(self._tree.require(name)))

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        is_optional = AGGREGATE in self._tree.files and METADATA not in self._tree.files
        return {} if is_optional else self._document(METADATA)

    @cached_property
    def _strings(self) -> dict[str, Any]:
        return self._document(_STRINGS)

    @cached_property
    def _arrays(self) -> zarr.Arrays:
        tree = self._tree
        is_ocdbt = self._metadata.get("use_ocdbt") or any(
            path == ocdbt.MANIFEST or path.startswith(PROCESS_FOLDER) for path in tree.files
        )
        try:
            store = ocdbt.read(tree) if is_ocdbt else Store.plain(tree)
        except Damaged as error:
            store = Store(tree, {}, error.with_traceback(None))
        self._found.note(store.problem)
        stores_all = self._metadata.get("store_array_data_equal_to_fill_value")
        return zarr.Arrays(store, omits_fill=not stores_all)

    def _read_described(self, known: set[Path]) -> None:
        where = self._tree.require(METADATA).path
        entries = self._metadata.get("tree_metadata")
        if not isinstance(entries, dict):
            raise Damaged(f"{where} describes no tree")
        for entry in entries.values():
            match entry:
                case {"key_metadata": list(keys), "value_metadata": {"value_type": kind} as value}:
                    path = tuple(_part(key, where) for key in keys)
                case _:
                    raise Damaged(f"{where} has a malformed entry")
            if path in known:
                continue
            if not value.get("skip_deserialize"):
                self._add_stored(path, ".".join(path), kind)
            elif kind in _STORED_KINDS:
                raise Damaged(f"{self._tree.require(AGGREGATE).path} lacks {'/'.join(path)}")

    def _read_aggregate(self) -> set[Path]:
        file, found = self._tree.require(AGGREGATE), self._found
        paths = set()
        for path, leaf in flax_trees.leaves(file):
            paths.add(path)
            whole = self._prefix + path
            if (name := flax_trees.stored_apart(leaf)) is not None:
                is_text = _STRINGS in self._tree.files and name in self._strings
                self._add_stored(path, name, "string" if is_text else None)
            elif flax_trees.is_plain(leaf):
                found.add_value(whole, flax_trees.plain_value(leaf))
            else:
                found.add(whole, flax_trees.variable(file, found.key(whole), leaf))
        return paths

    def _add_stored(self, path: Path, name: str, kind: object) -> None:
        found, path, arrays = self._found, self._prefix + path, self._arrays
        key = found.key(path)
        try:
            if kind == "string":
                found.add_value(path, self._text(name))
                return
            variable = Variable(key, key, arrays.read(name))
            if kind == "scalar" and not variable.shape:
                found.add_value(path, dtypes.plain(variable[...]).item())
                return
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            if kind not in (None, *_STORED_KINDS) and isinstance(error, Damaged):
                error = Unsupported(f"{self._tree.path}: {key} is a {kind!a:.60}, and not an array")
            variable = variables.unreadable(key, error)
        found.add(path, variable)

    def _text(self, name: str) -> object:
        if name not in self._strings:
            raise Damaged(f"{self._tree.require(_STRINGS).path} lacks {name}")
        return self._strings[name]


def _part(key: object, where: str) -> str:
    part = documents.object_at(key).get("key")
    if not isinstance(part, str | int):
        raise Damaged(f"{where} has a malformed key")
    return documents.valid_text(str(part))
