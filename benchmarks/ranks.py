"""PyTorch distributed, DeepSpeed and Stable-Baselines3, each beside its library's own reader."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import tb_ckpt_plugin
from benchmarks import processes, rank_data
from benchmarks.processes import Answer

WINDOW = np.s_[1000:1064, 500:564]
#: A checkpoint's path -> its title, and the weight to take a window of.
_READ = {
    "dcp-wide": ("PyTorch distributed", "1.weight"),
    "dcp-zstd": ("PyTorch distributed with zstd", "1.weight"),
    "zero-wide": ("DeepSpeed ZeRO 3", "1.weight"),
    "agent.zip": ("Stable-Baselines3", "mlp_extractor.policy_net.2.weight"),
}
_JOBS = {"window": "open, and read a 64x64 window", "scan": "statistics of all"}
_LISTED = {
    "dcp-wide": "PyTorch distributed: list 4 weights from 2 ranks",
    "dcp-2": "PyTorch distributed: list Llama's 291 weights from 2 ranks",
    "dcp-8": "The same from 8 ranks",
    "dcp-training": "The same with AdamW's state",
    "dcp-64x291": "PyTorch distributed: list 291 weights from 64 ranks",
    "dcp-1024x100": "PyTorch distributed: list 100 weights from 1,024 ranks",
    "zero-wide": "DeepSpeed ZeRO 3: list 4 weights from 2 ranks",
    "zero-2": "DeepSpeed ZeRO 3: list Llama's 291 weights from 2 ranks",
    "zero-8": "The same from 8 ranks",
    "agent.zip": "Stable-Baselines3: list",
}


def ours(job: str, path: Path) -> Answer:
    checkpoint = tb_ckpt_plugin.open_checkpoint(path)
    weights = [variable for variable in checkpoint if variable.role == "weight"]
    if job == "list":
        return [sum(variable.size for variable in weights)]
    if job == "window":
        return [float(x) for x in checkpoint[_READ[path.name][1]][WINDOW].flat]
    found: list[Any] = list(map(tb_ckpt_plugin.summarize, weights))
    return [min(summary.min for summary in found), max(summary.max for summary in found)]


def peer(job: str, path: Path) -> Answer:
    readers = {"dcp": _read_distributed, "zero": _read_zero, "agent": _read_agent}
    loaders, sizes = readers[path.stem.partition("-")[0]](path)
    if job == "list":
        return [sum(sizes)]
    if job == "window":
        return [float(x) for x in loaders[_READ[path.name][1]]()[WINDOW].flatten()]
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

    keys = [key for key in entries if not key.startswith(("optimizer.", "step"))]
    loaders = {key.removeprefix("model."): partial(load, key) for key in keys}
    return loaders, [entries[key].size.numel() for key in keys]


def _read_zero(path: Path) -> Listed:
    merge = import_module("deepspeed.utils.zero_to_fp32").get_fp32_state_dict_from_zero_checkpoint
    lazy = merge(path.parent, path.name, lazy_mode=True)
    return {k: v.contiguous for k, v in lazy.items()}, [v.shape.numel() for v in lazy.values()]


def _read_agent(path: Path) -> Listed:
    load = import_module("stable_baselines3.common.save_util").load_from_zip_file
    policy = load(path, load_data=False, device="cpu")[1]["policy"]
    return {k: v.detach for k, v in policy.items()}, [v.numel() for v in policy.values()]


def _rows(folder: Path) -> list[str]:
    def sides(job: str, name: str) -> tuple[processes.Job, processes.Job]:
        return partial(ours, job, folder / name), partial(peer, job, folder / name)

    processes.silence()
    import_module("zstandard")
    for name in _READ:  # Both sides import more on first use.
        for side in sides("list", name):
            side()
    found = [
        processes.race(title, *sides("list", name), is_warm=True) for name, title in _LISTED.items()
    ]
    found += [
        processes.race(f"{title}: {_JOBS[job]}", *sides(job, name))
        for name, (title, _) in _READ.items()
        for job in _JOBS
    ]
    jobs = [partial(_checked_listing, folder / f"dcp-1024x{count}") for count in (100, 1000)]
    few, many = processes.in_turns(jobs, 1)
    return [
        processes.HEADER,
        *found,
        f"\nFrom 1,024 ranks, listing and finding every chunk takes {few} for 100 tensors, and"
        f" {many} for 1,000: {many.seconds / few.seconds:.1f} times as long.",
    ]


def _checked_listing(path: Path) -> Answer:
    if problem := tb_ckpt_plugin.open_checkpoint(path).problem():
        raise problem
    return []


def rows(root: Path) -> Iterator[str]:
    yield from processes.in_child(_rows, processes.written(root / "ranks", rank_data.write))
