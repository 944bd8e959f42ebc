"""One checkpoint of every format, each with what its own framework says is in it."""

import hashlib
import io
import json
import os
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import ml_dtypes
import numpy as np

from tests.formats.support import gguf_samples, jax_samples, rank_samples

PYTORCH = Path(__file__).parents[2] / "fixtures" / "pytorch"
LARGE = (np.arange(128 * 128, dtype=np.float32) % 251).reshape(128, 128)
PLAIN_TYPES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64"),
)
_GGUF_TYPES = ("int8", "int16", "int32", "int64", "float16", "float32", "float64")


class Sample(NamedTuple):
    #: What to open. Its folder holds nothing but this checkpoint.
    path: Path
    #: Key -> its `description`.
    expected: dict[str, dict]
    #: The file with most of the values, and the key of `LARGE` if that can be read by range.
    data_file: Path
    large: str | None = None


def description(values) -> dict:
    values = np.array(values, object) if isinstance(values, bytes) else np.asarray(values)
    is_text = values.dtype == object
    data = repr(values.tolist()).encode() if is_text else values.astype(values.dtype.name).tobytes()
    return {
        "dtype": values.dtype.name,
        "shape": list(values.shape),
        "sha256": hashlib.sha256(data).hexdigest()[:16],
    }


def described(arrays) -> dict[str, dict]:
    return {key: description(values) for key, values in arrays.items()}


def contents(checkpoint) -> dict[str, dict]:
    """Every variable that has values, as `described` would give it."""
    return described({v.key: v[...] for v in checkpoint if not v.problem})


def files_below(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))


def settle(folder: Path) -> None:
    """Age the files, so that damage is not taken for a save in progress."""
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))


def arrays(*extra_types: str) -> dict[str, np.ndarray]:
    values = np.arange(24).reshape(2, 3, 4) * 37 % 101 - 50
    typed = {
        name: values.astype(getattr(ml_dtypes, name, name)) for name in PLAIN_TYPES + extra_types
    }
    odd = {"scalar": np.array(2.5, np.float32), "empty": np.zeros((0, 3), np.float32)}
    return {"large": LARGE, **typed, **odd}


def rezip(path: Path, compression=zipfile.ZIP_STORED, change=lambda name, data: data) -> None:
    """Write the archive again, with checksums that fit what `change` made of its members."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old:
        members = {name: change(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, data in members.items():
            if data is not None:
                new.writestr(name, data)


def datasets(path: Path) -> dict[str, np.ndarray]:
    """What h5py reads from an HDF5 file or a .keras archive."""
    is_archive = zipfile.is_zipfile(path)
    stored = io.BytesIO(zipfile.ZipFile(path).read("model.weights.h5")) if is_archive else path
    found = {}

    def add(key, item):
        if isinstance(item, h5py.Dataset):
            is_bfloat16 = item.attrs.get("dtype") == "bfloat16"
            found[key] = np.array(item).view(ml_dtypes.bfloat16) if is_bfloat16 else item[()]

    with h5py.File(stored, "r") as file:
        file.visititems(add)
    return found


def tensorflow_values(prefix) -> dict[str, np.ndarray]:
    import tensorflow as tf

    types = tf.compat.v1.train.NewCheckpointReader(str(prefix)).get_variable_to_dtype_map()
    # The reader's own get_tensor refuses several kinds of V1 tensor.
    restored = tf.raw_ops.RestoreV2(
        prefix=str(prefix),
        tensor_names=list(types),
        shape_and_slices=[""] * len(types),
        dtypes=list(types.values()),
    )
    return {key: tensor.numpy() for key, tensor in zip(types, restored, strict=True)}


def save_graph(prefix: Path, values, *, version: int, shards: int = 1, step=None) -> str:
    """Save with TF1's Saver, with a partitioned variable too. Gives the path that it returns."""
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default():
        for number, (name, value) in enumerate(values.items()):
            with tf.device(f"/cpu:{number % shards}"):
                tf.Variable(value, name=name)
        tf.get_variable("parts", (7, 3), partitioner=tf.fixed_size_partitioner(3))
        saver = tf.train.Saver(write_version=version, sharded=shards > 1)
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": shards})) as session:
            session.run(tf.global_variables_initializer())
            return saver.save(session, str(prefix), step, write_meta_graph=False, write_state=False)


def _tensorflow(version: int, shards: int) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        values = arrays("bfloat16") if version == 2 else arrays()
        values["text"] = np.array([[b"a", b""], [b"\xff\0", b"longer"]], object)
        saved = save_graph(folder / "model.ckpt", values, version=version, shards=shards)
        expected = described(tensorflow_values(saved) | values)
        return Sample(folder / "model.ckpt", expected, _largest(folder), "large")

    return write


def _largest(folder: Path) -> Path:
    return max(folder.iterdir(), key=lambda path: path.stat().st_size)


def _keras(
    library: str, name: str, *, deflated: bool = False, **options
) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        keras = __import__(library)
        layers = [keras.layers.Dense(128, name="large"), keras.layers.BatchNormalization()]
        layers += [keras.layers.Dense(100, dtype="float16"), keras.layers.Dense(2, dtype="float64")]
        if library == "keras" and name != "model.h5":
            layers.append(keras.layers.Dense(3, dtype="bfloat16"))
        model = keras.Sequential([keras.Input((128,)), *layers])
        layers[0].kernel.assign(LARGE)
        path = folder / name
        (model.save_weights if ".weights." in name else model.save)(str(path), **options)
        if deflated:
            rezip(path, zipfile.ZIP_DEFLATED)
        stored = [file for file in folder.iterdir() if file.suffix != ".json"]
        found = {key: values for file in stored for key, values in datasets(file).items()}
        assert len(found) == len(model.weights)
        (large,) = (key for key, values in found.items() if values.shape == LARGE.shape)
        return Sample(path, described(found), _largest(folder), None if deflated else large)

    return write


def _chunked_hdf5(folder: Path) -> Sample:
    """As h5repack leaves a file."""
    path = folder / "model.h5"
    with h5py.File(path, "w", libver="latest") as file:
        file.attrs["layer_names"] = ["layer"]
        for key, values in arrays().items():
            options = {"compression": "gzip", "fletcher32": True} if values.size > 1 else {}
            file.create_dataset(f"layer/{key}", data=values, **options)
        file["layer/big_endian"] = LARGE.astype(">f4")
        file["layer/text"] = ["a", "longer"]
    return Sample(path, described(datasets(path)), path, "layer/big_endian")


def _safetensors(folder: Path) -> Sample:
    from safetensors.numpy import save_file

    values, path = arrays("bfloat16", "uint64"), folder / "model.safetensors"
    save_file(values, path)
    return Sample(path, described(values), path, "large")


def _npz(save) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        values, path = arrays("uint16", "complex128"), folder / "weights.npz"
        values["column_major"] = np.asfortranarray(values["float32"])
        values["big_endian"] = values["complex64"].astype(">c8")
        save(path, **values, text=np.array([["a", ""], ["é", "longer"]]))
        values["text"] = np.array([[b"a", b""], ["é".encode(), b"longer"]], object)
        return Sample(path, described(values), path, "large" if save is np.savez else None)

    return write


def pytorch_expected() -> dict[str, dict[str, dict]]:
    return json.loads((PYTORCH / "expected.json").read_text())


def _committed(name: str, large=None, *, deflated: bool = False) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        source = PYTORCH / name
        for file in (
            [source] if source.parent == PYTORCH or ".ckpt" in name else source.parent.iterdir()
        ):
            shutil.copy(file, folder)
        if deflated:
            rezip(folder / source.name, zipfile.ZIP_DEFLATED)
        shards = sorted(folder.glob("*-of-*"))
        path = folder / source.name
        return Sample(path, pytorch_expected()[name], shards[1] if shards else path, large)

    return write


def _jax(place: str) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        path = jax_samples.copy(place, folder)
        if path.is_file():
            path = path.rename(folder / "flax_model.msgpack")
        data_file = max(files_below(folder), key=lambda file: file.stat().st_size)
        return Sample(path, jax_samples.EXPECTED[place], data_file, "large")

    return write


def _gguf(**options) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        values = {name: array for name, array in arrays().items() if name in _GGUF_TYPES}
        values |= {kind.name: gguf_samples.random_blocks(kind) for kind in gguf_samples.SOME_TYPES}
        values["large"] = LARGE
        gguf_samples.write(
            folder / "model.gguf", values, metadata=gguf_samples.add_settings, **options
        )
        parts = sorted(folder.iterdir())
        return Sample(parts[0], described(gguf_samples.values_in(*parts)), parts[-1], "large")

    return write


def _ranks(place: str, data_file: str) -> Callable[[Path], Sample]:
    def write(folder: Path) -> Sample:
        first = min(rank_samples.copy(place, folder).iterdir())
        kept = first if first.name != data_file else max(folder.iterdir())
        return Sample(kept, rank_samples.expected(place), folder / data_file)

    return write


WRITERS: dict[str, Callable[[Path], Sample]] = {
    "tensorflow-v2": _tensorflow(2, 1),
    "tensorflow-v2-sharded": _tensorflow(2, 2),
    "tensorflow-v1": _tensorflow(1, 1),
    "tensorflow-v1-sharded": _tensorflow(1, 2),
    "keras-weights": _keras("keras", "model.weights.h5"),
    "keras-sharded": _keras("keras", "model.weights.json", max_shard_size=70_000 / 2**30),
    "keras-archive": _keras("keras", "model.keras"),
    "keras-archive-deflated": _keras("keras", "model.keras", deflated=True),
    "keras-legacy": _keras("keras", "model.h5"),
    "keras2-archive": _keras("tf_keras", "model.keras"),
    "keras2-legacy": _keras("tf_keras", "model.hdf5"),
    "hdf5-chunked": _chunked_hdf5,
    "safetensors": _safetensors,
    "safetensors-torch-types": _committed("types.safetensors"),
    "safetensors-sharded": _committed("sharded-safetensors/model.safetensors.index.json"),
    "trainer": _committed("trainer/checkpoint-5/model.safetensors"),
    "pytorch": _committed("layouts.pt", "large"),
    "pytorch-deflated": _committed("layouts.pt", deflated=True),
    "pytorch-legacy": _committed("layouts-legacy.pth", "large"),
    "pytorch-tar": _committed("tar.pth"),
    "pytorch-objects": _committed("objects.pt"),
    "pytorch-sharded": _committed("sharded-bin/pytorch_model.bin.index.json"),
    "lightning": _committed("lightning/version_0/checkpoints/epoch=0-step=4.ckpt"),
    "npz": _npz(np.savez),
    "npz-compressed": _npz(np.savez_compressed),
    **{name: _jax(place) for name, place in jax_samples.PLACES.items()},
    "gguf": _gguf(),
    "gguf-sharded": _gguf(split_max_tensors=4),
    **{name: _ranks(*place) for name, place in rank_samples.PLACES.items()},
}


def copy_of(sample: Sample, folder: Path) -> Sample:
    shutil.copytree(sample.path.parent, folder, dirs_exist_ok=True)
    data_file = folder / sample.data_file.relative_to(sample.path.parent)
    return sample._replace(path=folder / sample.path.name, data_file=data_file)
