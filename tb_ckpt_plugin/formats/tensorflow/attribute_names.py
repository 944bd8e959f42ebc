"""Names weights after the attributes that hold them, where their own names are ambiguous."""

import itertools
import re
from collections import Counter, defaultdict

#: The attributes that lead to a variable.
Path = tuple[str, ...]

UNNAMED = re.compile(r"(.*/)?[Vv]ariable(_\d+)?|")
#: Where Keras 3 keeps the layers of a Functional or Sequential model, by position.
_OPERATIONS = "_operations"
_KERAS_3_WEIGHTS = {("_kernel",), ("_embeddings",)}


def choose(given: dict[int, str], paths: dict[int, Path]) -> dict[int, str]:
    """The name of each node in `paths`. Other variables are ignored, so that a weight has the
    same name whether or not an optimizer was saved with it."""
    names = {node: given[node] for node in paths}
    names |= _names_from_attributes(names, paths)
    _prefix_similar_models(names, {node: path[0] for node, path in paths.items() if path})
    repeats = Counter(names.values())
    for node, path in paths.items():
        # A model and its clone have the same layers.
        if repeats[names[node]] > 1 and (model := path_name(_model_in(path))):
            names[node] = f"{model}/{names[node]}"
    repeats = Counter(names.values())
    return {
        node: name
        if repeats[name] == 1 and not UNNAMED.fullmatch(given[node])
        else path_name(paths[node]) or name
        for node, name in names.items()
    }


def path_name(path: Path) -> str:
    return "/".join(part.lstrip("_") for part in path if part not in ("_functional", _OPERATIONS))


def _model_in(path: Path) -> Path:
    """The path of the outermost Functional model on the way, if there is one."""
    return path[: path.index(_OPERATIONS)] if _OPERATIONS in path else ()


def _names_from_attributes(given: dict[int, str], paths: dict[int, Path]) -> dict[int, str]:
    """Keras 3 names all weights below a layer without a `build` as if they were its own: every
    kernel in a subclassed model is `net/kernel`. These go by their attributes instead."""
    by_scope: dict[tuple[str, Path], list[int]] = defaultdict(list)
    for node, name in given.items():
        by_scope[name.rpartition("/")[0], _model_in(paths[node])].append(node)
    layers = {path[:-1] for path in paths.values()}
    layers_below = Counter(layer[:depth] for layer in layers for depth in range(len(layer)))
    named = {}
    for (scope, _), members in by_scope.items():
        if not (scope and any(paths[node][-1:] in _KERAS_3_WEIGHTS for node in members)):
            continue
        first, last = (pick(paths[node][:-1] for node in members) for pick in (min, max))
        if first == last:
            # It may be this layer's own name, unless it is too short and no sibling has one.
            attributes = [*itertools.takewhile(lambda part: not part.isdigit(), first[::-1])]
            is_short = scope.count("/") + 1 < len(attributes)
            if not is_short or layers_below[first[:-1]] > 1 or scope.endswith(first[-1]):
                continue
        # A layer's position in a Functional model shifts when another is added; its name does not.
        ends = (n + 2 for n, part in enumerate(first[:-2]) if part == _OPERATIONS)
        cut = max((end for end in ends if first[:end] == last[:end]), default=0)
        for node in members:
            named[node] = (f"{scope}/" if cut else "") + path_name(paths[node][cut:])
    return named


def _prefix_similar_models(given: dict[int, str], holders: dict[int, str]) -> None:
    """`sequential` and `sequential_1` say only which model was built first. Where such models are
    saved together, each name gains the attribute that holds its model."""
    scopes = {node: given[node].partition("/")[0] for node in holders if "/" in given[node]}
    stems = {scope: re.sub(r"_\d+$", "", scope) for scope in set(scopes.values())}
    by_stem: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for node, scope in scopes.items():
        by_stem[stems[scope]].add((holders[node], scope))
    ambiguous = {
        stem
        for stem, seen in by_stem.items()
        if all(len(set(column)) > 1 for column in zip(*seen, strict=True))
    }
    for node, scope in scopes.items():
        if (
            stems[scope] in ambiguous
            and holders[node] != scope
            and not re.match(r"layer(_with_weights)?-\d|_", holders[node])
        ):
            given[node] = f"{holders[node]}/{given[node]}"
