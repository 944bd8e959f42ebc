"""The tab on models of today's size. They are sparse files, which read as zeros."""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import expect, sync_playwright

from tests.browser.chromium import HOW_TO_INSTALL, launch
from tests.browser.tab import Tab
from tests.support import sparse
from tests.support.tensorboard import serve

_PATIENCE_MS = 600_000
_SLICES = 30


def _dense() -> dict[str, tuple[int, ...]]:
    """70 billion parameters."""
    width, inner = 8192, 28672
    layer: dict[str, tuple[int, ...]] = {"norm_1": (width,), "norm_2": (width,)}
    layer |= dict.fromkeys("qo", (width, width)) | dict.fromkeys("kv", (1024, width))
    layer |= dict.fromkeys(("gate", "up", "down"), (inner, width))
    shapes = {
        f"layers.{n}.{part}.weight": shape for n in range(80) for part, shape in layer.items()
    }
    return shapes | dict.fromkeys(("embed.weight", "head.weight"), (128256, width))


def _experts() -> dict[str, tuple[int, ...]]:
    """89,088 tensors."""
    return {
        f"model.layers.{layer}.mlp.experts.{expert}.{part}_proj.{kind}": shape
        for layer in range(58)
        for expert in range(256)
        for part in ("gate", "up", "down")
        for kind, shape in (("weight", (2048, 7168)), ("scale", (16, 56)))
    }


def _pair(run: str) -> list[list[str]]:
    return [[run, f"model-{step}.safetensors"] for step in (1, 2)]


def _quick_look(tab: Tab, server: Any, **settings: Any) -> float:
    """The seconds from when the tab appears, through the choice, to the result."""
    tab.open(server, **settings)
    start = time.perf_counter()
    tab.press("Quick look")
    tab.text("Quick look: ").wait_for()
    return time.perf_counter() - start


def _largest_response(tab: Tab, server: Any) -> int:
    responses: list[Any] = []
    tab.page.on("requestfinished", lambda request: responses.append(request.response()))
    tab.open(server, view="compare", compare=_pair("experts"))
    tab.press("Read all")
    tab.text("Quick look: ").wait_for()
    tab.text(" left").wait_for()
    tab.press("Stop")
    own = [each for each in responses if "/plugin/checkpoints/" in each.url]
    return max(len(each.body()) for each in own if "/static/" not in each.url)


def _slices(server: Any) -> list[float]:
    """Round and round three saves, after each was opened once."""
    seconds, name = [], next(iter(_experts()))
    for number in range(3 + _SLICES):
        start, save = time.perf_counter(), f"model-{number % 3 + 1}.safetensors"
        server.get("slice", run="experts", checkpoint=save, variable=name, select=":8, :8")
        seconds.append(time.perf_counter() - start)
    return seconds[3:]


def rows(root: Path) -> Iterator[str]:
    yield "\n| Huge models | |\n|---|---|"
    root.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=_PATIENCE_MS)
    with tempfile.TemporaryDirectory(dir=root) as folder, sync_playwright() as playwright:
        browser = launch(playwright)
        if browser is None:
            raise SystemExit(HOW_TO_INSTALL)

        def new_tab() -> Tab:
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            page.set_default_timeout(_PATIENCE_MS)
            return Tab(page)

        environment = {**os.environ, "TB_CKPT_CACHE_DIR": folder}
        sparse.write_run(Path(folder, "a/dense"), _dense(), range(1, 6))
        with serve("--logdir", Path(folder, "a"), env=environment) as server:
            seconds = _quick_look(new_tab(), server, view="compare", compare=_pair("dense"))
            yield f"| Quick look at a comparison of the dense model | {seconds:.1f} s |"
            seconds = _quick_look(new_tab(), server, view="history", run="dense")
            yield f"| Quick look at the history of its five saves | {seconds:.1f} s |"
        sparse.write_run(Path(folder, "b/experts"), _experts(), range(1, 4))
        with serve("--logdir", Path(folder, "b"), env=environment) as server:
            times = [1000 * seconds for seconds in _slices(server)]
            figures = f"{statistics.median(times):.0f} ms, at most {max(times):.0f} ms"
            yield f"| A slice, stepping through three saves of the experts | {figures} |"
            largest = _largest_response(new_tab(), server)
            yield f"| Largest response while two of those are compared | {largest / 1e3:.0f} kB |"
