"""The contents of one save. Each part is read on first use."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Incomplete, Unsupported
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.formats.distributed import metadata, naming
from tb_ckpt_plugin.formats.distributed.archive import Archive
from tb_ckpt_plugin.formats.distributed.format import (
    BACKENDS,
    COMMON,
    LIGHTNING_COMMON,
    METADATA,
    RANK_METADATA,
)
from tb_ckpt_plugin.formats.distributed.layout import Layout
from tb_ckpt_plugin.formats.pytorch import contents
from tb_ckpt_plugin.formats.pytorch.tree import Tree
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files, read_ahead
from tb_ckpt_plugin.storage.files import File

_RANK = re.compile(r"__(\d{1,9})[._]")
#: An optimizer's lists of names, and the object that Megatron saves for each layer's module.
_NOISE = re.compile(r"param_groups\.\d+\.(params|param_names)$|\._extra_state(/|$)")


class DistributedContents:
    def __init__(self, source: CheckpointFiles) -> None:
        self._source = source
        self._folders: dict[str, dict[str, File]] = defaultdict(dict)
        for file in source.files:
            self._folders[files.split(file.path)[0]][file.name] = file
        self._main = next(iter(self._folders.values()))
        #: Damage that belongs to no tensor.
        self._damage: list[CheckpointError] = []
        if COMMON in self._main:
            self._check_megatron()

    def _check_megatron(self) -> None:
        if BACKENDS not in self._main:
            self._damage.append(_unfinished(self._source.path, BACKENDS))
            return
        try:
            backend = documents.read_object(Member.whole(self._main[BACKENDS]))["sharded_backend"]
        except KeyError:
            return
        except Damaged as error:
            self._damage.append(error.with_traceback(None))
            return
        if backend != "torch_dist" and METADATA not in self._main:
            raise Unsupported(
                f"{self._source.path} is from Megatron's {details.describe(backend)} backend;"
                " only torch_dist can be read"
            )

    @cached_property
    def _common(self) -> Parsed:
        file = self._main.get(COMMON) or self._main.get(LIGHTNING_COMMON)
        try:
            return contents.read(file).parsed if file else Parsed(())
        except (Damaged, Unsupported) as error:
            return Parsed((), problem=error.with_traceback(None))

    @cached_property
    def _layouts(self) -> list[Layout]:
        layouts: list[Layout] = []
        for folder, present in self._folders.items():
            try:
                listed, absent = _read_metadata(folder, present)
            except Damaged as error:
                if not layouts:
                    raise
                listed, absent = metadata.Metadata(), error.with_traceback(None)
            self._damage += filter(None, [absent])
            layouts.append(Layout(folder, present, listed, absent, self._source.version))
        return layouts

    @cached_property
    def _holders(self) -> dict[str, Layout]:
        return {key: layout for layout in self._layouts for key in layout.metadata.entries}

    @cached_property
    def _paths(self) -> dict[str, naming.Path]:
        recorded = {k: p for layout in self._layouts for k, p in layout.metadata.paths.items()}
        return naming.paths_of(list(self._holders), recorded)

    @cached_property
    def _objects(self) -> list[str]:
        return [k for k, layout in self._holders.items() if layout.metadata.entries[k] is None]

    @cached_property
    def variables(self) -> Sequence[Variable]:
        stored = ((k, layout, layout.metadata.entries[k]) for k, layout in self._holders.items())
        found = [layout.variable(key, entry) for key, layout, entry in stored if entry]
        found = naming.named(found, self._paths)
        if COMMON in self._main:
            found = list(map(naming.with_stacked_axes, found))
        inner = [v for key in self._objects if not self._is_flat for v in self._tensors_in(key)]
        return [*found, *inner, *(v for v in self._common.variables if v.key not in self._holders)]

    @cached_property
    def _is_flat(self) -> bool:
        """If the state dict was not flattened, a whole model may be one object."""
        return COMMON in self._main or any(layout.metadata.paths for layout in self._layouts)

    def _tensors_in(self, key: str) -> Sequence[Variable]:
        try:
            archive = self._archive(key)
            found = contents.describe(archive.load(with_tensors=True), key).parsed.variables
            if found and archive.is_compressed:
                raise Unsupported(f"{archive.label} is a compressed object with tensors in it")
        except (Damaged, Unsupported) as error:
            return [variables.unreadable(key, error)]
        return found

    def _archives(self, keys: Sequence[str]) -> Iterator[Archive]:
        for key in keys:
            with suppress(Damaged, Unsupported):  # `problem` reports these.
                yield self._archive(key)

    def _archive(self, key: str) -> Archive:
        layout = self._holders[key]
        return layout.archive(layout.metadata.locations.get(key, {}).get(None), key)

    def _values(self, key: str) -> dict[str, object]:
        """The plain values in one object, under the names that `torch.save` would give them."""
        name = "/".join(self._paths[key])
        try:
            saved = self._archive(key).load(with_tensors=False)
            tree = Tree(saved._replace(root={name: saved.root}))
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            return {name: f"unreadable: {error}"}
        unlisted = tree.leaves if self._is_flat else ()
        return tree.values | {leaf.place.key: "a tensor within an object" for leaf in unlisted}

    def _counter(self, wanted: Sequence[str]) -> int | None:
        names, values, tensors = set(wanted), dict[str, object](), []
        for key, path in self._paths.items():
            if (name := "/".join(path)) in names:
                if entry := self._holders[key].metadata.entries[key]:
                    tensors.append(
                        Variable(key, name, self._holders[key].variable(key, entry).tensor)
                    )
                else:
                    values[name] = self._values(key).get(name)
        return details.counter(wanted, values, tensors)

    @cached_property
    def step(self) -> int | None:
        if self._common.step is not None:
            return self._common.step
        if (step := self._counter(contents.STEP_KEYS)) is not None:
            return step
        counters = (v for v in self.variables if v.role == "optimizer" and v.key.endswith(".step"))
        return next(map(details.scalar_count, counters), None)

    @property
    def epoch(self) -> int | None:
        if self._common.step is not None:
            return self._common.epoch
        return self._counter(contents.EPOCH_KEYS)

    @cached_property
    def details(self) -> dict[str, str]:
        ranks = {int(match[1]) for name in self._main if (match := _RANK.match(name))}
        values: dict[str, object] = {"ranks": max(ranks) + 1} if ranks else {}
        # torchtitan saves each setting of the optimizer once for every weight, so these come last.
        keys = [key for key in self._objects if not _NOISE.search(key)]
        keys.sort(key=lambda key: "param_groups" in key)
        values |= self._common.details
        first = self._archives(keys[: limits.DETAILS])
        with read_ahead.holding(archive.byte_range for archive in first if archive.is_small):
            for key in keys:
                values |= self._values(key) if len(values) < limits.DETAILS else {key: None}
        return details.shown(values)

    @cached_property
    def problem(self) -> CheckpointError | None:
        if found := variables.first_damage(self.variables):
            return found
        try:
            for layout in self._layouts:
                layout.require_whole()
        except Damaged as error:
            return error.with_traceback(None)
        return self._common.problem or next(iter(self._damage), None)

    def object_archives(self) -> Iterator[Archive]:
        return self._archives(self._objects)

    def shapes(self) -> dict[str, Shape]:
        return {variable.key: variable.shape for variable in self.variables}


def _unfinished(folder: str, name: str) -> Incomplete:
    return Incomplete(f"{files.join(folder, name)} is missing, which a save writes as it finishes")


def _read_metadata(
    folder: str, present: dict[str, File]
) -> tuple[metadata.Metadata, CheckpointError | None]:
    """The one metadata file, or each rank's merged. Also the error for any that is lost."""
    if METADATA in present:
        return metadata.read(present[METADATA]), None
    by_rank = {int(m[1]): file for n, file in present.items() if (m := RANK_METADATA.fullmatch(n))}
    if not by_rank:
        raise _unfinished(folder, METADATA)
    last = max(int(match[1]) for match in map(_RANK.match, present) if match)
    lacking = next((rank for rank in range(last + 1) if rank not in by_rank), None)
    absent: CheckpointError | None = None
    if lacking is not None:
        absent = _unfinished(folder, f"__{lacking}{METADATA}")
    merged = metadata.Metadata()
    for _, file in sorted(by_rank.items()):
        try:
            merged.add_rank(metadata.read(file), file.path)
        except Damaged as error:
            absent = absent or error.with_traceback(None)
    if not absent and not merged.is_covered():
        absent = _unfinished(folder, f"__{last + 1}{METADATA}")
    return merged, absent
