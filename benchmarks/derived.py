"""Comparing a plain model with a dequantised or merged one, beside comparing two plain ones.

It writes 1 GiB. NumPy checks each answer.
"""

import json
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

import tb_ckpt_plugin as ours
from benchmarks import processes

ROUNDS = 5
LAYERS, SIDE, GROUP, RANK = 8, 4096, 128, 16
TITLES = {
    "tuned": "Another plain model",
    "fp8": "FP8, in blocks of 128x128",
    "int4": "compressed-tensors, 4 bits",
    "gptq": "GPTQ, 4 bits",
    "awq": "AWQ, 4 bits",
    "lora": f"LoRA of rank {RANK} on every weight, merged",
}


def _nibbles(codes: Any) -> Any:
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).astype(np.uint8)
    return np.ascontiguousarray(packed).view(np.int32)


def _models(w: Any) -> Iterator[tuple[str, dict[str, Any], dict[str, Any], Any]]:
    """Each model's name, one layer's tensors, its config, and the weight that they stand for."""
    tuned = (w * 1.01).astype(ml_dtypes.bfloat16)
    yield "tuned", {"weight": tuned}, {}, tuned
    grid = np.full((SIDE // GROUP,) * 2, 2.0**-11, np.float32)
    small = (w * 2**11).astype(ml_dtypes.float8_e4m3fn)
    config: dict[str, Any] = {"quant_method": "fp8", "weight_block_size": [GROUP, GROUP]}
    yield "fp8", {"weight": small, "weight_scale_inv": grid}, config, small.astype("f") / 2**11

    scales = (abs(w).reshape(SIDE, -1, GROUP).max(2) / 7).astype(np.float16)
    steps = scales.astype("f").repeat(GROUP, 1)
    codes = (np.rint(w / steps) + 8).astype(np.uint8)
    rounded, eights = (codes - np.float32(8)) * steps, np.full(scales.T.shape, 8, np.uint8)
    tensors = {"weight_packed": _nibbles(codes), "weight_scale": scales}
    groups = {"all": {"weights": {"num_bits": 4, "group_size": GROUP}}}
    config = {"quant_method": "compressed-tensors", "config_groups": groups}
    yield "int4", {**tensors, "weight_shape": np.array(w.shape)}, config, rounded
    config = {"quant_method": "gptq", "bits": 4, "group_size": GROUP}
    tensors = {"qweight": _nibbles(codes).T, "qzeros": _nibbles(eights - 1), "scales": scales.T}
    yield "gptq", {**tensors, "g_idx": np.arange(SIDE, dtype="i") // GROUP}, config, rounded
    order = (np.arange(0, SIDE, 8)[:, None] + [0, 2, 4, 6, 1, 3, 5, 7]).ravel()
    tensors = {"qweight": _nibbles(codes[order].T), "qzeros": _nibbles(eights), "scales": scales.T}
    yield "awq", tensors, {**config, "quant_method": "awq"}, rounded
    a, b = w[:RANK], w[:, :RANK]
    factors = {"lora_A.weight": a, "lora_B.weight": b}
    yield "lora", factors, {"peft_type": "LORA", "lora_alpha": RANK}, w + b @ a


def _save(folder: Path, tensors: dict[str, Any], config: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    prefix = "adapter_" if "peft_type" in config else ""
    arrays = {name: np.ascontiguousarray(values) for name, values in tensors.items()}
    layers = {f"layers.{n}.{name}": arrays[name] for n in range(LAYERS) for name in arrays}
    save_file(layers, folder / f"{prefix}model.safetensors")
    whole = config if prefix else {"quantization_config": config}
    (folder / f"{prefix}config.json").write_text(json.dumps(whole))


def _write(folder: Path) -> None:
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32) / 50
    plain = values.astype(ml_dtypes.bfloat16)
    _save(folder / "plain", {"weight": plain}, {})
    w, expected = plain.astype("f"), {}
    for name, tensors, config, weight in _models(w):
        _save(folder / name, tensors, config)
        squares = [np.einsum("ij,ij", x, x, dtype=float) for x in (weight.astype("f") - w, w)]
        expected[name] = float(np.sqrt(squares[0] / squares[1]))
    (folder / "expected.json").write_text(json.dumps(expected))


def _compare(folder: Path, name: str) -> list[float]:
    plain, other = (ours.open_checkpoint(folder / side) for side in ("plain", name))
    other = other.merged(plain) if name == "lora" else other.dequantized()
    return [row.rel_l2 or 0 for row in ours.compare(plain, other).rows]


def _rows(folder: Path) -> list[str]:
    import_module("tb_ckpt_plugin.api")
    ours.open_checkpoint(folder / "lora").merged(folder / "plain")  # This ends our imports.
    expected = json.loads((folder / "expected.json").read_text())
    timings = processes.in_turns([partial(_compare, folder, name) for name in TITLES], ROUNDS)
    plain = timings[0]
    found = ["\n| A plain model against | Time | Times two plain ones | In CPU time |"]
    found.append("|---|---|---|---|")
    for (name, title), timing in zip(TITLES.items(), timings, strict=True):
        np.testing.assert_allclose(timing.answer, [expected[name]] * LAYERS, rtol=1e-6)
        wall, cpu = timing.seconds / plain.seconds, timing.cpu_seconds / plain.cpu_seconds
        found.append(f"| {title} | {timing} | {wall:.1f}x | {cpu:.1f}x |")
    return found


def rows(root: Path) -> Iterator[str]:
    yield from processes.in_child(_rows, processes.written(root / "derived", _write))
