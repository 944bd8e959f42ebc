"""Times jobs beside their peers, each in a fork of a process that has done its imports.

Importing JAX or PyTorch takes seconds, and a fork starts with no cache of an earlier round.
"""

import gc
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Answer = list[float]
Job = Callable[[], Answer]

HEADER = "\n| Job | Ours | The library | Faster by | In CPU time |\n|---|---|---|---|---|"
#: Quick jobs get more rounds than were asked for, until either of these is reached.
_MOST_ROUNDS, _SECONDS = 15, 1.0


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    #: The peak, above that of the idle process.
    mebibytes: float
    answer: Answer

    def __str__(self) -> str:
        digits = 1 if self.seconds < 0.1 else 0
        return f"{self.seconds * 1000:,.{digits}f} ms, {self.mebibytes:,.0f} MiB"


def in_child(function: Callable[..., T], *arguments: object, start: str = "spawn") -> T:
    """Call `function` in another process, which keeps its imports and threads out of this one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as child:
        return child.submit(function, *arguments).result()


def silence() -> None:
    """Drop what this process prints, as DeepSpeed logs to where the tables go. Errors still reach
    the caller of `in_child`."""
    with open(os.devnull, "w") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)


def written(folder: Path, write: Callable[[Path], None]) -> Path:
    """The folder, which `write` fills unless it has before."""
    folder = folder.resolve()
    if not (folder / "written").exists():
        folder.mkdir(parents=True, exist_ok=True)
        in_child(write, folder)
        (folder / "written").touch()
    return folder


def _resident(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def _timed(job: Job, is_warm: bool) -> Timing:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TB_CKPT_CACHE_DIR"] = cache
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        idle, start, cpu = _resident("VmRSS"), time.perf_counter(), time.process_time()
        answer = job()
        if is_warm:
            start, cpu = time.perf_counter(), time.process_time()
            job()
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        return Timing(seconds, cpu, _resident("VmHWM") - idle, answer)


def median(timings: Iterable[Timing]) -> Timing:
    seconds, cpu_seconds, mebibytes, answers = zip(*timings, strict=True)
    middle = statistics.median
    return Timing(middle(seconds), middle(cpu_seconds), middle(mebibytes), answers[0])


def in_turns(jobs: Sequence[Job], rounds: int, *, is_warm: bool = False) -> list[Timing]:
    """The median of each job. Taking turns shares out the machine's slow spells.

    A fork takes some milliseconds to copy the pages of code that it first touches. With `is_warm`,
    a job's second run is timed instead, which suits only one that caches nothing.
    """
    gc.freeze()  # Or a job would now and then pay for a collection of all that is imported.
    done: list[list[Timing]] = []
    end = time.monotonic() + _SECONDS
    while len(done) < rounds or (len(done) < _MOST_ROUNDS and time.monotonic() < end):
        done.append([in_child(_timed, job, is_warm, start="fork") for job in jobs])
    return list(map(median, zip(*done, strict=True)))


def row(title: str, own: Timing, other: Timing) -> str:
    wall, cpu = other.seconds / own.seconds, other.cpu_seconds / own.cpu_seconds
    return f"| {title} | {own} | {other} | {wall:,.1f}x | {cpu:,.1f}x |"


def race(title: str, own: Job, peer: Job, rounds: int = 3, *, is_warm: bool = False) -> str:
    """A row under `HEADER`. The two must give the same answer."""
    ours, theirs = in_turns((own, peer), rounds, is_warm=is_warm)
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-6, err_msg=title)
    return row(title, ours, theirs)
