"""Orbax, T5X, Flax msgpack and GGUF beside their libraries' own readers. It writes 1.6 GiB."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import processes
from benchmarks.processes import Answer
from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.scan.scanning import Scanner

LAYERS, NORMS, SIDE = 16, 100, 2048
#: One array is a single chunk of 256 MiB, as an unsharded one is. The window is in its middle.
LARGE = (8192, 8192)
WINDOW = np.s_[4000:4064, 500:564]
TOKENS, MERGES = 128_256, 280_147


def _write(folder: Path) -> None:
    import gguf
    import orbax.checkpoint as ocp
    from flax import serialization

    chance = np.random.default_rng(0)
    tree = {f"layer_{n}": chance.standard_normal((SIDE, SIDE), np.float32) for n in range(LAYERS)}
    tree |= {f"norm_{n}": chance.standard_normal((1, SIDE), np.float32) for n in range(NORMS)}
    tree["w"] = chance.standard_normal(LARGE, np.float32)
    ocp.PyTreeCheckpointer().save(folder / "orbax", tree, force=True)
    (folder / "flax_model.msgpack").write_bytes(serialization.to_bytes(tree))
    _write_t5x(folder / "checkpoint_1", tree)
    kind = gguf.GGMLQuantizationType.Q8_0
    for name in ("weights", "vocabulary"):
        writer = gguf.GGUFWriter(folder / f"{name}.gguf", "llama")
        if name == "vocabulary":
            writer.add_token_list([f"t{n}" for n in range(TOKENS)])
            writer.add_token_types([1] * TOKENS)
            writer.add_token_merges([f"m{n % 999} {n // 999}" for n in range(MERGES)])
        for key, values in tree.items():
            part = values if name == "weights" else values[:1]
            writer.add_tensor(key, gguf.quants.quantize(part, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _write_t5x(folder: Path, tree: dict[str, Any]) -> None:
    """T5X is not on PyPI, so this calls Flax and TensorStore as its checkpointer does."""
    import tensorstore
    from flax import serialization

    target = {}
    for name, values in tree.items():
        metadata = {"shape": values.shape, "chunks": values.shape, "compressor": {"id": "gzip"}}
        spec = {"driver": "zarr", "kvstore": f"file://{folder}/target.{name}", "metadata": metadata}
        tensorstore.open(spec, dtype=values.dtype, create=True).result()[...] = values
        target[name] = {"driver": "zarr", "kvstore": {"driver": "file", "path": f"target.{name}"}}
    state = {"version": 3, "optimizer": {"target": target}}
    (folder / "checkpoint").write_bytes(serialization.msgpack_serialize(state))


def _statistics(arrays: Any) -> Answer:
    """What a careful user would compute, without a float64 copy."""
    found = []
    for x in arrays:
        squares = np.einsum("i,i", x.ravel(), x.ravel(), dtype=float)
        counts = np.count_nonzero(x == 0), np.count_nonzero(~np.isfinite(x))
        found.append((x.min(), x.max(), x.sum(dtype=float), np.sqrt(squares), *counts))
    return [float(total) for total in np.sum(np.array(found, float), axis=0)]


def _ours(job: str, path: Path) -> Answer:
    checkpoint = open_checkpoint(path)
    if job == "list":
        return [sum(variable.size for variable in checkpoint)]
    if job == "window":
        return [float(x) for x in next(v for v in checkpoint if v.shape == LARGE)[WINDOW].flat]
    # One scan of all the variables, as History makes.
    results: Iterator[Any] = Scanner().run([Summarize(v.tensor) for v in checkpoint])
    found = [(s.min, s.max, s.mean * s.size, s.l2, s.zeros, s.nans + s.infs) for s in results]
    return [float(total) for total in np.sum(np.array(found, float), axis=0)]


def _orbax(job: str, path: Path) -> Answer:
    import orbax.checkpoint as ocp
    import tensorstore

    if job == "list":
        tree = ocp.PyTreeCheckpointer().metadata(path).item_metadata.tree
        return [sum(int(np.prod(leaf.shape)) for leaf in tree.values())]
    if job == "window":  # Orbax restores only whole arrays, so this goes to the layer below it.
        store = {"driver": "ocdbt", "base": f"file://{path}", "path": "w"}
        array = tensorstore.open({"driver": "zarr", "kvstore": store}).result()
        return [float(x) for x in array[WINDOW].read().result().flat]
    return _statistics(ocp.PyTreeCheckpointer().restore(path).values())


def _t5x(job: str, path: Path) -> Answer:
    import tensorstore
    from flax import serialization

    state = serialization.msgpack_restore((path / "checkpoint").read_bytes())
    opening = [
        tensorstore.open({"driver": "zarr", "kvstore": f"file://{path}/target.{name}"})
        for name in (["w"] if job == "window" else state["optimizer"]["target"])
    ]
    arrays = [future.result() for future in opening]
    if job == "list":
        return [sum(array.size for array in arrays)]
    if job == "window":
        return [float(x) for x in arrays[0][WINDOW].read().result().flat]
    reading = [array.read() for array in arrays]
    return _statistics(future.result() for future in reading)


def _flax(job: str, path: Path) -> Answer:
    from flax import serialization

    tree = serialization.msgpack_restore(path.read_bytes())
    if job == "list":
        return [sum(values.size for values in tree.values())]
    if job == "window":
        return [float(x) for x in tree["w"][WINDOW].flat]
    return _statistics(tree.values())


def _gguf(job: str, path: Path) -> Answer:
    import gguf

    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    if job == "list":
        return [sum(tensor.n_elements for tensor in tensors.values())]
    if job == "window":
        rows = gguf.quants.dequantize(tensors["w"].data[WINDOW[0]], tensors["w"].tensor_type)
        return [float(x) for x in rows[:, WINDOW[1]].flat]
    return _statistics(gguf.quants.dequantize(t.data, t.tensor_type) for t in tensors.values())


def _rows(folder: Path) -> list[str]:
    for module in ("orbax.checkpoint", "flax.serialization", "gguf", "zstandard"):
        import_module(module)
    open_checkpoint(folder / "flax_model.msgpack")  # The first call ends our imports.
    jobs = {"list": "list", "window": "open, and read a 64x64 window", "scan": "statistics of all"}
    found = [processes.HEADER]
    for label, peer, name in (
        ("Orbax", _orbax, "orbax"),
        ("T5X", _t5x, "checkpoint_1"),
        ("Flax msgpack", _flax, "flax_model.msgpack"),
        ("GGUF Q8_0", _gguf, "weights.gguf"),
    ):
        for job, title in jobs.items():
            sides = partial(_ours, job, folder / name), partial(peer, job, folder / name)
            found.append(processes.race(f"{label}: {title}", *sides, is_warm=job == "list"))
    path = folder / "vocabulary.gguf"
    sides = partial(_ours, "list", path), partial(_gguf, "list", path)
    return [*found, processes.race("GGUF with a vocabulary of Llama 3's size: list", *sides, 1)]


def rows(root: Path) -> Iterator[str]:
    yield from processes.in_child(_rows, processes.written(root / "jax_and_gguf", _write))
