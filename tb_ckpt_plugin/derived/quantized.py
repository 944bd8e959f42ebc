"""A quantised model as plain weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tb_ckpt_plugin import words
from tb_ckpt_plugin.derived import reparametrized
from tb_ckpt_plugin.derived.layers import Layer
from tb_ckpt_plugin.derived.schemes import SCHEMES, Scheme
from tb_ckpt_plugin.derived.source import (
    Derivation,
    Outcome,
    beside,
    derive,
    read_config,
    substituted,
)
from tb_ckpt_plugin.errors import Damaged, Unsupported
from tb_ckpt_plugin.formats.containers.documents import object_at
from tb_ckpt_plugin.formats.conventions.variables import unreadable
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

_GPTQ_CONFIG = "quantize_config.json"
_MARKERS = tuple(marker for scheme in SCHEMES for marker in scheme.markers)
#: These scale a layer's inputs, and play no part in its weight.
_ACTIVATION_SCALES = ("input_scale", "input_zero_point", "input_global_scale", "activation_scale")
_AWQ_CAVEAT = (
    "AWQ moves scales between neighbouring layers, so its weights can differ from the original's"
    " by more than rounding."
)


def dequantized(checkpoint: Checkpoint) -> Checkpoint:
    return derive(checkpoint, _Dequantize(beside(checkpoint, "config.json", _GPTQ_CONFIG)))


def is_quantized(variables: Sequence[Variable]) -> bool:
    """Judged by the listing alone: a layer has a scheme's marker, and narrow or packed values."""
    marked = {
        v.parsed_name.scope.split(".weight.")[0] for v in variables if v.name.endswith(_MARKERS)
    }
    return bool(marked) and any(
        ".quant_state." in v.name or (_is_narrow(v) and v.parsed_name.scope in marked)
        for v in variables
    )


def _is_narrow(variable: Variable) -> bool:
    """Whether it is a matrix of a type that quantised values are stored in."""
    types = ("float8", "int8", "uint8", "int32", "uint32")
    return len(variable.shape) > 1 and variable.dtype.name.startswith(types)


@dataclass(frozen=True)
class _Dequantize(Derivation):
    configs: tuple[File, ...]

    @property
    def files(self) -> tuple[File, ...]:
        return self.configs

    def apply(self, checkpoint: Checkpoint) -> Outcome:
        method, config = self._config()
        refusal = f"cannot dequantise {checkpoint.path}"
        schemes = [scheme for scheme in SCHEMES if method in scheme.methods]
        if not schemes:
            raise Unsupported(f"{refusal}: quant_method = {method!r} is not supported")
        is_packed = is_quantized(checkpoint.variables)
        found = _layers(checkpoint, schemes if method or is_packed else (), config)
        taken = {part for layer in found.values() for part in layer.parts}
        left = [variable for variable in checkpoint if variable not in taken]
        # A config can outlive the quantisation, so it alone proves nothing.
        if (is_packed and is_quantized(left)) or (method and not found):
            cause = f"is not of {method}" if method else "needs the config.json with its scheme"
            odd = [v.name for v in left if _is_narrow(v) or ".quant_state." in v.name]
            if odd:
                raise Unsupported(f"{refusal}: {odd[0]} {cause}")
        if clash := found.keys() & {variable.name for variable in left}:
            raise Unsupported(f"{refusal}: it holds {min(clash)} both plain and quantised")
        counts = Counter(layer.label for layer in found.values())
        notes = [
            f"Dequantised {words.count(n, 'weight')} from {label}." for label, n in counts.items()
        ]
        groups = ((layer.weight, layer.parts) for layer in found.values())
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
    return Variable(name, name, tensor, stored_bytes=sum(v.nbytes for v in set(layer.parts)))
