"""Names, roles, slots and the step of a JAX training state, from the paths of its leaves."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.model import dtypes, names
from tb_ckpt_plugin.model.source import Parsed
from tb_ckpt_plugin.model.variable import Role, Variable, default_role

Path = tuple[str, ...]

#: What lies within these is the model's own, where a layer may be called `score` or `opt`.
_MODEL_ROOTS = {"params", "batch_stats"}
_OPTIMIZER_ROOTS = {"opt_state", "optimizer"}
_LAYER_PARTS = {"kernel", "bias", "scale", "embedding"}
_RANDOM = re.compile(r"(\w+_)?(p?rngs?|key)(_\w+)?")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa|avg|target_params)(?![a-z])", re.IGNORECASE)
#: Adafactor's slots do not have their weight's shape.
_FACTORED = {"v_row", "v_col", "v", "m"}
#: A wrapper such as `state/` or `optimizer/state/` may stand before the step.
_STEP_DEPTH = 3
_STATE = re.compile(r"(\w*_)?(state|model|optimizer|default|items)|[01]")
#: A model, its averages, and the models that are trained beside it.
_MOST_COPIES = 16


@dataclass
class Leaves:
    """The leaves of a checkpoint's tree, as they are found."""

    where: str
    arrays: list[tuple[Path, Variable]] = field(default_factory=list)
    values: dict[Path, object] = field(default_factory=dict)
    problem: CheckpointError | None = None
    _name_bytes: int = 0

    def key(self, path: Path) -> str:
        key = "/".join(path)
        self._name_bytes += len(key) + 8 * len(path)
        limits.require(self._name_bytes, limits.NAME_BYTES, f"{self.where}: the size of its keys")
        return key

    def add(self, path: Path, variable: Variable) -> None:
        limits.require(
            len(self.arrays) + 1, limits.VARIABLES, f"{self.where}: the number of variables"
        )
        self.arrays.append((path, variable))
        self.note(variable.problem)

    def add_value(self, path: Path, value: object) -> None:
        """A plain value, or a JSON document of them."""
        limits.require(len(path), limits.NESTING, f"{self.where}: the depth of its nesting")
        if isinstance(value, dict):
            for name, inner in value.items():
                self.add_value((*path, name), inner)
        elif value is not None:
            self.key(path)
            self.values[path] = value

    def note(self, problem: CheckpointError | None) -> None:
        if self.problem is None and isinstance(problem, Damaged):
            self.problem = problem.with_traceback(None)

    def parsed(self) -> Parsed:
        paths = _without_boxes([path for path, _ in self.arrays])
        # A part may hold `/`, so two paths can read the same.
        keys = names.numbered([variable.key for _, variable in self.arrays])
        unique = names.numbered(["/".join(path) for path in paths])
        found = [
            replace(
                variable, key=key, name=name, role=_role(path, variable), trainable=_trainable(path)
            )
            for path, key, name, (_, variable) in zip(paths, keys, unique, self.arrays, strict=True)
        ]
        found = _with_slots(paths, found)
        scalars = {path: v for path, v in zip(paths, found, strict=True) if not v.shape}
        counters = self.values | scalars
        step = _counter(details.STEP_NAMES, counters)
        return Parsed(
            sorted(found, key=lambda variable: variable.role != "weight"),
            _optimizer_count(scalars) if step is None else step,
            _counter(details.EPOCH_NAMES, counters),
            details.shown({"/".join(path): value for path, value in self.values.items()}),
            self.problem,
        )


def _without_boxes(paths: Sequence[Path]) -> list[Path]:
    """nnx, and linen with partitioning, keep each array as the `value` of a box."""
    children = Counter(path[:-1] for path in paths)
    is_box = (len(p) > 1 and p[-1] == "value" and children[p[:-1]] == 1 for p in paths)
    return [path[:-1] if boxed else path for path, boxed in zip(paths, is_box, strict=True)]


def _role(path: Path, variable: Variable) -> Role:
    if variable.dtype == "uint32" and any(map(_RANDOM.fullmatch, path)):
        return "other"
    path = tuple(part.lstrip("_") for part in path)  # T5X's train state has `_optimizer`.
    for depth, part in enumerate(path):
        # T5X and flax.optim keep the model inside the optimizer.
        if part in _MODEL_ROOTS or path[depth : depth + 2] == ("optimizer", "target"):
            break
        is_outer = depth == 0 or (depth == 1 and _STATE.fullmatch(path[0]) and path[0] != "model")
        role = variables.role_under(part) if is_outer or part in _OPTIMIZER_ROOTS else None
        if role == "optimizer" or (role and path[-1] not in _LAYER_PARTS):
            return role
    is_unknown = variable.dtype == dtypes.OPAQUE
    return "weight" if is_unknown else default_role(variable.dtype, variable.shape)


def _trainable(path: Path) -> bool | None:
    return False if "batch_stats" in path or path[-1:] in (("mean",), ("var",)) else None


def _with_slots(paths: Sequence[Path], found: Sequence[Variable]) -> list[Variable]:
    """An optimizer's state repeats the model's tree: `opt_state/0/mu/dense/kernel` in optax, and
    `param_states/dense/kernel/v` in T5X."""
    by_ending: dict[Path, list[tuple[Path, Variable]]] = defaultdict(list)
    if any(variable.role == "optimizer" for variable in found):
        for path, variable in zip(paths, found, strict=True):
            if variable.role == "weight":
                for start in range(len(path)):
                    by_ending[path[start:]].append((path[:start], variable))
    return [
        _as_slot(path, variable, by_ending) if variable.role == "optimizer" else variable
        for path, variable in zip(paths, found, strict=True)
    ]


def _as_slot(
    path: Path, variable: Variable, by_ending: Mapping[Path, list[tuple[Path, Variable]]]
) -> Variable:
    if "param_states" in path:
        readings = [(path[-1], path[path.index("param_states") + 1 : -1])]
    else:
        readings = [(path[start - 1], path[start:]) for start in range(1, len(path))]
    slot, ending = next(((s, e) for s, e in readings if e in by_ending), ("", ()))
    # An ending that many weights share, such as `kernel` alone, identifies none of them.
    candidates = by_ending.get(ending, [])
    weight = _likeliest(path, candidates) if len(candidates) <= _MOST_COPIES else None
    if (
        weight is None
        or slot.isdigit()
        or (weight.shape != variable.shape and slot not in _FACTORED)
    ):
        return variable
    return replace(variable, slot_of=weight.name, slot=slot)


def _likeliest(path: Path, candidates: list[tuple[Path, Variable]]) -> Variable | None:
    """Of the copies of a model, the one that is no average and lies nearest to the optimizer."""

    def rank(root: Path) -> tuple[bool, int, int]:
        shared = sum(ours == theirs for ours, theirs in zip(path, root, strict=False))
        return _AVERAGED.search("/".join(root)) is None, shared, -len(root)

    ranks = [rank(root) for root, _ in candidates]
    if not ranks or ranks.count(max(ranks)) > 1:
        return None
    return candidates[ranks.index(max(ranks))][1]


def _count(value: object) -> int | None:
    return (
        details.scalar_count(value) if isinstance(value, Variable) else details.whole_number(value)
    )


def _counter(wanted: Sequence[str], scalars: Mapping[Path, object]) -> int | None:
    """The outermost counter of the training state. A config's `steps` is only a plan."""
    paths = [
        path
        for path in scalars
        if 0 < len(path) <= _STEP_DEPTH
        and path[-1] in wanted
        and all(map(_STATE.fullmatch, path[:-1]))
    ]
    paths.sort(key=lambda path: (len(path), wanted.index(path[-1])))
    return next((n for path in paths if (n := _count(scalars[path])) is not None), None)


def _optimizer_count(scalars: Mapping[Path, Variable]) -> int | None:
    for path, variable in scalars.items():
        is_count = variable.role == "optimizer" and dtypes.kind(variable.dtype) == "int"
        if is_count and path[-1] == "count":
            return details.scalar_count(variable)
    return None
