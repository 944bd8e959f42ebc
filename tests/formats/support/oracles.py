"""What each framework reads from a checkpoint that the tests did not write."""

import collections
import io
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np

from tests.formats.support import samples

_STORAGES = {
    "Bool": bool,
    "Byte": "u1",
    "Char": "i1",
    "Short": "i2",
    "Int": "i4",
    "Long": "i8",
    "Half": "f2",
    "BFloat16": ml_dtypes.bfloat16,
    "Float": "f4",
    "Double": "f8",
}


def framework_values(format_name: str, path: str) -> dict[str, np.ndarray]:
    if format_name == "safetensors":
        from safetensors.numpy import load_file

        return load_file(path)
    if format_name == "NumPy":
        return dict(np.load(path))
    if format_name == "Keras":
        return samples.datasets(Path(path))
    return dict(_arrays(_unpickled(Path(path))))


def _arrays(saved, path=()):
    """The tensors in plain containers. Those inside other objects have no key to go by."""
    if isinstance(saved, _View):
        yield "/".join(path) or "tensor", saved.values()
    elif isinstance(saved, dict | list | tuple):
        for key, value in saved.items() if isinstance(saved, dict) else enumerate(saved):
            yield from _arrays(value, (*path, str(key)))


class _Anything:
    def __init__(self, *args):
        pass

    def __setstate__(self, state):
        pass

    def __setitem__(self, key, value):
        pass


class _View:
    def __init__(self, storage, offset, shape, strides, *rest):
        self._parts = storage, offset, shape, strides

    def values(self):
        storage, offset, shape, strides = self._parts
        flat = np.frombuffer(storage["data"], storage["dtype"])[offset:]
        return flat[sum(np.ix_(*(np.arange(n) * s for n, s in zip(shape, strides, strict=True))))]


class _Unpickler(pickle.Unpickler):
    """Python's own unpickler with NumPy in PyTorch's place: it shares no code with the package."""

    def __init__(self, stream, storages):
        super().__init__(stream, encoding="latin-1")
        self._storages = storages

    def find_class(self, module, name):
        if name.endswith("Storage"):
            return np.dtype(_STORAGES[name.removesuffix("Storage")])
        if name.startswith("_rebuild"):
            return _View if name.startswith("_rebuild_tensor") else lambda tensor, *rest: tensor
        return collections.OrderedDict if name == "OrderedDict" else _Anything

    def persistent_load(self, record):
        return self._storages.setdefault(record[2], {"dtype": record[1]})


def _unpickled(path: Path):
    storages = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            root = archive.namelist()[0].partition("/")[0]
            saved = _Unpickler(io.BytesIO(archive.read(f"{root}/data.pkl")), storages).load()
            for key, storage in storages.items():
                storage["data"] = archive.read(f"{root}/data/{key}")
        return saved
    with path.open("rb") as stream:
        *_, saved, keys = (_Unpickler(stream, storages).load() for _ in range(5))
        for key in keys:
            count = int.from_bytes(stream.read(8), "little")
            storages[key]["data"] = stream.read(count * storages[key]["dtype"].itemsize)
    return saved
