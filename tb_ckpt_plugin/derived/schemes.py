"""The quantisation schemes: how each one's tensors make a weight of [out, in]."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.derived.layers import Layer, grid_of
from tb_ckpt_plugin.derived.tensors.packed import AwqIntegers, Code, Unpacked, integers
from tb_ckpt_plugin.derived.tensors.scaled import Scaled, Step
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.model import dtypes, validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Permuted, Reshaped

_E2M1 = Code.of([sign * value for sign in (1.0, -1.0) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])
_E8M0 = Code.of([*(2.0 ** (byte - 127) for byte in range(255)), math.nan])
_WORDS = ("int32", "uint32")
#: ModelOpt's AWQ and SmoothQuant scale a layer's inputs by this, and its weight by the inverse.
_SMOOTHING = "pre_quant_scale"
_COMPRESSED_FORMATS = (
    *("float-quantized", "int-quantized", "naive-quantized", "mxfp8-quantized", "mixed-precision"),
    *("pack-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized"),
)


@cache
def _float8(name: str) -> Code:
    return Code.of(np.arange(256, dtype=np.uint8).view(dtypes.named(name)))


def _numbers(tensor: Tensor) -> Tensor:
    """Looking a float8 up is ten times as fast as converting it."""
    is_float8 = tensor.dtype.name.startswith("float8") and tensor.shape
    return Unpacked(tensor, _float8(tensor.dtype.name)) if is_float8 else tensor


def _shaped(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor if tensor.shape == shape else Reshaped(tensor, shape)


def _transposed(matrix: Tensor) -> Tensor:
    return Permuted(matrix, (1, 0))


def _grid(tensor: Tensor, rank: int) -> Tensor:
    """A scale for the whole tensor, or for each row, is stored without its axes of length 1."""
    return _shaped(tensor, tensor.shape + (1,) * (rank - len(tensor.shape)))


def _scaled(
    layer: Layer,
    codes: Tensor,
    scale: Tensor,
    sizes: Iterable[object],
    zero: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """(codes - zero) * scale, where a scale of bytes is a power of two."""
    scale = _grid(scale, len(codes.shape))
    scale = Unpacked(scale, _E8M0) if scale.dtype == np.uint8 else _numbers(scale)
    steps: list[Step] = [("multiply", scale)]
    if zero:
        zero = _grid(zero, len(codes.shape))
        layer.require(zero.shape == scale.shape)
        steps.insert(0, ("subtract", zero))
    if groups:
        layer.require(groups.shape == codes.shape[1:] and dtypes.kind(groups.dtype) == "int")
        layer.require(scale.shape[:-1] == codes.shape[:-1])
        return Scaled(codes, (1, 1), *steps, groups=groups)
    return Scaled(codes, layer.block(codes.shape, scale.shape, sizes), *steps)


def _nvfp4(layer: Layer, packed: Tensor, operation: str, ending: str) -> Tensor:
    """Each 16 values have a float8 scale, and those have one more for the whole tensor."""
    layer.require_absent(_SMOOTHING)
    scale = _numbers(layer.tensor("weight_scale", "float8_e4m3fn", rank=2))
    overall = layer.tensor(ending)
    layer.require(overall.size == 1)
    scale = Scaled(scale, scale.shape, (operation, _shaped(overall, (1, 1))))
    return _scaled(layer, Unpacked(packed, _E2M1), scale, [16])


def _fp8(layer: Layer) -> Tensor:
    """The weight is multiplied by `scale_inv`, despite the name."""
    weight, scale = layer.tensor(""), layer.tensor("_scale_inv")
    layer.require(weight.dtype.name.startswith("float8") and weight.shape)
    return _scaled(
        layer, _numbers(weight), scale, [layer.config.get("weight_block_size", (128, 128))]
    )


def _weight_settings(layer: Layer) -> list[dict[str, Any]]:
    """Those of every group in a compressed-tensors config. A layer's shapes tell which it has."""
    config = layer.config
    groups = documents.object_at(config, "config_groups").values()
    for holder in (config, *groups) if config.get("quant_method") == "compressed-tensors" else ():
        stored_as = documents.object_at(holder).get("format")
        layer.require_option("format", stored_as, None, *_COMPRESSED_FORMATS)
    sparsity = documents.object_at(config, "sparsity_config").get("format")
    layer.require_option("sparsity_config.format", sparsity, None, "dense")
    transforms = list(documents.object_at(config, "transform_config"))
    layer.require_option("transform_config", transforms, [])
    return [documents.object_at(group, "weights") for group in groups]


def _block_sizes(layer: Layer) -> list[object]:
    own = [s.get("block_structure") or s.get("group_size") for s in _weight_settings(layer)]
    return [*own, layer.config.get("weight_block_size")]


def _eight_bits(layer: Layer) -> Tensor:
    layer.require_absent(_SMOOTHING)
    sizes, weight = _block_sizes(layer), layer.tensor("weight")
    layer.require(weight.dtype.name.startswith(("float8", "int8")) and weight.shape)
    scale, zero = layer.tensor("weight_scale"), layer.optional("weight_zero_point")
    return _scaled(layer, _numbers(weight), scale, sizes, zero, layer.optional("weight_g_idx"))


def _compressed_packed(layer: Layer) -> Tensor:
    sizes, packed = _block_sizes(layer), layer.tensor("weight_packed", "uint8", "int32", rank=2)
    if packed.dtype == np.uint8:
        if layer.optional("weight_global_scale"):
            return _nvfp4(layer, packed, "divide", "weight_global_scale")
        return _scaled(layer, Unpacked(packed, _E2M1), layer.tensor("weight_scale", "uint8"), [32])
    shape = layer.tensor("weight_shape", "int32", "int64")
    layer.require(shape.shape == (2,))
    rows, columns = shape.read_all().tolist()
    widths = [settings.get("num_bits") for settings in _weight_settings(layer)]
    fitting = [n for n in range(1, 9) if n in widths and _fills(packed, columns, n)]
    layer.require(
        len(fitting) == 1 and rows == packed.shape[0], "fit no one num_bits of the config"
    )
    [bits] = fitting
    scale, zero = layer.tensor("weight_scale"), layer.optional("weight_zero_point")
    if zero:
        layer.require(len(zero.shape) == 2 and _fills(_transposed(zero), rows, bits))
        zero = _transposed(Unpacked(_transposed(zero), integers(bits), rows))
    codes = Unpacked(packed, integers(bits, 0 if zero else -(1 << bits - 1)), columns)
    return _scaled(layer, codes, scale, sizes, zero, layer.optional("weight_g_idx"))


def _fills(words: Tensor, count: int, bits: int) -> bool:
    """Whether `count` values take exactly the words along the last axis."""
    return words.shape[-1] == -(-count * bits // (8 * words.dtype.itemsize))


def _modelopt_nvfp4(layer: Layer) -> Tensor:
    return _nvfp4(layer, layer.tensor("weight", "uint8", rank=2), "multiply", "weight_scale_2")


def _mxfp4_experts(layer: Layer) -> Tensor:
    """The plain model holds each expert as [in, out]."""
    blocks = layer.tensor("_blocks", "uint8", rank=4)
    experts, rows, groups, width = blocks.shape
    codes = Unpacked(Reshaped(blocks, (experts, rows, groups * width)), _E2M1)
    return Permuted(_scaled(layer, codes, layer.tensor("_scales", "uint8"), [32]), (0, 2, 1))


def _gptq(layer: Layer) -> Tensor:
    config = layer.config
    stored_as = config.get("checkpoint_format") or config.get("format") or "gptq"
    layer.require_option("checkpoint_format", stored_as, "gptq", "gptq_v2")
    layer.require_option("is_marlin_format", bool(config.get("is_marlin_format")), False)
    packed, zeros = (layer.tensor(name, *_WORDS, rank=2) for name in ("qweight", "qzeros"))
    scales, groups = layer.tensor("scales", rank=2), layer.optional("g_idx")
    rows = packed.shape[1]
    # Single layers can have a width of their own, which the zeros' shape tells.
    widths = [n for n in (config.get("bits"), 2, 3, 4, 8) if type(n) is int and 0 < n <= 8]
    bits = next((n for n in widths if _fills(zeros, rows, n)), 0)
    layer.require(bits)
    codes = Unpacked(_transposed(packed), integers(bits))
    # Before `gptq_v2`, each zero point was stored minus one.
    zero = _transposed(Unpacked(zeros, integers(bits, int(stored_as == "gptq")), rows))
    return _scaled(layer, codes, _transposed(scales), [config.get("group_size")], zero, groups)


def _awq(layer: Layer) -> Tensor:
    config = layer.config
    version = str(config.get("version") or config.get("format") or "gemm").lower()
    layer.require_option("version", version, "gemm")
    layer.require_option("bits", config.get("bits", 4), 4)
    codes, zero = (AwqIntegers(layer.tensor(n, *_WORDS, rank=2)) for n in ("qweight", "qzeros"))
    scales = _transposed(layer.tensor("scales", rank=2))
    return _scaled(layer, codes, scales, [config.get("group_size")], zero)


def _bitsandbytes_4(layer: Layer) -> Tensor:
    """Blocks run over the flat array. The packed bytes may be labelled as any type."""
    state = layer.optional(".quant_state.bitsandbytes__fp4")
    state = state or layer.tensor(".quant_state.bitsandbytes__nf4")
    limits.require(state.size, limits.MIB, f"{layer.stem}: the size of its quant_state")
    settings = documents.parse_object(state.read_all().tobytes(), f"{layer.stem}.quant_state")
    packed, scale = layer.tensor(""), layer.tensor(".absmax", rank=1)
    size, lengths = settings.get("blocksize"), settings.get("shape")
    layer.require(type(size) is int and size > 0 and isinstance(lengths, list) and lengths)
    size, shape = settings["blocksize"], validation.checked_shape(settings["shape"], layer.stem)

    def code(ending: str, count: int) -> Code:
        table = layer.tensor(ending)
        layer.require(table.shape == (count,))
        return Code.of(table.read_all(), high_first=True)

    if outer := layer.optional(".nested_absmax"):
        offset = settings.get("nested_offset")
        layer.require(isinstance(offset, int | float) and scale.dtype == np.uint8)
        scale = Unpacked(scale, code(".nested_quant_map", 256))
        block = layer.block(scale.shape, outer.shape, [settings.get("nested_blocksize")])
        scale = Scaled(scale, block, ("multiply", outer), ("add", settings["nested_offset"]))
    count, per_word = math.prod(shape), 2 * packed.dtype.itemsize
    layer.require(packed.size == -(-count // per_word) and scale.size == -(-count // size))
    # Where rows hold whole blocks, a window need not decode the rest of its rows.
    rows = shape[:-1] if shape[-1] % size == 0 == shape[-1] % per_word else ()
    row_count = math.prod(rows)
    packed, scale = (_shaped(t, (*rows, t.size // row_count)) for t in (packed, scale))
    codes = Unpacked(packed, code(".quant_map", 16), count // row_count)
    return _shaped(Scaled(codes, (1,) * len(rows) + (size,), ("multiply", scale)), shape)


def _bitsandbytes_8(layer: Layer) -> Tensor:
    weight, scale = layer.tensor("weight", "int8", rank=2), layer.tensor("SCB", rank=1)
    if layout := layer.optional("weight_format"):
        layer.require(layout.size == 1)
        layer.require_option("weight_format", layout.read_all().item(), 0)
    return _scaled(layer, weight, Scaled(scale, (1,), ("divide", 127.0)), [])


def _mlx(layer: Layer) -> Tensor:
    own = documents.object_at(layer.config, layer.stem.removesuffix("."))
    settings = own or layer.config
    packed, scale = layer.tensor("weight", "uint32"), layer.tensor("scales")
    mode, size = settings.get("mode", "affine"), settings.get("group_size")
    layer.require_option("mode", mode, "affine", "mxfp4", "nvfp4", "mxfp8")
    layer.require(packed.shape and scale.shape)
    if mode != "affine":
        layer.require(scale.dtype == np.uint8)
        e4m3 = _float8("float8_e4m3fn")
        codes = Unpacked(packed, e4m3 if mode == "mxfp8" else _E2M1)
        return _scaled(layer, codes, Unpacked(scale, e4m3) if mode == "nvfp4" else scale, [size])
    layer.require_option("bits", settings.get("bits"), *range(1, 9))
    layer.require_option("group_size", size, 16, 32, 64, 128, 256)
    codes = Unpacked(packed, Code.of(range(1 << int(settings["bits"]))))
    bias = layer.tensor("biases")
    block = (1,) * (len(codes.shape) - 1) + (int(settings["group_size"]),)
    layer.require(grid_of(codes.shape, block) == scale.shape == bias.shape)
    return Scaled(codes, block, ("multiply", scale), ("add", bias))


class Scheme(NamedTuple):
    label: str
    #: The values of `quant_method` that it is found under. None stands for no config at all.
    methods: tuple[str | None, ...]
    #: The endings of the names by which a layer is found. What comes before is its stem.
    markers: tuple[str, ...]
    weight: Callable[[Layer], Tensor]
    #: The ending of the weight's name.
    leaf: str = "weight"


BITSANDBYTES_STATES = (".quant_state.bitsandbytes__nf4", ".quant_state.bitsandbytes__fp4")
_SCALED_METHODS = ("compressed-tensors", "fp8", "fbgemm_fp8", "modelopt", None)

#: Where a layer has the markers of two schemes, the one listed first is used.
SCHEMES = (
    Scheme("block FP8", ("fp8", None), ("_scale_inv",), _fp8, ""),
    Scheme("compressed-tensors", ("compressed-tensors",), ("weight_packed",), _compressed_packed),
    Scheme("ModelOpt NVFP4", ("modelopt", None), ("weight_scale_2",), _modelopt_nvfp4),
    Scheme("8 bits with scales", _SCALED_METHODS, ("weight_scale",), _eight_bits),
    Scheme("MXFP4", ("mxfp4",), ("_blocks",), _mxfp4_experts, ""),
    Scheme("GPTQ", ("gptq",), ("qweight",), _gptq),
    Scheme("AWQ", ("awq",), ("qweight",), _awq),
    Scheme("bitsandbytes 4-bit", ("bitsandbytes", None), BITSANDBYTES_STATES, _bitsandbytes_4, ""),
    Scheme("bitsandbytes 8-bit", ("bitsandbytes", None), ("SCB",), _bitsandbytes_8),
    Scheme("MLX", ("mlx",), ("scales",), _mlx),
)
