"""Weights that were renamed, found by their values. A shape alone never makes a pair."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from tb_ckpt_plugin.analysis.compare.pairing import layouts, samples
from tb_ckpt_plugin.analysis.compare.pairing.spellings import ROLES, Parts, Spelling, usual
from tb_ckpt_plugin.analysis.compare.pairing.state import Pair, PairingState, grouped
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.model.names import natural, parse
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.scanning import Scanner

_NUMBER = re.compile(r"_?[0-9]+")
#: A name around its first index in a list. Keras's `dense_3` tells only when the layer was made.
_INDEXED = re.compile(r"(|.*?(?:[/.]|layers_|blocks_))([0-9]{1,9})([/.].+)")


def infer(state: PairingState, scanner: Scanner) -> None:
    matches = list(_matches(state, scanner))
    if not matches:
        return
    a, b = (usual({v: parse(v.name).parts for v in side.all}) for side in state.sides)
    free_a, free_b = {a[v]: v for v in state.a.values()}, {b[v]: v for v in state.b.values()}
    taken, by_index = [], _misplaced(matches)
    for one, other in matches:
        # Where both layers have a key and a value, the names decide and a swap shows as a change.
        own, its = a[one], b[other]
        namesake = free_b.get(its[:-2] + own[-2:])
        is_crossed = (
            _unnumbered(own[-2:]) != _unnumbered(its[-2:]) and own[:-2] + its[-2:] in free_a
        )
        if one in by_index:
            pair = state.take(one, by_index[one], "in a renamed layer, by its index", inferred=True)
        elif namesake and is_crossed:
            pair = state.take(one, namesake, "in a renamed layer, by its name", inferred=True)
        else:
            pair = state.take(one, other, "renamed, with identical contents", inferred=True)
        taken += [pair] if pair else []
    _doubt_reordered(taken)
    named = [(a[pair.a], b[pair.b]) for pair in taken if pair.a and pair.b]
    blocks = [(x, y) for x, y in named if x[-2:-1] == y[-2:-1] and ROLES.intersection(x[-2:-1])]
    _pair_siblings(state, a, b, blocks, depth=2)
    _pair_siblings(state, a, b, named, depth=1)


def measures_for(pairs: Sequence[Pair]) -> list[list[Summarize]]:
    """What `infer` would read first, of the variables that these pairs leave without a partner."""
    free_a = [pair.a for pair in pairs if pair.a and not pair.b]
    free_b = [pair.b for pair in pairs if pair.b and not pair.a]
    return [[Summarize(variable.tensor)] for variable in _candidates(free_a, free_b)]


def _candidates(free_a: Iterable[Variable], free_b: Iterable[Variable]) -> list[Variable]:
    def size(variable: Variable) -> Hashable | None:
        is_candidate = variable.role == "weight" and variable.size > 1 and not variable.tied_to
        return variable.size if is_candidate else None

    by_size_a, by_size_b = grouped(free_a, size), grouped(free_b, size)
    return [
        variable
        for key, members in by_size_a.items()
        if key in by_size_b
        for variable in members + by_size_b[key]
    ]


def _matches(state: PairingState, scanner: Scanner) -> Iterator[tuple[Variable, Variable]]:
    """Free weights with the same values, in any order of axes. The layout is decided later."""
    candidates = _candidates(state.a.values(), state.b.values())
    prints: dict[Variable, Hashable] = {}
    summaries = scanner.run([Summarize(variable.tensor) for variable in candidates])
    for variable, found in zip(candidates, summaries, strict=True):
        # A constant, such as a bias of zeros, would match any other.
        if isinstance(found, Summary) and found.min != found.max:
            prints[variable] = variable.size, found.min, found.max, found.zeros, f"{found.l2:.6g}"

    from_b = grouped(state.b.values(), prints.get)
    for key, members in grouped(state.a.values(), prints.get).items():
        if len(members) == len(from_b.get(key, ())) == 1:
            a, b = members[0], from_b[key][0]
            trial = Pair(a, b)
            layouts.join_heads(trial)
            for order in samples.likely_orders(*trial.tensors())[:1]:
                layouts.transpose(trial, order)
            if trial.fits:
                [difference] = scanner.run([Differ(*trial.tensors())])
                if isinstance(difference, Difference) and not difference.changed:
                    yield a, b


def _misplaced(matches: Iterable[tuple[Variable, Variable]]) -> dict[Variable, Variable]:
    """Where two lists of layers have the same indices but their contents in another order, the
    variable of B at each one's own index. Such a model computes something else."""
    lists: dict[Hashable, list[tuple[int, Variable, int, Variable]]] = defaultdict(list)
    for one, other in matches:
        in_a, in_b = (_INDEXED.fullmatch(variable.name) for variable in (one, other))
        if in_a and in_b:
            key = in_a.group(1, 3), in_b.group(1, 3)
            lists[key].append((int(in_a[2]), one, int(in_b[2]), other))
    found: dict[Variable, Variable] = {}
    for members in lists.values():
        of_b = {index: other for _, _, index, other in members}
        if of_b.keys() == {index for index, *_ in members}:
            found |= {one: of_b[own] for own, one, its, _ in members if own != its}
    return found


def _unnumbered(parts: Parts) -> Parts:
    return tuple(_NUMBER.sub("", part) for part in parts)


def _doubt_reordered(pairs: Iterable[Pair]) -> None:
    """Numbered layers may have been made in another order, or may have been mixed up."""
    families = defaultdict(list)
    for pair in pairs:
        key = [_unnumbered(parse(name).parts) for name in (pair.name_a, pair.name_b)]
        families[tuple(key)].append(pair)
    for members in families.values():
        in_a = sorted(members, key=lambda pair: natural(pair.name_a))
        in_b = sorted(members, key=lambda pair: natural(pair.name_b))
        for pair, expected in zip(in_a, in_b, strict=True):
            if pair is not expected:
                pair.doubt = f"perhaps swapped: by its number it would be {expected.name_b}"


def _pair_siblings(
    state: PairingState, a: Spelling, b: Spelling, named: Iterable[tuple[Parts, Parts]], depth: int
) -> None:
    """A renamed layer takes along its other variables, whose values may not tell. `depth` says how
    many parts of a name lie within the layer."""
    layers = {(one[:-depth], other[:-depth]) for one, other in named}
    in_a, in_b = Counter(one for one, _ in layers), Counter(other for _, other in layers)
    partner = {x: y for x, y in layers if x and y and in_a[x] == in_b[y] == 1}

    def key_a(variable: Variable) -> Hashable | None:
        layer = partner.get(a[variable][:-depth])
        return layer + a[variable][-depth:] if layer else None

    state.take_unique(key_a, b.get, "in a renamed layer, told by its other variables' contents")
