"""The cost of some measures, and the order in which to take them."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tb_ckpt_plugin.model.tensor import StoredTensor, Tensor
from tb_ckpt_plugin.scan.scanning import Group, Scanner

T = TypeVar("T")

#: Of more groups than this, a sample is looked up in the cache and stands for the rest.
_LOOKED_UP = 2000
#: A long scan asks what is on screen after this many elements or groups.
_BATCH_ELEMENTS, _BATCH_GROUPS = 1 << 29, 2000


def stored_bytes(tensor: Tensor) -> int:
    return tensor.byte_range.size if isinstance(tensor, StoredTensor) else tensor.bytes_to_read()


def bytes_of(group: Group) -> int:
    tensors = {id(tensor): tensor for measure in group for tensor in measure.tensors}
    return sum(map(stored_bytes, tensors.values()))


def sample(items: Sequence[T]) -> Sequence[T]:
    """As many as are worth looking up in the cache, and always the same ones."""
    return items if len(items) <= _LOOKED_UP else random.Random(0).sample(items, _LOOKED_UP)


def unread_bytes(groups: Sequence[Group], scanner: Scanner) -> int:
    """About how many bytes `scanner.run_groups` would read. This reads none."""
    some = sample(groups)
    known = scanner.cached([measure for group in some for measure in group])
    unread = sum(bytes_of([m for m in group if id(m) not in known]) for group in some)
    if some is groups:
        return unread
    looked_up, total = sum(map(bytes_of, some)), sum(map(bytes_of, groups))
    return total * unread // looked_up if looked_up else total


def run_on_screen_first(
    groups: Sequence[Group], names: Iterable[str], scanner: Scanner
) -> Iterator[tuple[int, list[Any]]]:
    """Each group's position and results. `names` has the variable that each group is about."""
    on_screen = scanner.budget.on_screen
    if not (on_screen and scanner.budget.is_long):
        yield from enumerate(scanner.run_groups(groups))
        return
    by_name = defaultdict(list)
    for position, name in enumerate(names):
        by_name[name].append(position)
    sizes = [len(group) * group[0].tensors[0].size for group in groups]
    waiting, total, done = dict.fromkeys(range(len(groups))), sum(sizes) or 1, 0
    while waiting:
        wanted = [p for name in on_screen() for p in by_name.get(name, ()) if p in waiting]
        batch: list[int] = []
        size = 0
        # The smallest come first, so that most of the screen is soon exact.
        for position in sorted(set(wanted), key=sizes.__getitem__) or waiting:
            if batch and (size + sizes[position] > _BATCH_ELEMENTS or len(batch) >= _BATCH_GROUPS):
                break
            batch.append(position)
            size += sizes[position]
        part = scanner.within(done / total, (done + size) / total)
        yield from zip(batch, part.run_groups([groups[p] for p in batch]), strict=True)
        done += size
        for position in batch:
            del waiting[position]
