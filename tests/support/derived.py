"""Quantised models and adapters for tests, packed by plain Python that shares no code with ours."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

SAMPLES = Path(__file__).parents[1] / "fixtures" / "derived"
E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def codes(bits, *shape):
    return np.random.default_rng([bits, *shape]).integers(0, 1 << bits, shape)


def save(folder, tensors, config=None, name="model", config_name="config"):
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {key: np.array(value, order="C") for key, value in tensors.items()}
    save_file(arrays, folder / f"{name}.safetensors")
    if config is not None:
        (folder / f"{config_name}.json").write_text(json.dumps(config))
    return folder


def save_adapter(folder, factors, **options):
    """`factors` has A and B for each module."""
    tensors = {
        f"base_model.model.{module}.lora_{letter}.weight": factor
        for module, pair in factors.items()
        for letter, factor in zip("AB", pair, strict=True)
    }
    config = {"peft_type": "LORA", "lora_alpha": 4, **options}
    return save(folder, tensors, config, "adapter_model", "adapter_config")


def save_qlora(folder):
    """A quantised model, an adapter for it, and the weight that the two stand for."""
    tensors, config, weight = gptq(512, 1056)
    a, b = normal(2, 1056), normal(512, 2)
    save(folder / "packed", tensors, config)
    save_adapter(folder / "lora", {"fc": (a, b)})
    save(folder / "merged", {"fc.weight": (weight + 2 * b @ a).astype("f")})


def pack(values, bits, dtype=np.int32):
    """The last axis as one string of bits, lowest first."""
    digits = (values[..., None] >> np.arange(bits) & 1).reshape(*values.shape[:-1], -1)
    spare = -digits.shape[-1] % (8 * np.dtype(dtype).itemsize)
    digits = np.pad(digits, [(0, 0)] * (digits.ndim - 1) + [(0, spare)])
    return np.ascontiguousarray(np.packbits(digits, axis=-1, bitorder="little")).view(dtype)


def _method(name, **options):
    return {"quantization_config": {"quant_method": name, **options}}


# Each of these gives a layer `fc`: its tensors, the config, and the weight that they stand for.


def gptq(rows=32, columns=96, bits=4, shuffled=False, version="gptq"):
    q, zeros = codes(bits, rows, columns), codes(bits, rows, columns // 32) // 2 + 1
    scales, groups = normal(rows, columns // 32).astype(np.float16), np.arange(columns) // 32
    if shuffled:
        groups = np.random.default_rng(0).permutation(groups)
    tensors = {
        "fc.qweight": pack(q, bits).T,
        "fc.qzeros": pack(zeros.T - (version == "gptq"), bits),
        "fc.scales": scales.T,
        "fc.g_idx": groups.astype(np.int32),
    }
    config = _method("gptq", bits=bits, group_size=32, checkpoint_format=version)
    return tensors, config, (q - zeros[:, groups]) * scales[:, groups].astype(float)


def awq(rows=24, columns=96):
    q, zeros = codes(4, columns, rows), codes(4, columns // 32, rows)
    scales = normal(columns // 32, rows).astype(np.float16)
    order = (np.arange(0, rows, 8)[:, None] + [0, 2, 4, 6, 1, 3, 5, 7]).ravel()
    packed = {"fc.qweight": pack(q[:, order], 4), "fc.qzeros": pack(zeros[:, order], 4)}
    weight = (q - zeros.repeat(32, 0)) * scales.repeat(32, 0).astype(float)
    return {**packed, "fc.scales": scales}, _method("awq", bits=4, group_size=32), weight.T


def block_fp8(rows=40, columns=72):
    """The blocks at both far edges are partial."""
    q = normal(rows, columns).astype(ml_dtypes.float8_e4m3fn)
    scales = normal(-(-rows // 32), -(-columns // 32))
    weight = q.astype(float) * scales.repeat(32, 0).repeat(32, 1)[:rows, :columns]
    tensors = {"fc.weight": q, "fc.weight_scale_inv": scales, "fc.input_scale": normal(1)}
    return tensors, _method("fp8", weight_block_size=[32, 32]), weight


def mlx(rows=6, columns=96, bits=4):
    q = codes(bits, rows, columns)
    scales, biases = normal(rows, columns // 32), normal(rows, columns // 32, seed=1)
    tensors = {"fc.weight": pack(q, bits, np.uint32), "fc.scales": scales, "fc.biases": biases}
    config = {"quantization": {"bits": 8, "group_size": 64, "fc": {"bits": bits, "group_size": 32}}}
    return tensors, config, q * scales.repeat(32, 1).astype(float) + biases.repeat(32, 1)


def modelopt_nvfp4():
    q, scales = codes(4, 6, 48), normal(6, 3).astype(ml_dtypes.float8_e4m3fn)
    tensors = {"fc.weight": pack(q, 4, np.uint8), "fc.weight_scale": scales}
    weight = E2M1[q] * scales.astype(float).repeat(16, 1) * 0.25
    return {**tensors, "fc.weight_scale_2": np.float32(0.25)}, None, weight


def scaled_fp8(method, scale_shape, **companions):
    """fbgemm_fp8 has a scale for each row, and ModelOpt one for the tensor."""
    q, scale = normal(6, 48).astype(ml_dtypes.float8_e4m3fn), normal(*scale_shape)
    tensors = {"fc.weight": q, "fc.weight_scale": scale}
    tensors |= {f"fc.{name}": value for name, value in companions.items()}
    return tensors, method and _method(method), q.astype(float) * scale


def mxfp4_experts():
    q, powers = codes(4, 2, 5, 3, 32), codes(3, 2, 5, 3) + 120
    tensors = {"fc.weight_blocks": pack(q, 4, np.uint8), "fc.weight_scales": powers.astype("u1")}
    weight = (E2M1[q] * 2.0 ** (powers[..., None] - 127)).reshape(2, 5, 96).transpose(0, 2, 1)
    return tensors, _method("mxfp4"), weight
