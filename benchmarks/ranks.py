"""PyTorch distributed, DeepSpeed and Stable-Baselines3, each beside its library's own reader.

Each side imports its libraries once, and then times every job in a fork of itself.
"""

import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Answer = list[float]
WINDOW = np.s_[1000:1064, 500:564]
#: A checkpoint's path -> its title, and the weight to take a window of.
SETS = {
    "plain": ("PyTorch distributed", "1.weight"),
    "zstd": ("PyTorch distributed with zstd", "1.weight"),
    "zero": ("DeepSpeed ZeRO 3", "1.weight"),
    "agent.zip": ("Stable-Baselines3", "mlp_extractor.policy_net.2.weight"),
}
JOBS = {"listing": "list the shapes", "window": "read a 64x64 window", "scan": "summarize it all"}
#: These are only listed. The others have four tensors, so they show a listing's fixed cost.
_LISTED = {
    "plain-deep": "PyTorch distributed: list 291 tensors from 2 ranks",
    "node": "PyTorch distributed: list 291 tensors from 8 ranks",
    "zero-deep": "DeepSpeed ZeRO 3: list 291 weights from 2 ranks",
    "ranks-100": "PyTorch distributed: list 100 tensors from 1,024 ranks",
}
_FEW, _MANY = "ranks-100", "ranks-1000"
_LIBRARIES = {
    "ours": ("tb_ckpt_plugin", "zstandard"),
    "peer": ("torch.distributed.checkpoint", "deepspeed.utils.zero_to_fp32", "stable_baselines3"),
}


def ours(job: str, path: Path) -> Answer:
    package = import_module("tb_ckpt_plugin")
    checkpoint = package.open_checkpoint(path)
    weights = [variable for variable in checkpoint if variable.role == "weight"]
    if job == "listing":
        return [sum(variable.size for variable in weights)]
    if job == "window":
        return [float(x) for x in checkpoint[SETS[path.name][1]][WINDOW].flat]
    found = list(map(package.summarize, weights))
    return [min(summary.min for summary in found), max(summary.max for summary in found)]


def peer(job: str, path: Path) -> Answer:
    read = {"zero": _read_zero, "agent.zip": _read_agent}.get(
        path.name.removesuffix("-deep"), _read_distributed
    )
    loaders, sizes = read(path)
    if job == "listing":
        return [sum(sizes)]
    if job == "window":
        return [float(x) for x in loaders[SETS[path.name][1]]()[WINDOW].flatten()]
    found = [_summary(load()) for load in loaders.values()]
    return [min(summary[0] for summary in found), max(summary[1] for summary in found)]


def _summary(tensor: Any) -> Answer:
    counts = tensor.isnan().sum(), tensor.isinf().sum(), tensor.count_nonzero()
    moments = import_module("torch").var_mean(tensor, correction=0)
    return [float(x) for x in (*tensor.aminmax(), *moments, *counts)]


#: A function that loads each weight, and their sizes.
Listed = tuple[Mapping[str, Callable[[], Any]], list[int]]


def _read_distributed(path: Path) -> Listed:
    torch, dcp = import_module("torch"), import_module("torch.distributed.checkpoint")
    entries = dcp.FileSystemReader(path).read_metadata().state_dict_metadata

    def load(key: str) -> Any:
        state = {key: torch.empty(entries[key].size)}
        dcp.load(state, checkpoint_id=path, no_dist=True)
        return state[key]

    return {k: partial(load, k) for k in entries}, [e.size.numel() for e in entries.values()]


def _read_zero(path: Path) -> Listed:
    merge = import_module("deepspeed.utils.zero_to_fp32").get_fp32_state_dict_from_zero_checkpoint
    lazy = merge(path.parent, path.name, lazy_mode=True)
    return {k: v.contiguous for k, v in lazy.items()}, [v.shape.numel() for v in lazy.values()]


def _read_agent(path: Path) -> Listed:
    load = import_module("stable_baselines3.common.save_util").load_from_zip_file
    policy = load(path, load_data=False, device="cpu")[1]["policy"]
    return {k: v.detach for k, v in policy.items()}, [v.numel() for v in policy.values()]


def _resident(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def _measure(side: str, job: str, path: Path) -> tuple[float, float, float, Answer]:
    """Seconds, CPU seconds, peak MiB above idle, and the answer."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TB_CKPT_CACHE_DIR"] = cache
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        idle, start, cpu = _resident("VmRSS"), time.perf_counter(), time.process_time()
        answer = (ours if side == "ours" else peer)(job, path)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        return seconds, cpu, _resident("VmHWM") - idle, answer


def _measure_all(side: str, root: Path) -> dict[str, Any]:
    for module in _LIBRARIES[side]:
        import_module(module)
    for name in SETS:  # Both sides import more on first use.
        (ours if side == "ours" else peer)("listing", root / name)
    cases = [(name, job, 3) for name in SETS for job in JOBS]
    cases += [(name, "listing", 3) for name in _LISTED]
    results = {}
    for name, job, rounds in cases + [(_MANY, "listing", 1)] * (side == "ours"):
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            found = [pool.apply(_measure, (side, job, root / name)) for _ in range(rounds)]
        *figures, answers = zip(*found, strict=True)
        results[f"{name} {job}"] = [*map(statistics.median, figures), answers[0]]
    return results


def _row(title: str, own: list[Any], other: list[Any]) -> str:
    cells = " | ".join(f"{side[0] * 1000:,.1f} ms, {side[2]:,.0f} MiB" for side in (own, other))
    return f"| {title} | {cells} | {other[0] / own[0]:,.2f}x | {other[1] / own[1]:,.2f}x |"


def rows(root: Path) -> Iterator[str]:
    def run(module: str, *arguments: str) -> str:
        command = [sys.executable, "-m", module, str(root / "ranks"), *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("benchmarks.rank_data")
    own, other = (json.loads(run("benchmarks.ranks", side).splitlines()[-1]) for side in _LIBRARIES)
    titles = {f"{name} {job}": f"{SETS[name][0]}: {JOBS[job]}" for name in SETS for job in JOBS}
    titles |= {f"{name} listing": title for name, title in _LISTED.items()}
    yield "\n| Job | Ours | Its library | Faster by | In CPU time |\n|---|---|---|---|---|"
    for case, title in titles.items():
        np.testing.assert_array_equal(own[case][3], other[case][3], title)
        yield _row(title, own[case], other[case])
    yield _row("The same, beside ours for 1,000", own[f"{_FEW} listing"], own[f"{_MANY} listing"])


if __name__ == "__main__":
    print(json.dumps(_measure_all(sys.argv[2], Path(sys.argv[1]))))
