"""The tab's list of runs on a disk that takes a millisecond for each call, beside `os.walk`."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from safetensors.numpy import save

from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.questions.runs import RunList, browse
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.jobs import Job

RUNS, SAVES = 200, 50
_CALL_SECONDS = 0.001


def _write(logdir: Path) -> None:
    contents = {
        "model.safetensors": save({"w": np.ones(4, np.float32)}),
        "config.json": b"{}",
        **dict.fromkeys(("training_args.bin", "scheduler.pt", "rng_state.pth"), b"-"),
    }
    for run, number in np.ndindex(RUNS, SAVES):
        folder = logdir / f"run-{run}/checkpoint-{100 * (number + 1)}"
        folder.mkdir(parents=True)
        for name, data in contents.items():
            (folder / name).write_bytes(data)
        for path in (*folder.iterdir(), folder):
            os.utime(path, (1e9 + number, 1e9 + number))


@contextmanager
def _slowed(calls: list[None]) -> Iterator[None]:
    def slow(call: Callable[..., Any]) -> Callable[..., Any]:
        def wait_and_call(*arguments: Any, **options: Any) -> Any:
            calls.append(None)
            time.sleep(_CALL_SECONDS)
            return call(*arguments, **options)

        return wait_and_call

    with mock.patch.multiple(os, stat=slow(os.stat), scandir=slow(os.scandir)):
        yield


def rows(folder: Path) -> Iterator[str]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        _write(logdir := Path(scratch, "logs"))
        catalog = Catalog([SearchRoot(str(logdir))], DiskCache(Path(scratch, "cache.sqlite")))

        def load() -> None:
            listing = browse(catalog, ("run-0",), job)
            assert sum(len(run.checkpoints) for run in listing.runs) == RUNS * SAVES

        def walk() -> None:
            for top, _, names in os.walk(logdir):
                for name in names:
                    os.stat(os.path.join(top, name))

        job = Job[RunList](patience=3600)
        job.ask()
        shown: list[float] = []
        yield f"| {RUNS} runs x {SAVES} saves, at 1 ms a call | Time | Processor | Calls |"
        yield "|---|---|---|---|"
        steps = {
            "First load, with every header": load,
            "Reload": load,
            "`os.walk` and `stat`": walk,
        }
        for title, work in steps.items():
            calls: list[None] = []
            noting = mock.patch.object(
                job, "preview", side_effect=lambda _: shown.append(time.time())
            )
            began, used = time.time(), time.process_time()
            with _slowed(calls), noting:
                work()
            took, used = time.time() - began, time.process_time() - used
            if title.startswith("First"):
                yield f"| First runs | {shown[0] - began:.1f} s | | |"
            yield f"| {title} | {took:.1f} s | {used:.1f} s | {len(calls):,} |"
