"""A LoRA adapter merged into its base, or as the change that it makes."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived import conv1d, tied_head
from tb_ckpt_plugin.derived.adapter_config import AdapterConfig, required_config_file
from tb_ckpt_plugin.derived.source import Derivation, Outcome, beside, derive, notes
from tb_ckpt_plugin.derived.tensors.elementwise import Sum
from tb_ckpt_plugin.derived.tensors.low_rank import LowRank
from tb_ckpt_plugin.derived.tensors.normalized import Normalized
from tb_ckpt_plugin.errors import BadRequest, Incomplete, Unsupported
from tb_ckpt_plugin.model import boxes, dtypes, names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.storage.files import File

_PREFIX = "base_model.model."
_FACTOR = re.compile(r"(.+)\.lora_(A|B|B\.bias|embedding_[AB]|magnitude_vector)(?:\.weight)?")

#: A module's tensors, by what follows `lora_` in their names.
Factors = dict[str, Variable]


def merged(adapter: Checkpoint, base: Checkpoint | None, *, as_change: bool = False) -> Checkpoint:
    """`base` must be dequantised already. Without one, or `as_change`, only the adapted weights
    are listed, each as the change to it."""
    config = required_config_file(adapter)
    version, base_configs = (base.version, beside(base, "config.json")) if base else (None, ())
    return derive(adapter, _Merge(config, as_change or not base, version, base_configs, base))


@dataclass(frozen=True)
class _Merge(Derivation):
    config: File
    as_change: bool
    base_version: str | None
    base_configs: tuple[File, ...]
    base: Checkpoint | None = field(repr=False)

    @property
    def files(self) -> tuple[File, ...]:
        return (self.config, *self.base_configs, *(self.base.source.files if self.base else ()))

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        config = AdapterConfig.read(self.config)
        config.require_understood()
        modules, saved = _factors_and_saved(checkpoint)
        ranks = {module: _rank(checkpoint, module, factors) for module, factors in modules.items()}
        scales = config.scales(ranks)
        in_base = _naming(self.base, modules, saved)
        weights = {v.name: v for v in self.base or () if v.role != "optimizer"}
        saved = {in_base(name): variable for name, variable in saved.items()}
        for name, variable in saved.items():
            # A vocabulary or a classifier may have been resized.
            if name in weights and weights[name].shape[1:] != variable.shape[1:]:
                raise self._misfit(weights[name], variable.tensor)
            weights[name] = replace(variable, key=name, name=name, tied_to=None)

        changed: dict[str, Variable] = {}
        remarks = []
        has_conv1d = conv1d.is_used(self.base or ())
        for module, factors in modules.items():
            is_transposed = "embedding_A" in factors or _is_in_out(module, config, has_conv1d)
            if config.options.get("use_dora") and "magnitude_vector" not in factors:
                raise Incomplete(f"{checkpoint.path} lacks {module}.lora_magnitude_vector")
            name = in_base(f"{module}.weight")
            old = weights.get(name)
            if not old and (old := tied_head.embedding(name, self.base or (), self.base_configs)):
                remarks.append(f"{name} starts from {old.name}, to which the base ties it.")
            tensor = self._weight(name, factors, scales[module], old, is_transposed)
            parts = [v for part, v in factors.items() if part != "B.bias"]
            changed[name] = self._variable(name, tensor, old, parts)
            if bias := factors.get("B.bias"):
                name = in_base(f"{module}.bias")
                start = (
                    None if self.as_change else self._start(name, weights.get(name), bias.tensor)
                )
                tensor = Sum(bias.tensor, scales[module], start)
                changed[name] = self._variable(name, tensor, weights.get(name), [bias])
        outcome = self._outcome(weights, changed, saved.keys() - changed.keys())
        return outcome if self.as_change else outcome._replace(notes=[*outcome.notes, *remarks])

    def _variable(
        self, name: str, tensor: Tensor, old: Variable | None, factors: list[Variable]
    ) -> Variable:
        of_base = (old.made_of or (old.name,)) if old and not self.as_change else ()
        return Variable(name, name, tensor, made_of=(*of_base, *(v.name for v in factors)))

    def _weight(
        self, name: str, factors: Factors, scale: float, old: Variable | None, is_transposed: bool
    ) -> Tensor:
        right, left = _pair(factors)
        if is_transposed := is_transposed and len(right.shape) == 2:
            left, right = Permuted(right, (1, 0)), Permuted(left, (1, 0))
        change, lengths = LowRank(left, right, scale, None), factors.get("magnitude_vector")
        if self.as_change and not lengths:
            return change
        if not self.base:
            raise BadRequest("the change that a DoRA adapter makes depends on its base: name one")
        start = self._start(name, old, change)
        weight: Tensor = LowRank(left, right, scale, start)
        if lengths:
            axis = int(is_transposed)
            if lengths.size != weight.shape[axis]:
                raise Unsupported(f"cannot merge: the DoRA magnitudes of {name} do not fit it")
            weight = Normalized(weight, lengths.tensor, axis)
        return Sum(start, -1.0, weight) if self.as_change else weight

    def _start(self, name: str, old: Variable | None, change: Tensor) -> Tensor:
        """The base's tensor that `change` is added to."""
        if old is None:
            raise BadRequest(f"the base {self._base_path} has no {name}, which the adapter changes")
        if old.problem and not old.shape:
            raise copy.copy(old.problem)
        if old.shape != change.shape or dtypes.kind(old.dtype) != "float":
            raise self._misfit(old, change)
        return old.tensor

    def _misfit(self, old: Variable, new: Tensor) -> BadRequest:
        return BadRequest(
            f"the base {self._base_path} does not fit the adapter: its {old.name} is"
            f" {old.type_name} {boxes.describe(old.shape)}, and the adapter's is"
            f" {boxes.describe(new.shape)}"
        )

    @property
    def _base_path(self) -> str:
        return names.printable(self.base.path) if self.base else ""

    def _outcome(
        self, weights: dict[str, Variable], changed: dict[str, Variable], whole: Collection[str]
    ) -> Outcome:
        count = words.count(len(changed), "weight")
        variables = list((weights | changed).values())
        if self.as_change:
            variables = [v for v in variables if v.name in changed or v.name in whole]
            note = f"The adapter's change alone, to {count}"
            note += f"; {len(whole):,} that it saved whole, as saved." if whole else "."
        else:
            note = f"Merged into {self._base_path}: {count} adapted"
            added = sum(name not in (self.base or ()) for name in whole)
            others = {"replaced": len(whole) - added, "added": added}
            note += "".join(f", {n:,} {verb}" for verb, n in others.items() if n) + "."
        if not self.base:
            return Outcome(variables, [note])
        of_base = [f"The base: {sentence}" for sentence in notes(self.base)]
        return Outcome(variables, [note, *of_base], self.base.problem())


def _is_in_out(module: str, config: AdapterConfig, has_conv1d: bool | None) -> bool:
    """PEFT saves one `fan_in_fan_out` for all layers, which fits only the last that it adapted.
    So the base's own layout decides, where its shapes show it."""
    if has_conv1d is not None:
        return has_conv1d and module.rpartition(".")[2] in conv1d.MODULES
    return bool(config.options.get("fan_in_fan_out")) and not module.endswith("lm_head")


def _factors_and_saved(adapter: Checkpoint) -> tuple[dict[str, Factors], dict[str, Variable]]:
    """The factors of each module, and the tensors that replace the base's."""
    modules: dict[str, Factors] = defaultdict(dict)
    saved = {}
    for variable in adapter:
        if variable.role == "optimizer" or variable.name.startswith("optimizer/"):
            continue
        if variable.problem and not variable.shape:
            raise copy.copy(variable.problem)
        name = variable.name.removeprefix(_PREFIX)
        if (match := _FACTOR.fullmatch(name)) and dtypes.kind(variable.dtype) == "float":
            modules[match[1]][match[2]] = variable
        elif ".lora_" in name:
            raise Unsupported(f"cannot merge {adapter.path}: {variable.name} is not understood")
        elif not _is_inner_copy(variable, adapter):
            saved[name.replace(".base_layer.", ".")] = variable
    if not modules:
        raise adapter.problem() or BadRequest(f"{adapter.path} holds no LoRA factors to merge")
    return modules, saved


def _is_inner_copy(variable: Variable, adapter: Checkpoint) -> bool:
    """With `bias="all"`, PEFT saves a whole module's bias twice more, under its wrapper's names."""
    outer = re.sub(r"\.(original_module|modules_to_save)\.", ".", variable.name)
    return outer != variable.name and outer in adapter


def _pair(factors: Factors) -> tuple[Tensor, Tensor]:
    kind = "embedding_" if "embedding_A" in factors else ""
    return factors[f"{kind}A"].tensor, factors[f"{kind}B"].tensor


def _rank(adapter: Checkpoint, module: str, factors: Factors) -> int:
    try:
        a, b = _pair(factors)
    except KeyError as missing:
        raise Incomplete(f"{adapter.path} lacks {module}.lora_{missing.args[0]}") from None
    if len(a.shape) < 2 or b.shape[1:] != (a.shape[0], *[1] * (len(a.shape) - 2)) or not a.size:
        shapes = f"{boxes.describe(a.shape)} and {boxes.describe(b.shape)}"
        raise Unsupported(f"cannot merge {adapter.path}: the factors of {module} are {shapes}")
    return a.shape[0]


def _naming(
    base: Checkpoint | None, modules: Collection[str], saved: Collection[str]
) -> Callable[[str], str]:
    """From the adapter's names to the base's."""
    if base is None:
        return lambda name: name
    wanted = [name for module in modules if (name := f"{module}.weight") not in saved]
    dropped, added = _wrappers(base, [name for name in wanted if not tied_head.is_head(name)])

    def in_base(name: str) -> str:
        name = added + name.removeprefix(dropped)
        # Transformers renames these as it loads an old file, such as BERT's.
        old = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace(
            "LayerNorm.bias", "LayerNorm.beta"
        )
        return old if old in base else name

    return in_base


def _wrappers(base: Checkpoint, wanted: list[str]) -> tuple[str, str]:
    """The prefix that only the adapter has, and that only the base has. A model with a head wraps
    the bare one in a scope, such as `transformer.`, and either may have been saved without it."""
    if not wanted or any(name in base for name in wanted):
        return "", ""
    outer = wanted[0].partition(".")[0] + "."
    if wanted[0].removeprefix(outer) in base:
        return outer, ""
    wrapped = [v.name for v in base if v.name.partition(".")[2] == wanted[0]]
    return "", wrapped[0].removesuffix(wanted[0]) if len(wrapped) == 1 else ""
