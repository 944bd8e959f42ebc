"""A quantised model as plain weights."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived import reparametrized
from tb_ckpt_plugin.derived.layers import Layer, refusal
from tb_ckpt_plugin.derived.schemes import BITSANDBYTES_STATES, SCHEMES, Scheme
from tb_ckpt_plugin.derived.source import (
    Derivation,
    Outcome,
    beside,
    computed,
    derive,
    read_config,
    substituted,
)
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.formats.containers.documents import object_at
from tb_ckpt_plugin.formats.conventions.variables import unreadable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

_GPTQ_CONFIG = "quantize_config.json"
_MARKERS = tuple(marker for scheme in SCHEMES for marker in scheme.markers)
#: These scale a layer's inputs, and play no part in its weight.
_ACTIVATION_SCALES = (
    "input_scale",
    "input_zero_point",
    "input_global_scale",
    "input_scale_ub",
    "activation_scale",
)
#: Causal masks and tables of positions are matrices of small integers too.
_BUFFER = re.compile(r"(bias|mask|ids|index|indices|idx)$")
_AWQ_CAVEAT = (
    "AWQ moves scales between neighbouring layers, so its weights can differ from the original's"
    " by more than rounding."
)


def dequantized(checkpoint: Checkpoint) -> Checkpoint:
    return derive(checkpoint, _Dequantize(beside(checkpoint, "config.json", _GPTQ_CONFIG)))


def is_quantized(variables: Sequence[Variable]) -> bool:
    """Judged by the listing alone: a layer has a scheme's marker, and narrow or packed values."""
    marked = {_module(v) for v in variables if v.name.endswith(_MARKERS)}
    return bool(marked) and any(
        ".quant_state." in v.name or (_is_narrow(v) and _module(v) in marked) for v in variables
    )


def _is_narrow(variable: Variable) -> bool:
    """Whether it is a matrix of a type that quantised values are stored in."""
    types = ("float8", "int8", "uint8", "int32", "uint32")
    return len(variable.shape) > 1 and variable.dtype.name.startswith(types)


def _still_quantized(left: Sequence[Variable], *, has_config: bool) -> list[Variable]:
    """The codes that no scheme has taken, which must not pass for a weight's values.

    A config alone proves nothing, since it can outlive the quantisation.
    """
    scaled = {
        _module(v) for v in left if "scale" in v.parsed_name.leaf or v.name.endswith(_MARKERS)
    }
    return [
        v
        for v in left
        if v.name.endswith(BITSANDBYTES_STATES)
        or (
            _is_narrow(v)
            and not _BUFFER.search(v.name)
            and v.role == "weight"
            and (has_config or _module(v) in scaled)
        )
    ]


def _module(variable: Variable) -> str:
    """bitsandbytes puts a weight's companions under the weight's own name."""
    return variable.parsed_name.scope.split(".weight.")[0]


@dataclass(frozen=True)
class _Dequantize(Derivation):
    configs: tuple[File, ...]

    @property
    def files(self) -> tuple[File, ...]:
        return self.configs

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        method, config = self._config()
        schemes = [scheme for scheme in SCHEMES if method in scheme.methods]
        if not schemes:
            raise refusal(checkpoint, f"quant_method = {method!r} is not supported")
        found = (
            _layers(checkpoint, schemes, config)
            if method or is_quantized(checkpoint.variables)
            else {}
        )
        taken = {part for layer in found.values() for part in layer.parts}
        left = [variable for variable in checkpoint if variable not in taken]
        if clash := found.keys() & {variable.name for variable in left}:
            raise refusal(checkpoint, f"it holds {min(clash)} both plain and quantised")
        groups = [(layer.weight, layer.parts) for layer in found.values()]
        cause = f"is not of {method}" if method else "needs the config.json with its scheme"
        for variable in _still_quantized(left, has_config=bool(method)):
            error = refusal(checkpoint, f"{variable.name} {cause}, or has lost its scales")
            if not found:
                raise error
            groups.append((unreadable(variable.name, error), [variable]))
        counts = Counter(layer.label for layer in found.values())
        notes = [
            f"Dequantised {words.count(n, 'weight')} from {label}." for label, n in counts.items()
        ]
        if lost := len(groups) - len(found):
            notes.append(f"{words.count(lost, 'other weight')} could not be dequantised.")
        plain = reparametrized.folded(substituted(checkpoint.variables, groups))
        return Outcome(plain.variables, [*notes, *[_AWQ_CAVEAT] * ("AWQ" in counts), *plain.notes])

    def _config(self) -> tuple[str | None, dict[str, Any]]:
        for file in self.configs:
            whole = read_config(file)
            if file.name == _GPTQ_CONFIG:
                return str(whole.get("quant_method", "gptq")), whole
            if "group_size" in (mlx := object_at(whole, "quantization")):
                return "mlx", mlx
            for holder in (whole, object_at(whole, "text_config")):
                if config := object_at(holder, "quantization_config"):
                    method = config.get("quant_method")
                    return (None if method is None else str(method).lower()), config
        return None, {}


class _Found(NamedTuple):
    label: str
    weight: Variable
    parts: list[Variable]


def _layers(
    checkpoint: Checkpoint, schemes: Sequence[Scheme], config: dict[str, Any]
) -> dict[str, _Found]:
    """By the weight's name."""
    found: dict[str, _Found] = {}
    for scheme in schemes:
        for variable in [v for v in checkpoint if v.name.endswith(scheme.markers)]:
            stem = variable.name.removesuffix(next(filter(variable.name.endswith, scheme.markers)))
            # A parameter such as `layer_scales` is not the `scales` of a module.
            if variable.role == "optimizer" or (scheme.leaf and stem[-1:] not in "./"):
                continue
            name = stem + scheme.leaf
            if name not in found:
                layer = Layer(checkpoint, stem, config)
                found[name] = _Found(scheme.label, _weight(scheme, layer), layer.parts)
            found[name].parts.append(variable)
    return found


def _weight(scheme: Scheme, layer: Layer) -> Variable:
    name = layer.stem + scheme.leaf
    try:
        tensor = scheme.weight(layer)
        if name.endswith("weight"):
            for ending in _ACTIVATION_SCALES:
                layer.absorb(name.removesuffix("weight") + ending)
    except Damaged as error:
        layer.absorb(name)
        return unreadable(name, error)
    return computed(name, tensor, layer.parts)
