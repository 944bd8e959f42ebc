"""`tb-ckpt diff --spectra` beside modeldelta, on BERT-base's shapes against a fine-tune.

It writes 0.9 GB. Both run as whole processes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from benchmarks import processes
from benchmarks.processes import Timing

ROUNDS = 3
BIN = Path(sys.executable).parent
WIDTH, INNER, LAYERS, TOKENS = 768, 3072, 12, 30522


def _shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    for name, count in (("word", TOKENS), ("position", 512), ("token_type", 2)):
        yield f"bert.embeddings.{name}_embeddings.weight", (count, WIDTH)
    dense = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    dense |= {"attention.output.dense": (WIDTH, WIDTH), "intermediate.dense": (INNER, WIDTH)}
    dense |= {"output.dense": (WIDTH, INNER)}
    norms = dict.fromkeys(("attention.output.LayerNorm", "output.LayerNorm"), (WIDTH,))
    for layer in range(LAYERS):
        for name, shape in {**dense, **norms}.items():
            yield f"bert.encoder.layer.{layer}.{name}.weight", shape
            yield f"bert.encoder.layer.{layer}.{name}.bias", shape[:1]
    yield "bert.pooler.dense.weight", (WIDTH, WIDTH)


def _write(folder: Path) -> None:
    """The change is noise plus a few strong directions."""
    random = np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return random.standard_normal(shape, np.float32)

    model = {name: normal(*shape) / 25 for name, shape in _shapes()}
    for side in ("base", "tuned"):
        (folder / side).mkdir(parents=True, exist_ok=True)
        save_file(model, folder / side / "model.safetensors")
        for w in model.values() if side == "base" else ():
            strong = normal(len(w), 8) @ normal(8, w.shape[1]) / 2 if w.ndim == 2 else 0
            w += (normal(*w.shape) + strong) / 1000


def _run(command: list[Any], output: Path) -> Timing:
    """With a cold cache of results."""
    with tempfile.TemporaryDirectory() as cache, output.open("w") as file:
        environment = {**os.environ, "TB_CKPT_CACHE_DIR": cache, "HF_HUB_OFFLINE": "1"}
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=file, stderr=subprocess.DEVNULL)
        _, process.returncode, used = os.wait4(process.pid, 0)
    cpu_seconds = used.ru_utime + used.ru_stime
    return Timing(time.perf_counter() - start, cpu_seconds, used.ru_maxrss / 1024, [])


def _row(folder: Path) -> str:
    sides, ours, theirs = [folder / "base", folder / "tuned"], folder / "a.json", folder / "b.json"
    commands = (
        ([sys.executable, BIN / "tb-ckpt", "diff", *sides, "--spectra", "--json"], ours),
        ([BIN / "modeldelta", *sides, "--output", theirs], folder / "log"),
    )
    theirs.unlink(missing_ok=True)  # A failed peer must not pass on an old answer.
    timing = processes.median(_run(*commands[0]) for _ in range(ROUNDS))
    peer_timing = _run(*commands[1])  # It is so far behind that one round settles the matter.
    own = {row["name"]: row["spectrum"] for row in json.loads(ours.read_text())["rows"]}
    modules = [each for each in json.loads(theirs.read_text())["modules"] if each["has_svd"]]
    # The peer works in float32, and estimates the largest matrices.
    np.testing.assert_allclose(
        [own[each["name"]]["largest"] for each in modules],
        [each["top_singular_values"][0] for each in modules],
        rtol=1e-3,
    )
    return processes.row("`diff --spectra` of BERT-base, whole process", timing, peer_timing)


def rows(root: Path) -> Iterator[str]:
    yield processes.HEADER.replace("The library", "modeldelta")
    # A child's peak memory starts from its parent's, so a small process starts the two.
    yield processes.in_child(_row, processes.written(root / "spectra", _write))
