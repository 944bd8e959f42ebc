"""What each rank's optimizer file holds, and the whole tensors that all of them make up."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.formats.deepspeed.format import not_understood
from tb_ckpt_plugin.formats.deepspeed.partitions import Partitions, share
from tb_ckpt_plugin.formats.pytorch.records import as_dict
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.formats.pytorch.tree import Tree
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.model.variable import Variable

#: The slot of a weight's float32 master, as Megatron calls it.
MASTER = "fp32_param"
_ROOT = "optimizer_state_dict"
_MASTER_KEY = re.compile(
    rf"{_ROOT}/(?:single_partition_of_fp32_groups|fp32_flat_groups)/(\d{{1,9}})"
)
_SLOT_KEY = re.compile(rf"{_ROOT}/(?:base_optimizer_state|{_ROOT})/(?:state/)?(\d{{1,9}})/(\w+)")
_SETTING_KEY = re.compile(rf"{_ROOT}/\w+/(param_groups/\d+/(?!params$)\w+)")

#: For each of the optimizer's groups, the names and shapes of its weights in order.
Groups = Sequence[Mapping[str, Shape]]


class Rank(NamedTuple):
    path: str
    state: dict[Any, Any]
    #: By the number of the group, or in stage 3 of the sub-group, and by slot.
    flats: dict[tuple[int, str], Tensor]
    #: The arrays that are not laid out like the masters, such as the scales of an 8-bit optimizer.
    others: list[Variable]
    settings: dict[str, object]


def read_rank(saved: Saved) -> Rank:
    state = as_dict(as_dict(saved.root).get(_ROOT))
    if not state:
        raise Damaged(f"{saved.file.path} lacks the optimizer's state")
    kept = {name: value for name, value in state.items() if name != "param_slice_mappings"}
    tree = Tree(saved._replace(root={_ROOT: kept}))
    found = [leaf.variable for leaf in tree.leaves if leaf.variable.shape or leaf.variable.problem]
    flats = {(int(m[1]), MASTER): v.tensor for v in found if (m := _MASTER_KEY.fullmatch(v.key))}
    others = []
    for variable in found:
        slot = _SLOT_KEY.fullmatch(variable.key)
        master = flats.get((int(slot[1]), MASTER)) if slot else None
        if slot and master and len(variable.shape) == 1 and variable.size >= master.size:
            flats[int(slot[1]), slot[2]] = variable.tensor
        elif not _MASTER_KEY.fullmatch(variable.key):
            others.append(variable)
    matches = ((_SETTING_KEY.fullmatch(key), value) for key, value in tree.values.items())
    settings = {f"optimizer/{match[1]}": value for match, value in matches if match}
    return Rank(saved.file.path, state, flats, others, settings)


def rank_count(path: str, stated: object) -> int:
    counts: list[Any] = stated if isinstance(stated, list) else [stated]
    if not counts or not all(type(count) is int and count > 0 for count in counts):
        raise Damaged(f"{path} does not say how many ranks wrote it")
    if len(set(counts)) > 1:
        raise not_understood(path, "groups that are spread over different ranks")
    limits.require(counts[0], limits.PROCESSES, f"{path}: the number of ranks")
    return int(counts[0])


def gathered(
    tensors: Sequence[Tensor | CheckpointError],
    lengths: Sequence[range],
    version: object,
    path: str,
) -> Partitions:
    """One flat tensor from each rank, or why there is none. Each must have one of its `lengths`."""
    sound = (t for t in tensors if isinstance(t, Tensor) and not t.problem)
    dtype = next((tensor.dtype for tensor in sound), np.dtype(np.float32))
    checked: list[Tensor] = []
    for rank, (tensor, allowed) in enumerate(zip(tensors, lengths, strict=True)):
        if isinstance(tensor, CheckpointError):
            problem = tensor
        elif tensor.dtype != dtype or len(tensor.shape) != 1 or tensor.size not in allowed:
            unfit = Damaged(f"{path}: what rank {rank} holds does not fit the model's shapes")
            problem = tensor.problem or unfit
        else:
            checked.append(tensor)
            continue
        checked.append(Unreadable((allowed[-1],), dtype, problem))
    return Partitions(checked, dtype, version)


class Ranks:
    """Every rank in order, or why its file could not be read. `version` identifies the files."""

    def __init__(self, ranks: Sequence[Rank | CheckpointError], path: str, version: str) -> None:
        self._ranks, self._path, self._version = ranks, path, version
        readable = [rank for rank in ranks if isinstance(rank, Rank)]
        self._first = readable[0] if readable else None
        self._slots: dict[int, dict[str, None]] = {}
        for number, slot in (key for rank in readable for key in rank.flats):
            self._slots.setdefault(number, {MASTER: None})[slot] = None
        self._work = 0

    def _partitions(self, number: int, lengths: Sequence[range]) -> dict[str, Partitions]:
        def flat(rank: Rank | CheckpointError, slot: str) -> Tensor | CheckpointError:
            if isinstance(rank, CheckpointError):
                return rank
            return rank.flats.get((number, slot)) or Damaged(f"{rank.path} lacks a part of {slot}")

        slots = self._slots.get(number, [MASTER])
        self._work += len(slots) * len(self._ranks)
        limits.require(self._work, limits.PICKLE_STEPS, f"{self._path}: the number of partitions")
        return {
            slot: gathered(
                [flat(rank, slot) for rank in self._ranks],
                lengths,
                (self._version, number, slot),
                self._path,
            )
            for slot in slots
        }

    def by_group(self, groups: Groups) -> Iterator[tuple[str, str, Tensor]]:
        """Stages 1 and 2: each weight's name, with a slot and its tensor."""
        count = len(self._ranks)
        for number, group in enumerate(groups if self._first else ()):
            sizes = [math.prod(shape) for shape in group.values()]
            gaps = self._paddings(number, len(sizes))
            *starts, total = itertools.accumulate(map(int.__add__, sizes, gaps), initial=0)
            # DeepSpeed pads a group so that every rank has the same even number of values. The
            # masters are saved without that padding, and the other slots with it.
            length, end = 2 * share(total, 2 * count), total - sum(gaps[-1:])
            lengths = [range(min(length, end - n * length), length + 1) for n in range(count)]
            partitions = self._partitions(number, lengths)
            for (name, shape), start in zip(group.items(), starts, strict=True):
                for slot, flats in partitions.items():
                    yield name, slot, flats.consecutive(shape, start, length, self._path)

    def _paddings(self, number: int, count: int) -> list[int]:
        stored = self._first.state.get("param_alignment_paddings") if self._first else None
        if stored is None:
            return [0] * count
        match stored[number : number + 1] if isinstance(stored, list) else None:
            case [list(gaps)] if len(gaps) == count:
                if all(type(gap) is int and 0 <= gap < 1 << 32 for gap in gaps):
                    return gaps
        raise Damaged(f"{self._path}: its paddings do not fit its weights")

    def by_weight(self, groups: Groups) -> Iterator[tuple[str, str, Tensor]]:
        """The same for stage 3, which cuts its groups into sub-groups between weights."""
        shapes = [item for group in groups for item in group.items()]
        shares = [share(math.prod(shape), len(self._ranks)) for _, shape in shapes]
        *starts, total = itertools.accumulate(shares, initial=0)
        sizes = [total]
        if self._first:
            sizes = [flat.size for (_, slot), flat in self._first.flats.items() if slot == MASTER]
            if total and (not all(sizes) or self._first.state.get("ds_zero_partition_groups")):
                raise not_understood(self._path, "state on NVMe, or with expert parallelism")
        edges = list(itertools.accumulate(sizes, initial=0))
        if not sizes or edges[-1] != total or not {*edges} <= {*starts, total}:
            raise Damaged(f"{self._path}: its partitions do not fit the model's shapes")
        partitions = [
            self._partitions(number, [range(size, size + 1)] * len(self._ranks))
            for number, size in enumerate(sizes)
        ]
        for (name, shape), start in zip(shapes, starts, strict=True):
            number = min(bisect.bisect(edges, start), len(sizes)) - 1
            for slot, flats in partitions[number].items():
                yield name, slot, flats.spread(shape, start - edges[number], self._path)
