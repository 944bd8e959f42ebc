"""Writes what the benchmarks read, with the real frameworks. What exists already is kept."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

SIDE = 16384  # A square of float32 with this side is 1 GiB.
RUNS, SAVES = 200, 50


def normal(shape: tuple[int, ...], seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(0.02)


def save(prefix: Path, tensors: dict[str, Any]) -> None:
    import tensorflow as tf

    prefix.parent.mkdir(parents=True, exist_ok=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(value) for value in tensors.values()],
    )


@cache
def _pair() -> dict[str, Any]:
    a = normal((SIDE, SIDE), 0)
    return {"a": a, "b": a + normal((SIDE, SIDE), 1) / 10}


def _large(folder: Path) -> None:
    for name, values in _pair().items():
        save(folder / name, {"w": values})
    save(folder / "tall", {"w": _pair()["a"].reshape(-1, 1024)})
    save(folder / "transposed", {"weight": _pair()["b"].T})


def _half(folder: Path) -> None:
    for name, values in _pair().items():
        save(folder / name, {"w": values.astype(ml_dtypes.bfloat16)})


def _safetensors(folder: Path) -> None:
    for name, values in _pair().items():
        parts = enumerate(values.reshape(64, 2048, 2048))
        save_file({f"layer.{i}.weight": part for i, part in parts}, folder / f"{name}.safetensors")


def _small(folder: Path) -> None:
    for name, values in _pair().items():
        parts = enumerate(values.reshape(-1, 32, 32)[:20_000])
        save(folder / name, {f"layer_{i}/kernel": part for i, part in parts})


def _runs(folder: Path) -> None:
    """Two runs of six saves of 80 MiB, with tensors larger and smaller than a block."""
    shapes: dict[str, tuple[int, ...]] = {"embedding": (8192, 1024)}
    for layer in range(12):
        shapes |= {f"layer_{layer}/kernel": (1024, 1024), f"layer_{layer}/bias": (1024,)}
    for run, rate in (("a", 0.01), ("b", 0.02)):
        weights = {name: normal(shape, seed) for seed, (name, shape) in enumerate(shapes.items())}
        for step in range(1, 7):
            weights = {name: w + rate * normal(w.shape, 100 + step) for name, w in weights.items()}
            save(folder / run / f"ckpt-{step}", weights)


def _tenfold(folder: Path) -> None:
    """One tensor of 10 GiB, written in ten slices of the same values."""
    import tensorflow as tf

    part = tf.constant(_pair()["a"])
    tf.raw_ops.SaveV2(
        prefix=str(folder / "a"),
        tensor_names=["w"] * 10,
        shape_and_slices=[f"{10 * SIDE} {SIDE} {i * SIDE},{SIDE}:-" for i in range(10)],
        tensors=[part] * 10,
    )


def _many_variables(folder: Path) -> None:
    values = normal((4, 4), 0)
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
    import tensorflow as tf

    with tf.compat.v1.Graph().as_default(), tf.compat.v1.summary.FileWriter(str(folder)) as writer:
        for step, loss in enumerate(normal((100_000,), 0)):
            value = tf.compat.v1.Summary.Value(tag="loss", simple_value=loss)
            writer.add_summary(tf.compat.v1.Summary(value=[value]), step)


def _gpt2(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    hf_hub_download("openai-community/gpt2", "model.safetensors", local_dir=folder / "gpt2")


WRITERS: dict[str, Callable[[Path], None]] = {
    writer.__name__[1:]: writer
    for writer in (
        _large,
        _half,
        _safetensors,
        _small,
        _runs,
        _tenfold,
        _many_variables,
        _many_runs,
        _long_run,
        _events,
        _gpt2,
    )
}


def require(root: Path, names: Iterable[str]) -> None:
    """Write the folders that are missing, in a process that takes TensorFlow away as it ends."""
    if missing := [name for name in dict.fromkeys(names) if not (root / name).exists()]:
        subprocess.run([sys.executable, "-m", "benchmarks.data", root, *missing], check=True)
        os.sync()  # Writing back in the background would slow the first rows.


def _write(root: Path, names: Iterable[str]) -> None:
    for name in names:
        print(f"Writing {root / name}", file=sys.stderr)
        staging = root / "unfinished"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        WRITERS[name](staging)
        staging.rename(root / name)


if __name__ == "__main__":
    _write(Path(sys.argv[1]), sys.argv[2:])
