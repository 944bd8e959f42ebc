"""Checkpoints with known values, written by TensorFlow."""

import os
import time

import numpy as np

MARKUP = '<img src=x onerror="window.top.hacked=1">'
HOSTILE_RUN = f"run[1] 实验 & #a+b {MARKUP}"
HOSTILE_NAME = f'"]; import os #\\ {MARKUP}'
LONG_NAME = "/".join(["a_rather_long_scope"] * 10) + "/kernel"

_random = np.random.default_rng(0)
MATRIX = _random.normal(size=(600, 40)).astype("float32")
CUBE = np.arange(4 * 5 * 6, dtype="int32").reshape(4, 5, 6)
KERNEL = _random.normal(size=(3, 3, 4, 8)).astype("float32")
MOVED = MATRIX.copy()
MOVED[500:510] += 0.5
MOVED[77, 12] += 9


def save(prefix, tensors):
    import tensorflow as tf

    prefix.parent.mkdir(parents=True, exist_ok=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )


def data_file(prefix):
    return prefix.with_name(f"{prefix.name}.data-00000-of-00001")


def _write_kinds(run):
    for step, matrix in ((1, MATRIX), (2, MOVED), (3, MATRIX * 100)):
        tensors = {
            "dense/matrix": matrix,
            "dense/matrix/Adam": matrix / 2,
            "dense/vector": np.arange(5000, dtype="float32"),
            "conv/kernel": KERNEL,
            "cube": CUBE,
            "huge_integers": np.array([2**63 - 1, -(2**53) - 1]),
            "words": np.array([MARKUP.encode(), "权重".encode()], object),
            "scalar": np.float32(2.5),
            "empty": np.zeros((0, 3), "float32"),
        }
        save(run / f"model-{step}", tensors)


def _write_large(run):
    noise = _random.normal(size=(4000, 1500)).astype("float32")
    noise[3210, 987] = np.nan
    noise[123, 456] = 1000
    tall = np.arange(20_000_000, dtype="int32").reshape(-1, 2)
    save(run / "model-1", {"noise": noise, "tall": tall})


def _write_relatives(logdir):
    square = MATRIX[:40]
    save(
        logdir / "source/model-1",
        {
            "block/same": CUBE.astype("float32"),
            "block/moved": MATRIX,
            "block/nudged": KERNEL,
            "fc/kernel": square[:, :8],
            "vocabulary": MATRIX[100:110],
            "old_gate": MATRIX[200],
        },
    )
    save(
        logdir / "target/model-1",
        {
            "block/same": CUBE.astype("float32"),
            "block/moved": MOVED,
            "block/nudged": KERNEL + np.float32(1e-5),
            "fc.weight": square[:, :8].T,
            "vocabulary": MATRIX[100:115],
            "new_gate": MATRIX[201],
        },
    )


def _write_damaged(run):
    for step in (1, 2, 3):
        save(run / f"model-{step}", {"first": MATRIX, "second": KERNEL})
    flipped = bytearray(data_file(run / "model-2").read_bytes())
    flipped[100] ^= 0xFF
    data_file(run / "model-2").write_bytes(flipped)
    data_file(run / "model-3").write_bytes(flipped[:-100])


def write_all(logdir):
    _write_kinds(logdir / "kinds")
    _write_large(logdir / "large")
    _write_relatives(logdir)
    _write_damaged(logdir / "damaged")
    hostile = {HOSTILE_NAME: MATRIX, LONG_NAME: KERNEL, "a" * 60 + "!": CUBE}
    save(logdir / "plain/model-1", hostile)
    (logdir / "plain").rename(logdir / HOSTILE_RUN)


def age(logdir):
    """Makes the files a day old: a short file that was touched just now is "being written"."""
    for path in logdir.rglob("*"):
        os.utime(path, (time.time() - 86_400,) * 2)
