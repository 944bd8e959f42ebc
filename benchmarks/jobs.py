"""The timed work, ours and the peers'. Each job runs in a process of its own, after its imports:

    python -m benchmarks.jobs JOB PATH...

and prints its seconds, its CPU time, its peak memory above idle and its answer.
"""

import contextlib
import io
import json
import re
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import tb_ckpt_plugin as ours
from tb_ckpt_plugin.analysis.tensor.distributions import distribution
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.questions.history import HistoryRequest, history
from tb_ckpt_plugin.storage.ranges import new_buffer
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.engine import Engine

WINDOW = np.s_[9000:9064, 500:564]
Answer = list[float]


def _load(prefix: str) -> Any:
    return sys.modules["tensorflow"].train.load_variable(prefix, "w")


def _dot(x: Any, y: Any) -> float:
    """Summed in float64, which the answer needs, but without a float64 copy."""
    return float(np.einsum("i,i", x.ravel(), y.ravel(), dtype=float))


def our_window(prefix: str) -> Answer:
    return [float(x) for x in ours.open_checkpoint(prefix)["w"][WINDOW].flat]


def peer_window(prefix: str) -> Answer:
    return [float(x) for x in _load(prefix)[WINDOW].flat]


def our_column(prefix: str) -> Answer:
    return [float(ours.open_checkpoint(prefix)["w"][:, 7].sum(dtype=float))]


def peer_column(prefix: str) -> Answer:
    return [float(_load(prefix)[:, 7].sum(dtype=float))]


def our_summary(prefix: str) -> Answer:
    summary = ours.summarize(ours.open_checkpoint(prefix)["w"])
    return [summary.min or 0, summary.max or 0, summary.mean or 0, summary.std or 0]


def our_statistics(prefix: str) -> Answer:
    variable = ours.open_checkpoint(prefix)["w"]
    s = ours.summarize(variable)
    numbers: list[Any] = [s.min, s.max, s.mean, s.std, s.zeros, s.nans, s.infs]
    return [*numbers, *ours.histogram(variable, 64)[0].tolist()]


def peer_statistics(prefix: str) -> Answer:
    """The deviation comes from a dot product, which spares the copy that `x.std()` makes."""
    x = _load(prefix)
    mean = x.mean(dtype=float)
    std = np.sqrt(_dot(x, x) / x.size - mean**2)
    numbers = [x.min(), x.max(), mean, std, (x == 0).sum(), np.isnan(x).sum(), np.isinf(x).sum()]
    return [float(number) for number in (*numbers, *np.histogram(x, 64)[0])]


def our_comparison(a: str, b: str) -> Answer:
    rows = ours.compare(ours.open_checkpoint(a), ours.open_checkpoint(b)).rows
    metrics = [(row.max_abs, row.rel_l2, row.cosine, row.changed) for row in rows]
    return [float(total) for total in np.sum(np.array(metrics, float), axis=0)]


def peer_comparison(a: str, b: str, *, transposed: bool = False) -> Answer:
    readers = [sys.modules["tensorflow"].train.load_checkpoint(prefix) for prefix in (a, b)]
    metrics = []
    for key_a, key_b in zip(*(sorted(r.get_variable_to_shape_map()) for r in readers), strict=True):
        x, y = readers[0].get_tensor(key_a), readers[1].get_tensor(key_b)
        y = np.ascontiguousarray(y.T) if transposed else y
        delta, xx = y - x, _dot(x, x)
        relative, cosine = np.sqrt(_dot(delta, delta) / xx), _dot(x, y) / np.sqrt(xx * _dot(y, y))
        metrics.append((np.abs(delta).max(), relative, cosine, np.count_nonzero(delta)))
    return [float(total) for total in np.sum(np.array(metrics, float), axis=0)]


def peer_transposed(a: str, b: str) -> Answer:
    return peer_comparison(a, b, transposed=True)


def our_shapes(prefix: str) -> Answer:
    shapes = ours.open_checkpoint(prefix).shapes()
    return [len(shapes), *shapes["block_7/layer_7/kernel"]]


def peer_shapes(prefix: str) -> Answer:
    shapes = dict(sys.modules["tensorflow"].train.list_variables(prefix))
    return [len(shapes), *shapes["block_7/layer_7/kernel"]]


def our_cached_statistics(prefix: str) -> Answer:
    """As the tab and the command ask for them: through the cache on disk."""
    found = distribution(ours.open_checkpoint(prefix)["w"].tensor, Engine().scanner())
    return [found.summary.l2, *found.histogram.counts]


def our_history(run: str) -> Answer:
    """As the tab asks for it."""
    engine = Engine()
    listed = Catalog([SearchRoot(run)], engine.cache).run(".")
    answer = history(listed, HistoryRequest(metric="norm"), engine.scanner(), None)
    return [sum(value or 0 for column in answer.columns for value in column.values or ())]


def our_scalars(path: str) -> Answer:
    from tb_ckpt_plugin.scalars.event_files import read_events
    from tb_ckpt_plugin.storage.files import list_folder

    folder = list_folder(path)
    [file] = filter(None, map(folder.file, folder.names))
    values = read_events(file).scalars["loss"].values
    return [len(values), float(values.sum())]


def peer_scalars(path: str) -> Answer:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    points = EventAccumulator(path, {"scalars": 0}).Reload().Scalars("loss")
    return [len(points), sum(point.value for point in points)]


def peer_history(run: str) -> Answer:
    """The norm of each variable, and its change from the save before."""
    total, before = 0.0, dict[str, Any]()
    for step in range(1, len(list(Path(run).glob("*.index"))) + 1):
        reader = sys.modules["tensorflow"].train.load_checkpoint(f"{run}/ckpt-{step}")
        for key in reader.get_variable_to_shape_map():
            x = reader.get_tensor(key)
            total += np.sqrt(_dot(x, x))
            if key in before:
                delta = x - before[key]
                _dot(delta, delta)
            before[key] = x
    return [total]


def our_command(*arguments: str) -> Answer:
    """The bytes that a command reads, as Linux counts them."""
    from tb_ckpt_plugin.cli.main import main

    before = _counter("io", "rchar")
    with contextlib.redirect_stdout(io.StringIO()):
        if main([*arguments, "--json"]) > 1:
            raise SystemExit(f"tb-ckpt {' '.join(arguments)} failed")
    return [_counter("io", "rchar") - before]


def just_read(*prefixes: str) -> Answer:
    """The floor for any scan: its bytes into one reused buffer, on one thread."""
    buffer, total = new_buffer(1 << 20).data, 0
    for prefix in prefixes:
        with open(f"{prefix}.data-00000-of-00001", "rb", buffering=0) as file:
            while count := file.readinto(buffer):
                total += count
    return [total]


def _counter(file: str, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self", file).read_text())[0])


def main(name: str, *paths: str) -> None:
    job: Callable[..., Answer] = globals()[name]
    if name.startswith("peer"):
        import_module("tensorflow")
    for module in (
        "ml_dtypes",
        "tb_ckpt_plugin.formats.tensorflow.bundle_index",
        "tb_ckpt_plugin.api",
    ):
        import_module(module)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle, start, cpu_start = _counter("status", "VmRSS"), time.perf_counter(), time.process_time()
    answer = job(*paths)
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    mebibytes = (_counter("status", "VmHWM") - idle) / 1024
    print(json.dumps({**times, "mebibytes": mebibytes, "answer": answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
