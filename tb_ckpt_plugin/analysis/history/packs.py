"""Measures a step's small variables together, so that each costs almost no Python of its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tb_ckpt_plugin.analysis.compare.pairing import Pair
from tb_ckpt_plugin.analysis.history import cells, idle_units
from tb_ckpt_plugin.analysis.history.idle_units import Units
from tb_ckpt_plugin.analysis.history.vanishing_rows import is_embedding
from tb_ckpt_plugin.analysis.tensor.summaries import real_values
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.boxes import Box, Shape
from tb_ckpt_plugin.model.dtypes import Array, DType
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan import kernels
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.measures import Measure
from tb_ckpt_plugin.scan.stacks import Pack

#: The packs of a step and of its baselines fit in the CPU's cache together.
_PACK_BYTES = 1 << 19

#: By the name of their B. A variable that is fused or stacked has a pair for each of its parts.
Pairs = Mapping[str, Sequence[Pair]]
#: Packs by the ids of their tensors. A step and the next one share a pack, and so its read.
Shared = dict[tuple[int, ...], Pack]
#: Variables of one kind go through a kernel as one stack.
_Kind = tuple[Shape, DType, Units | None]
#: A variable's kind and position, its tensor, and then those that it is measured from.
_Member = tuple[_Kind, int, list[Tensor]]


class PackStats(NamedTuple):
    cells: Array
    #: By position in the pack.
    first_non_finite: dict[int, Shape]


class MeasurePack(Measure[PackStats]):
    """Its tensors are the step's own pack, and then one for each of the `baselines`."""

    takes_blocks = True

    def __init__(
        self, packs: Sequence[Pack], baselines: Sequence[str], kinds: Sequence[tuple[_Kind, int]]
    ) -> None:
        self.tensors, self._baselines, self._kinds = tuple(packs), baselines, kinds

    def blocks(self, tensors: Sequence[Tensor], sizes: Sizes) -> Iterable[Box]:
        return [boxes.whole(tensors[0].shape)]

    def empty(self) -> PackStats:
        return PackStats(cells.absent(0), {})

    def merge(self, first: PackStats, second: PackStats) -> PackStats:
        raise AssertionError("a pack is measured in one block")

    def measure(self, box: Box, values: Sequence[Array]) -> PackStats:
        found = PackStats(cells.absent(sum(count for _, count in self._kinds)), {})
        offset = first = 0
        for (shape, dtype, units), count in self._kinds:
            whole, own_cells = boxes.whole(shape), found.cells[first : first + count]
            size = boxes.size_of(whole)
            own, *others = (np.ndarray((count, size), dtype, data, offset) for data in values)
            moments = kernels.moments(real_values(own))
            cells.set_moments(own_cells, moments, size)
            for row in np.flatnonzero(moments["nans"] + moments["infs"]).tolist():
                position = int(moments["first_non_finite"][row])
                found.first_non_finite[first + row] = boxes.index_in(whole, position)
            for key, other in zip(self._baselines, others, strict=True):
                cells.set_differences(own_cells[key], kernels.differences(other, own, 0, 0), size)
                if key == "previous" and units:
                    own_cells["idle"] = idle_units.count(other, own, units) / size
            offset, first = offset + own.nbytes, first + count
        return found


def plan(
    variables: Sequence[Variable], baselines: Mapping[str, Pairs], sizes: Sizes, shared: Shared
) -> Iterator[tuple[list[int], MeasurePack]]:
    """Measures for the variables that can be packed, each with the positions of its own."""
    by_baselines: dict[tuple[str, ...], list[_Member]] = defaultdict(list)
    largest = sizes.small_elements
    baselines = {key: pairs for key, pairs in baselines.items() if pairs}
    for position, variable in enumerate(variables):
        own = variable.tensor
        if not (0 < own.size <= largest and own.is_plain) or is_embedding(variable):
            continue
        keys: tuple[str, ...] = ()
        tensors = [own]
        for key, by_name in baselines.items():
            if pairs := by_name.get(variable.name):
                other = pairs[0].tensors()[0]
                is_alike = other.shape == own.shape and other.dtype == own.dtype
                if not (is_alike and other.is_plain) or pairs[0].view_b.operations:
                    break
                keys += (key,)
                tensors.append(other)
        else:
            kind = own.shape, own.dtype, idle_units.units_of(variable)
            by_baselines[keys].append((kind, position, tensors))
    for keys, members in by_baselines.items():
        for kinds in _portions(members):
            ordered = [member for alike in kinds.values() for member in alike]
            sides = zip(*[tensors for _, _, tensors in ordered], strict=True)
            counts = [(kind, len(alike)) for kind, alike in kinds.items()]
            measure = MeasurePack([_pack(side, shared) for side in sides], keys, counts)
            yield [position for _, position, _ in ordered], measure


def _portions(members: Sequence[_Member]) -> Iterator[dict[_Kind, list[_Member]]]:
    """The members of each pack, by kind. They are neighbours, which one read tends to fetch."""
    kinds: dict[_Kind, list[_Member]] = defaultdict(list)
    held = 0
    for member in members:
        kind, _, tensors = member
        kinds[kind].append(member)
        held += tensors[0].size * kind[1].itemsize
        if held >= _PACK_BYTES:
            yield kinds
            kinds, held = defaultdict(list), 0
    if kinds:
        yield kinds


def _pack(tensors: Sequence[Tensor], shared: Shared) -> Pack:
    key = tuple(map(id, tensors))
    if key not in shared:
        shared[key] = Pack(tensors)
    return shared[key]
