"""Writes what the benchmarks read, with the real frameworks. What exists already is kept."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf
from safetensors.numpy import save_file

SIDE = 16384  # A square of float32 with this side is 1 GiB.
RUNS, SAVES = 200, 50


def normal(shape: tuple[int, ...], seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(0.02)


def save(prefix: Path, tensors: dict[str, Any]) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(value) for value in tensors.values()],
    )


def _large(folder: Path) -> None:
    a = normal((SIDE, SIDE), 0)
    save(folder / "a", {"w": a})
    save(folder / "tall", {"w": a.reshape(-1, 1024)})
    save(folder / "half", {"w": a.astype(ml_dtypes.bfloat16)})
    b = a + normal((SIDE, SIDE), 1) / 10
    save(folder / "b", {"w": b})
    save(folder / "transposed", {"weight": b.T})
    for name, values in (("a", a), ("b", b)):
        layers = {
            f"layer.{i}.weight": part for i, part in enumerate(values.reshape(64, 2048, 2048))
        }
        save_file(layers, folder / f"{name}.safetensors")
        small = values.reshape(-1, 32, 32)[:20_000]
        save(folder / f"small_{name}", {f"layer_{i}/kernel": part for i, part in enumerate(small)})


def _tenfold(folder: Path) -> None:
    """One tensor of 10 GiB, written in ten slices of the same values."""
    part = tf.constant(normal((SIDE, SIDE), 0))
    tf.raw_ops.SaveV2(
        prefix=str(folder / "a"),
        tensor_names=["w"] * 10,
        shape_and_slices=[f"{10 * SIDE} {SIDE} {i * SIDE},{SIDE}:-" for i in range(10)],
        tensors=[part] * 10,
    )


def _many_variables(folder: Path) -> None:
    values = tf.constant(normal((4, 4), 0))
    save(folder / "a", {f"block_{i // 100}/layer_{i % 100}/kernel": values for i in range(100_000)})


def _many_runs(folder: Path) -> None:
    for step in range(1, SAVES + 1):
        tensors = {f"layer_{i}/kernel": normal((16, 16), step + i) for i in range(50)}
        save(folder / "run_0" / f"ckpt-{step}", {**tensors, "global_step": np.int64(100 * step)})
    for run in range(1, RUNS):
        shutil.copytree(folder / "run_0", folder / f"run_{run}")


def _long_run(folder: Path) -> None:
    for step in range(1, 201):
        values = normal((1000, 16, 16), step)
        save(folder / f"ckpt-{step}", {f"layer_{i}/kernel": part for i, part in enumerate(values)})


def _events(folder: Path) -> None:
    with tf.compat.v1.Graph().as_default(), tf.compat.v1.summary.FileWriter(str(folder)) as writer:
        for step, loss in enumerate(normal((100_000,), 0)):
            value = tf.compat.v1.Summary.Value(tag="loss", simple_value=loss)
            writer.add_summary(tf.compat.v1.Summary(value=[value]), step)


def _gpt2(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    hf_hub_download("openai-community/gpt2", "model.safetensors", local_dir=folder / "gpt2")


WRITERS: dict[str, Callable[[Path], None]] = {
    writer.__name__[1:]: writer
    for writer in (_large, _tenfold, _many_variables, _many_runs, _long_run, _events, _gpt2)
}


def write(root: Path) -> None:
    for name, writer in WRITERS.items():
        if not (root / name).exists():
            print(f"Writing {root / name}", file=sys.stderr)
            staging = root / "unfinished"
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            writer(staging)
            staging.rename(root / name)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
