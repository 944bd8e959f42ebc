"""Weights that were renamed, found by their values. A shape alone never makes a pair."""

from collections.abc import Hashable

from tb_ckpt_plugin.analysis.compare.pairing import orientation
from tb_ckpt_plugin.analysis.compare.pairing.pool import PairingState, aligned, grouped
from tb_ckpt_plugin.analysis.compare.pairing.spellings import usual_leaf
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Difference
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize, Summary
from tb_ckpt_plugin.model.names import parse
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.scan.scanning import Scanner


def infer(pool: PairingState, scanner: Scanner) -> None:
    def lengths(variable: Variable) -> Hashable | None:
        is_candidate = variable.role == "weight" and variable.size > 1 and not variable.tied_to
        return tuple(sorted(variable.shape)) if is_candidate else None

    by_lengths_a, by_lengths_b = (
        grouped(pool.a.values(), lengths),
        grouped(pool.b.values(), lengths),
    )
    candidates = [
        variable
        for key, members in by_lengths_a.items()
        if key in by_lengths_b
        for variable in members + by_lengths_b[key]
    ]
    prints: dict[Variable, Hashable] = {}
    summaries = scanner.run([Summarize(variable.tensor) for variable in candidates])
    for variable, found in zip(candidates, summaries, strict=True):
        # A constant, such as a bias of zeros, would match any other.
        if isinstance(found, Summary) and found.min != found.max:
            prints[variable] = (
                lengths(variable),
                found.min,
                found.max,
                found.zeros,
                f"{found.l2:.6g}",
            )

    from_b = grouped(pool.b.values(), prints.get)
    layers = set()
    for key, members in grouped(pool.a.values(), prints.get).items():
        if len(members) == len(from_b.get(key, ())) == 1:
            a, b = members[0], from_b[key][0]
            axes = orientation.likeliest_axes(a, b)
            if not orientation.fits(a, b, axes):
                continue
            [difference] = scanner.run([Differ(*aligned(a, b, axes))])
            if isinstance(difference, Difference) and not difference.changed:
                pool.take(a, b, "renamed, with identical contents", inferred=True)
                layers.add((parse(a.name).scope, parse(b.name).scope))
    _pair_siblings(pool, layers)


def _pair_siblings(pool: PairingState, layers: set[tuple[str, str]]) -> None:
    """A renamed layer takes along its other variables, whose values may not tell."""
    forward, backward = dict(layers), {b: a for a, b in layers}
    sure = {(a, b) for a, b in layers if a and b}
    for a, b in layers:
        if (forward[a], backward[b]) != (b, a):
            sure -= {(a, b), (a, forward[a]), (backward[b], b)}
    partner = dict(sure)

    def key_a(variable: Variable) -> Hashable | None:
        name = parse(variable.name)
        return (partner[name.scope], usual_leaf(name.leaf)) if name.scope in partner else None

    def key_b(variable: Variable) -> Hashable:
        name = parse(variable.name)
        return name.scope, usual_leaf(name.leaf)

    pool.take_unique(key_a, key_b, "in a renamed layer, told by its other variables' contents")
