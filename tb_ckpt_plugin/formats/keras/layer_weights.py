"""What Keras's own layers call their weights, which its newer files only number."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tb_ckpt_plugin.model import dtypes
from tb_ckpt_plugin.model.variable import Variable

STATISTICS = ("moving_mean", "moving_variance")
#: Class -> the weights that have two axes or more. A bias may follow them.
_KERNELS = {
    r"dense|einsum_dense|conv[123]d(_transpose)?": ("kernel",),
    r"depthwise_conv[12]d": ("kernel",),
    r"separable_conv[12]d": ("depthwise_kernel", "pointwise_kernel"),
    r"(lstm|gru|simple_rnn|conv_lstm([123]d)?)_cell": ("kernel", "recurrent_kernel"),
}
_FIXED = {
    "embedding": ("embeddings",),
    "p_re_lu": ("alpha",),
    "rms_normalization": ("scale",),
    "normalization": ("mean", "variance", "count"),
}
#: Weights that no optimizer trains.
UNTRAINED = (*STATISTICS, "mean", "variance", "count")


def snake_case(class_name: str) -> str:
    """As Keras names a layer after its class: `Conv2DTranspose` is `conv2d_transpose`."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", class_name).lower()


def without_number(name: str) -> str:
    stem, _, number = name.rpartition("_")
    return stem if stem and number.isdigit() else name


def weight_names(
    kind: str, weights: Sequence[Variable], config: Mapping[str, Any], keras_2: bool
) -> Sequence[str | None]:
    """A name for each weight of a layer of class `kind`, or None where that is not certain."""
    unknown: list[str | None] = [None] * len(weights)
    if kind in _FIXED:
        return _FIXED[kind] if len(weights) == len(_FIXED[kind]) else unknown
    if kind in ("batch_normalization", "layer_normalization", "group_normalization"):
        tail = STATISTICS if kind == "batch_normalization" else ()
        if len({weight.shape for weight in weights}) > 1:
            return unknown
        lone = {(True, False): "gamma", (False, True): "beta"}.get(
            (config.get("scale") is True, config.get("center") is True)
        )
        heads: dict[int, tuple[str | None, ...]] = {0: (), 1: (lone,), 2: ("gamma", "beta")}
        head = heads.get(len(weights) - len(tail))
        return unknown if head is None else (*head, *tail)
    kernels = next((found for known, found in _KERNELS.items() if re.fullmatch(known, kind)), ())
    if not kernels or len(weights) - len(kernels) not in (0, 1):
        return unknown
    # A quantized layer has a scale where the bias would be.
    if not all(
        len(w.shape) > 1 and dtypes.kind(w.dtype) == "float" for w in weights[: len(kernels)]
    ):
        return unknown
    if keras_2 and kind.startswith("depthwise"):
        kernels = ("depthwise_kernel",)
    return (*kernels, "bias")[: len(weights)]
