"""Pairs whose names differ by what encloses them, such as `sequential/` or `backbone.`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tb_ckpt_plugin.analysis.compare.pairing.spellings import Parts, Spelling
from tb_ckpt_plugin.analysis.compare.pairing.state import PairingState
from tb_ckpt_plugin.model.variable import Variable

_LONGEST_PREFIX = 4


def pair_across_prefixes(state: PairingState, a: Spelling, b: Spelling) -> None:
    """Pair by the longest ending that is the same, once a prefix is dropped from either side."""
    endings_a = _endings(list(state.a.values()), a, b)
    endings_b = _endings(list(state.b.values()), b, a)
    by_prefixes: dict[tuple[Parts, Parts], list[tuple[Variable, Variable]]] = defaultdict(list)
    settled: set[Variable] = set()
    for ending in sorted(endings_a.keys() & endings_b.keys(), key=lambda key: (-len(key[1]), key)):
        from_a, from_b = (
            [v for v in e[ending] if v not in settled] for e in (endings_a, endings_b)
        )
        if len(from_a) == len(from_b) == 1:
            cut = -len(ending[1])
            prefixes = a[from_a[0]][:cut], b[from_b[0]][:cut]
            # Two heads share `weight`, and two stacks `0.weight`: that says nothing.
            if not all(prefixes) or sum(not part.isdigit() for part in ending[1]) > 1:
                by_prefixes[prefixes].append((from_a[0], from_b[0]))
        if from_a and from_b:
            settled.update(from_a + from_b)
    fewest = min(sum(variable.role == "weight" for variable in side) for side in (a, b))
    for prefixes, matches in by_prefixes.items():
        # They may share `dense.weight` too, so a swap of prefixes must explain most of a model.
        if not all(prefixes) or 2 * len(matches) > fewest:
            for one, other in matches:
                state.take(one, other, "", inferred=True)


def _endings(
    free: Sequence[Variable], own: Spelling, other: Spelling
) -> dict[tuple[str, Parts], list[Variable]]:
    """A prefix can be a wrapper only if the other side has no such scope, and it is no index."""
    scopes = {parts[:n] for parts in other.values() for n in range(1, _LONGEST_PREFIX + 1)}
    endings = defaultdict(list)
    for variable in free:
        parts = own.get(variable, ())
        for cut in range(min(len(parts), _LONGEST_PREFIX + 1)):
            if cut and (parts[cut - 1].isdigit() or "#" in parts[cut - 1]):
                break
            if parts[:cut] not in scopes:
                endings[str(variable.role), parts[cut:]].append(variable)
    return endings
