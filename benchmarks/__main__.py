"""Runs every benchmark, checks that the answers agree, and prints Markdown. Linux only."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import derived, jax_and_gguf, ranks
from benchmarks.browser import rows as browser_rows

ROUNDS = 3
BIN = Path(sys.executable).parent


class Timing(NamedTuple):
    seconds: float
    mebibytes: float
    answer: list[float]

    def __str__(self) -> str:
        duration = (
            f"{self.seconds * 1000:.3g} ms" if self.seconds < 0.1 else f"{self.seconds:.3g} s"
        )
        return duration if np.isnan(self.mebibytes) else f"{duration}, {self.mebibytes:,.0f} MiB"


def _output(command: list[Any], cache: str | None) -> str:
    with tempfile.TemporaryDirectory() as cold:
        environment = {**os.environ, "TB_CKPT_CACHE_DIR": cache or cold}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return done.stdout


def job(name: str, *paths: Path, cache: str | None = None) -> Timing:
    return Timing(
        **json.loads(_output([sys.executable, "-m", "benchmarks.jobs", name, *paths], cache))
    )


def process(command: list[Any], answer_in: Callable[[Any], list[float]]) -> Timing:
    start = time.perf_counter()
    output = _output(command, None)
    return Timing(time.perf_counter() - start, float("nan"), answer_in(json.loads(output)))


def median(timings: Sequence[Timing]) -> Timing:
    seconds = statistics.median(timing.seconds for timing in timings)
    return Timing(seconds, max(timing.mebibytes for timing in timings), timings[0].answer)


def race(
    title: str,
    own: Callable[[], Timing],
    other: Callable[[], Timing],
    *read: Path,
    same: bool = True,
) -> str:
    # Reading warms the page cache too. Taking turns shares out the machine's slow spells.
    floor = median([job("just_read", *read) for _ in range(ROUNDS)]) if read else None
    theirs, ours = map(median, zip(*((other(), own()) for _ in range(ROUNDS)), strict=True))
    if same:
        np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-6, err_msg=title)
    against_floor = f"{ours.seconds / floor.seconds:.1f}x {floor.seconds:.2f} s" if floor else ""
    return (
        f"| {title} | {ours} | {theirs} | {theirs.seconds / ours.seconds:,.1f}x | {against_floor} |"
    )


def engine_rows(root: Path) -> Iterator[str]:
    def duel(title: str, name: str, *paths: Path, peer: str = "", scan: bool = True) -> str:
        own, other = (
            partial(job, f"our_{name}", *paths),
            partial(job, f"peer_{peer or name}", *paths),
        )
        return race(title, own, other, *(paths if scan else ()))

    large = root / "large"
    a, b = large / "a", large / "b"
    yield "| Job | Ours | Peer | Faster by | Against reading the bytes |\n|---|---|---|---|---|"
    yield duel("Open, and read a 64x64 window", "window", a, scan=False)
    yield duel("`summarize` and a 64-bin `histogram`", "statistics", a)
    yield duel("The same, against a tuned peer", "statistics", a, peer="tuned_statistics")
    yield duel("`compare`", "comparison", a, b)
    files = [large / f"{name}.safetensors" for name in "ab"]
    yield race(
        "`tb-ckpt diff` of 64 safetensors tensors, whole process",
        partial(
            process,
            [BIN / "tb-ckpt", "diff", *files, "--json"],
            lambda o: sorted(r["rel_l2"] for r in o["rows"]),
        ),
        partial(
            process,
            [BIN / "sft", "diff", *files, "--delta", "--json"],
            lambda o: sorted(r["rel_l2"] for r in o["value_diffs"].values()),
        ),
    )
    yield duel("`shapes()` of 100,000 variables", "shapes", root / "many_variables/a", scan=False)
    yield duel("All 100,000 points of a scalar", "scalars", root / "events", scan=False)
    yield duel("One column of a 262,144 x 1,024 matrix", "column", large / "tall")
    yield duel(
        "`compare` with a transposed copy", "comparison", a, large / "transposed", peer="transposed"
    )
    yield duel(
        "`compare` of 20,000 tensors of 32x32", "comparison", large / "small_a", large / "small_b"
    )

    yield "\n| Job | Ours | Beside | Faster by | Against reading the bytes |\n|---|---|---|---|---|"
    summary, both = partial(job, "our_summary", a), partial(job, "our_statistics", a)
    yield race(
        "`summarize` of as many bfloat16, beside float32",
        partial(job, "our_summary", large / "half"),
        summary,
        large / "half",
        same=False,
    )
    yield race(
        "The same with a `histogram`",
        partial(job, "our_statistics", large / "half"),
        both,
        large / "half",
        same=False,
    )
    tenfold = root / "tenfold/a"
    job("just_read", tenfold)
    yield race(
        "`summarize` of 1 GiB, beside 10 GiB", summary, partial(job, "our_summary", tenfold), a
    )
    for title, name, path in (
        ("Statistics after a restart, beside the first time", "our_cached_statistics", a),
        (
            "History of 200 checkpoints x 1,000 variables after a restart, beside the first time",
            "our_history",
            root / "long_run",
        ),
    ):
        with tempfile.TemporaryDirectory() as cache:
            job(name, path, cache=cache)
            yield race(title, partial(job, name, path, cache=cache), partial(job, name, path))
    command = [BIN / "tb-ckpt", "ls", large / "half", "--json"]
    listing = median([process(command, lambda output: []) for _ in range(ROUNDS)])
    yield f"| `tb-ckpt ls` of bfloat16, whole process | {listing} | | | |"


def main() -> None:
    parts = {
        "engine": engine_rows,
        "jax-and-gguf": jax_and_gguf.rows,
        "ranks": ranks.rows,
        "derived": derived.rows,
        "browser": browser_rows,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the data, which take 22 GiB")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    subprocess.run([sys.executable, "-m", "benchmarks.data", arguments.folder], check=True)
    for name, rows in parts.items():
        if arguments.only in (None, name):
            for row in rows(arguments.folder):
                print(row, flush=True)


if __name__ == "__main__":
    main()
