"""Runs the benchmarks, checks that the answers agree, and prints Markdown. Linux only."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import browser, derived, engine, huge, jax_and_gguf, ranks, slow_disk, spectra
from tb_ckpt_plugin.scan import kernels


def main() -> None:
    parts: dict[str, Callable[[Path], Iterator[str]]] = {
        "engine": engine.rows,
        "jax-and-gguf": jax_and_gguf.rows,
        "ranks": ranks.rows,
        "derived": derived.rows,
        "spectra": spectra.rows,
        "slow-disk": slow_disk.rows,
        "browser": browser.rows,
        "huge": huge.rows,
    }
    rows = {"engine": list(engine.ROWS), "browser": list(browser.ROWS)}
    names = [*parts, *rows["engine"], *rows["browser"]]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the data; each row writes what it needs")
    parser.add_argument(
        "--only", nargs="+", choices=names, metavar="NAME", help=f"some of: {', '.join(names)}"
    )
    arguments = parser.parse_args()
    print(f"Kernel: {kernels.NAME}")
    for name, part in parts.items():
        if arguments.only and name not in arguments.only:
            if not (some := [row for row in rows.get(name, ()) if row in arguments.only]):
                continue
            part = partial(engine.rows if name == "engine" else browser.rows, names=some)
        for line in part(arguments.folder):
            print(line, flush=True)


if __name__ == "__main__":
    main()
