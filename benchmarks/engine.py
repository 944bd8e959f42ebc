"""The scans beside their peers, and beside the time that it takes just to read the bytes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import require

ROUNDS = 3
BIN = Path(sys.executable).parent
NAN = float("nan")


class Timing(NamedTuple):
    seconds: float
    answer: list[float]
    cpu_seconds: float = NAN
    mebibytes: float = NAN

    def __str__(self) -> str:
        duration = (
            f"{self.seconds * 1000:.3g} ms" if self.seconds < 0.1 else f"{self.seconds:.3g} s"
        )
        return duration if np.isnan(self.mebibytes) else f"{duration}, {self.mebibytes:,.0f} MiB"


Timed = Callable[[], Timing]


def _output(command: list[Any], cache: str | None) -> str:
    with tempfile.TemporaryDirectory() as cold:
        environment = {**os.environ, "TB_CKPT_CACHE_DIR": cache or cold}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return done.stdout


def job(name: str, *arguments: Path | str, cache: str | None = None) -> Timed:
    command = [sys.executable, "-m", "benchmarks.jobs", name, *arguments]
    return lambda: Timing(**json.loads(_output(command, cache)))


def process(command: list[Any], answer_in: Callable[[Any], list[float]]) -> Timed:
    def timed() -> Timing:
        start = time.perf_counter()
        output = _output(command, None)
        return Timing(time.perf_counter() - start, answer_in(json.loads(output)))

    return timed


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.seconds for timing in timings),
        timings[0].answer,
        statistics.median(timing.cpu_seconds for timing in timings),
        max(timing.mebibytes for timing in timings),
    )


def race(
    own: Timed, other: Timed | None = None, read: Sequence[Path] = (), *, same: bool = True
) -> list[str]:
    """The cells of a row. `read` names the checkpoints whose reading is the floor."""
    floor = job("just_read", *read)
    if read:
        floor()  # It warms the page cache.
    # Taking turns shares out the machine's slow spells.
    floors, ours, theirs = [], [], list[Timing]()
    for _ in range(ROUNDS):
        floors += [floor()] if read else []
        ours.append(own())
        # Repeating a peer that is far behind would take most of the time, and change no verdict.
        if other and (not theirs or theirs[0].seconds < 3 * ours[0].seconds):
            theirs.append(other())
    our, cells = median(ours), ["", "", "", ""]
    if theirs:
        their = median(theirs)
        cells[:2] = str(their), f"{their.seconds / our.seconds:,.1f}x"
        if same:
            np.testing.assert_allclose(our.answer, their.answer, rtol=1e-6)
    if floors:
        reading = median(floors)
        cells[2] = f"{our.seconds / reading.seconds:.2f}x {reading.seconds:.3g} s"
        cells[3] = f"{our.cpu_seconds / reading.cpu_seconds:.2f}x"
    return [str(our), *cells]


def _duel(name: str, *paths: Path, peer: str | None = None, is_scan: bool = True) -> list[str]:
    other = job(f"peer_{peer}", *paths) if peer else None
    return race(job(f"our_{name}", *paths), other, paths if is_scan else ())


def _diff(folder: Path) -> list[str]:
    files = [folder / f"{name}.safetensors" for name in "ab"]
    ours, theirs = [BIN / "tb-ckpt", "diff", *files], [BIN / "sft", "diff", *files, "--delta"]
    return race(
        process([*ours, "--json"], lambda o: sorted(r["rel_l2"] for r in o["rows"])),
        process(
            [*theirs, "--json"], lambda o: sorted(r["rel_l2"] for r in o["value_diffs"].values())
        ),
    )


def _after_a_restart(name: str, path: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        first = job(name, path, cache=cache)()
        return race(job(name, path, cache=cache), lambda: first)


def _bytes_read(run: Path, *command: str | Path, runs: int = 1) -> list[str]:
    found = job("our_command", *command)()
    size = runs * sum(path.stat().st_size for path in run.iterdir())
    return [
        f"{found.answer[0] / 2**20:,.0f} MiB read",
        "",
        "",
        f"{found.answer[0] / size:.2f}x",
        "",
    ]


def _history_bytes(metric: str, folder: Path) -> list[str]:
    if metric == "run":
        return _bytes_read(folder / "a", "history", folder / "a", "--against", folder / "b", runs=2)
    return _bytes_read(folder / "a", "history", folder / "a", "--metric", metric)


class Row(NamedTuple):
    title: str
    #: The folder of `benchmarks.data` that `measure` is given.
    data: str
    measure: Callable[[Path], list[str]]


ROWS = {
    "summarize": Row("`summarize`", "large", lambda d: _duel("summary", d / "a")),
    "histogram": Row(
        "`summarize` and a 64-bin `histogram`",
        "large",
        lambda d: _duel("statistics", d / "a", peer="statistics"),
    ),
    "compare": Row(
        "`compare`", "large", lambda d: _duel("comparison", d / "a", d / "b", peer="comparison")
    ),
    "summarize-bfloat16": Row("`summarize`, bfloat16", "half", lambda d: _duel("summary", d / "a")),
    "histogram-bfloat16": Row(
        "`summarize` and `histogram`, bfloat16", "half", lambda d: _duel("statistics", d / "a")
    ),
    "compare-bfloat16": Row(
        "`compare`, bfloat16", "half", lambda d: _duel("comparison", d / "a", d / "b")
    ),
    "transposed": Row(
        "`compare` with a transposed copy",
        "large",
        lambda d: _duel("comparison", d / "a", d / "transposed", peer="transposed"),
    ),
    "small": Row(
        "`compare` of 20,000 tensors of 32x32",
        "small",
        lambda d: _duel("comparison", d / "a", d / "b", peer="comparison", is_scan=False),
    ),
    "history": Row(
        "History of 200 checkpoints x 1,000 small variables, the first time",
        "long_run",
        lambda d: _duel("history", d, peer="history", is_scan=False),
    ),
    "history-cached": Row(
        "The same after a restart, beside the first time",
        "long_run",
        partial(_after_a_restart, "our_history"),
    ),
    **{
        f"bytes-history-{metric}": Row(
            f"Bytes read by `history`, metric {metric}", "runs", partial(_history_bytes, metric)
        )
        for metric in ("previous", "first", "norm", "zeros", "run")
    },
    "bytes-check": Row(
        "Bytes read by `check`", "runs", lambda d: _bytes_read(d / "a", "check", d / "a")
    ),
    "tenfold": Row("`summarize` of 10 GiB", "tenfold", lambda d: _duel("summary", d / "a")),
    "statistics-cached": Row(
        "Statistics after a restart, beside the first time",
        "large",
        lambda d: _after_a_restart("our_cached_statistics", d / "a"),
    ),
    "window": Row(
        "Open, and read a 64x64 window",
        "large",
        lambda d: _duel("window", d / "a", peer="window", is_scan=False),
    ),
    "column": Row(
        "One column of a 262,144 x 1,024 matrix",
        "large",
        lambda d: _duel("column", d / "tall", peer="column"),
    ),
    "shapes": Row(
        "`shapes()` of 100,000 variables",
        "many_variables",
        lambda d: _duel("shapes", d / "a", peer="shapes", is_scan=False),
    ),
    "scalars": Row(
        "All 100,000 points of a scalar",
        "events",
        lambda d: _duel("scalars", d, peer="scalars", is_scan=False),
    ),
    "diff": Row("`tb-ckpt diff` of 64 safetensors tensors, whole process", "safetensors", _diff),
    "ls": Row(
        "`tb-ckpt ls` of bfloat16, whole process",
        "half",
        lambda d: race(process([BIN / "tb-ckpt", "ls", d / "a", "--json"], lambda output: [])),
    ),
}


def rows(root: Path, names: Collection[str] = ROWS) -> Iterator[str]:
    chosen = [row for name, row in ROWS.items() if name in names]
    require(root, [row.data for row in chosen])
    yield "\n| Job | Ours | Beside | Faster by | Against reading | The same in CPU time |"
    yield "|---|---|---|---|---|---|"
    for row in chosen:
        yield f"| {row.title} | {' | '.join(row.measure(root / row.data))} |"
