"""The checkpoints that the cases ask about, written by the real libraries from fixed numbers."""

import os
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

_FIXTURES = Path(__file__).parents[1] / "fixtures"
_LONG_AGO = 1_600_000_000


def numbers(*shape, seed=0):
    """Multiples of 1/64 in about -1 to 1, which every machine stores and adds alike."""
    index = np.arange(np.prod(shape, dtype=int)) + 11 * seed
    return (((index * index * 7 + index * 31) % 127 - 63) / 64).astype("float32").reshape(shape)


def save(path, tensors):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **tensors)
    else:
        save_file({name: np.array(value, order="C") for name, value in tensors.items()}, path)


def _cut(path):
    path.write_bytes(path.read_bytes()[:-8])


def _write_tensorflow(root):
    import tensorflow as tf

    def write_run(run, saves):
        model = tf.Module()
        model.kernel = tf.Variable(numbers(3, 2), name="dense/kernel")
        model.bias = tf.Variable(numbers(2), name="dense/bias")
        step = tf.Variable(0, dtype=tf.int64, name="step", trainable=False)
        checkpoint = tf.train.Checkpoint(model=model, step=step)
        for number, kernel in enumerate(saves, 1):
            model.kernel.assign(kernel)
            model.bias.assign(numbers(2) + number / 8)
            step.assign(100 * number)
            checkpoint.save(str(root / run / "ckpt"))
        return model

    def write_named(prefix, tensors):
        (root / prefix).parent.mkdir(parents=True, exist_ok=True)
        tf.raw_ops.SaveV2(
            prefix=str(root / prefix),
            tensor_names=list(tensors),
            shape_and_slices=[""] * len(tensors),
            tensors=list(tensors.values()),
        )

    kernel = numbers(3, 2)
    with_nan = kernel.copy()
    with_nan[2, 1] = np.nan
    model = write_run("logs/base", [kernel, kernel + 0.125, kernel + 0.25])
    write_run("logs/nan", [kernel, kernel - 0.125, with_nan])
    tf.saved_model.save(model, str(root / "layouts/served/export/123"))
    for name, shift in (("a", 0), ("b", 1)):
        tensors = {"w": kernel, "w/Adam": kernel + shift, "global_step": np.int64(7)}
        write_named(f"slots/{name}", tensors)
    write_named("logs/text/model", {"words": np.array([b"plain", b"=1+1", b"nul\0"], object)})
    for run in ("flipped", "cut"):
        write_run(f"logs/{run}", [kernel, kernel + 0.125])
    _cut(root / "logs/cut/ckpt-2.data-00000-of-00001")
    data = root / "logs/flipped/ckpt-2.data-00000-of-00001"
    stored = bytearray(data.read_bytes())
    stored[stored.index((kernel + 0.125).tobytes())] ^= 1
    data.write_bytes(stored)
    (root / "layouts/events").mkdir()
    tf.summary.create_file_writer(str(root / "layouts/events")).close()
    write_named("layouts/events/checkpoints/ckpt-3", {"w": kernel})
    write_named("layouts/folders/step_7/model", {"w": kernel})


def _write_keras(folder):
    import keras

    layers = [keras.layers.Dense(2, name="first"), keras.layers.BatchNormalization(name="norm")]
    model = keras.Sequential([keras.Input((3,)), *layers], name="net")
    model.set_weights([numbers(*w.shape, seed=i) for i, w in enumerate(model.weights)])
    folder.mkdir()
    model.save_weights(folder / "net.weights.h5")
    model.save(folder / "net.keras")
    model.save(folder / "legacy.h5")


def _write_values(folder):
    tensors = {
        "matrix": numbers(4, 3),
        "cube": np.arange(12, dtype="int32").reshape(2, 2, 3),
        "odd": np.array([np.nan, np.inf, -np.inf, 0, 1.5], "float32"),
        "void": np.full(2, np.nan),
        "huge": np.array([2**53 + 1, -3]),
        "complex": np.array([3 + 4j, -1j], "complex64"),
        "flags": np.array([True, False]),
        "scalar": np.float64(2.5),
        "empty": np.zeros((0, 3), "float32"),
        "thirds": np.array([1 / 3, 2 / 3]),
        "spread": np.array([1e-7, 1.0]),
        "long": np.arange(10_000, 11_001, dtype="int32"),
    }
    save(folder / "kinds.npz", tensors)
    save(folder / "narrow.safetensors", {"half": numbers(3).astype(ml_dtypes.bfloat16)})
    save(folder / "large.safetensors", {"bytes": np.zeros(1_000_001, "uint8")})


def _write_pairs(folder):
    w = numbers(3, 2)
    statuses = {
        "same": (w, w),
        "moved": (w + 2, w + 2.25),
        "nudged": (w + 3, w + 3 + 2**-10),
        "from_zero": (0 * w, w + 4),
        "grown": (numbers(2, 2, seed=5), numbers(3, 2, seed=5)),
    }
    a, b = ({name: pair[side] for name, pair in statuses.items()} for side in (0, 1))
    save(folder / "a.npz", {**a, "old_gate": numbers(5, seed=1)})
    save(folder / "b.npz", {**b, "new_gate": numbers(5, seed=2)})
    inferred = {
        "separators": ({"fc/bias": w[0]}, {"fc.bias": w[0] + 1}),
        "synonyms": ({"norm/gamma": w[0]}, {"norm.weight": w[0] + 1}),
        "numbering": (
            {"dense_3/kernel": w, "dense_4/kernel": w[:2]},
            {"dense/kernel": w + 1, "dense_1/kernel": w[:2] + 1},
        ),
        "prefix": ({"module.fc.weight": w}, {"fc.weight": w + 1}),
        "contents": ({"before": numbers(8, 8)}, {"after": numbers(8, 8)}),
        "axes": ({"fc/kernel": w}, {"fc.weight": w.T}),
        "types": ({"w": w}, {"w": w.astype("float64")}),
    }
    for name, sides in inferred.items():
        for letter, tensors in zip("ab", sides, strict=True):
            save(folder / name / f"{letter}.safetensors", tensors)


def _write_findings(folder):
    w, v, zero = numbers(8, 8), numbers(8, 4, seed=3), np.zeros((4, 4), "float32")
    norm = {"fc.weight": w, "bn.weight": v[0], "bn.running_var": v[1] + 2}
    runs = {
        "jump": [{"w": w}, {"w": w * 16}],
        "members": [{"w": w, "old": v[0], "v": v}, {"w": w + 0.125, "new": v, "v": v[:7]}],
        "renamed": [{"dense/kernel": w}, {"dense_1/kernel": w + 0.125}],
        "identical": [{"w": w}, {"w": w}],
        "statistics": [{**norm, "bn.running_mean": v[2] + shift} for shift in (0, 0.125)],
        "still": [
            {"w": w + i / 64, "frozen": v, "stops": v.T + min(i, 2) / 64, "zero": zero}
            for i in range(6)
        ],
    }
    for run, saves in runs.items():
        for number, tensors in enumerate(saves, 1):
            save(folder / run / f"model-{number}.safetensors", tensors)


def _write_layouts(folder):
    for seed, name in enumerate(
        [
            *("top-1", "trainer/checkpoint-500/model", "parts/checkpoint-500/unet/model"),
            *("trials/3/ckpt-100", "seeds/1/best", "ckpts/100/model", "named/step_1/model"),
            *("spaced/500/model", "spaced/1000/model", "counted/0/model", "counted/1/model"),
            *("padded/00001/model", "folds/fold_1", "folds/fold_2"),
            *("dated/model-2024-01-31", "dated/model-2024-02-01"),
            *("gan/generator-100", "gan/generator-200", "gan/generator-1000"),
            *("gan/discriminator-100", "gan/discriminator-200", "gan/best"),
        ]
    ):
        save(folder / f"{name}.safetensors", {"w": numbers(2, 2, seed=seed)})
    (folder / "linked").symlink_to("trainer")


def write_all(root):
    for name in ("pytorch", "wrapped"):
        shutil.copytree(_FIXTURES / name, root / name)
    shutil.copytree(_FIXTURES / "pytorch/sharded-safetensors", root / "logs/shards")
    (root / "logs/shards/model-00002-of-00003.safetensors").unlink()
    save(root / "logs/torn/model.safetensors", {"w": numbers(4)})
    _cut(root / "logs/torn/model.safetensors")
    for run in ("deleted", "rewritten", "writing"):
        save(root / "live" / run / "model.safetensors", {"w": numbers(4)})
    save(root / "logs/pickled/model.npz", {"w": numbers(4), "objects": np.array([{}], object)})
    for step in (1, 2):
        save(root / f"cluster/model-{step}.safetensors", {"w": numbers(300, 200) + step / 8})
    (root / "nothing").mkdir()
    save(root / "foreign/model.safetensors", {"w": numbers(4)})
    (root / "foreign/plain").mkdir()
    (root / "foreign/plain/model.pt").write_bytes(pickle.dumps({"w": list(range(40))}, 4))
    _write_layouts(root / "layouts")
    _write_tensorflow(root)
    _write_keras(root / "keras_files")
    _write_values(root / "logs/values")
    _write_pairs(root / "pairs")
    _write_findings(root / "findings")
    # Dates order checkpoints that have no number, and a short new file counts as being written.
    for position, path in enumerate(sorted(root.rglob("*"))):
        os.utime(path, (_LONG_AGO + position,) * 2)
