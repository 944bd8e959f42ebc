"""The tab in a real browser, on a TensorBoard that has just started with a cold cache."""

import os
import statistics
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.data import require
from tests.browser.chromium import HOW_TO_INSTALL, launch
from tests.support.tensorboard import serve

ROUNDS = 3
#: The data that each row needs.
ROWS = {
    "gpt2": ("gpt2", "tenfold"),
    "many-runs": ("many_runs",),
    "many-variables": ("many_variables",),
}
_TENSORS = (
    "wte.weight",
    "h.0.attn.bias",
    "h.0.attn.c_attn.weight",
    "h.0.mlp.c_fc.weight",
    "wpe.weight",
)

#: Runs `action` in the tab, and gives the milliseconds until a frame in which `test` holds.
_TIME_UNTIL = """async (element) => {
    const start = performance.now();
    %(action)s;
    do await new Promise(requestAnimationFrame); while (!(%(test)s));
    return performance.now() - start;
}"""
#: A few pixels from the middle of the heat map, or nothing while it is blank.
_LOOK = """window.look = () => {
    const canvas = document.querySelector("[role=application] canvas");
    if (!canvas || canvas.width < 50) return "";
    const pen = new OffscreenCanvas(16, 16).getContext("2d", { willReadFrequently: true });
    pen.drawImage(canvas, canvas.width / 2, canvas.height / 2, 16, 16, 0, 0, 16, 16);
    const pixels = new Uint32Array(pen.getImageData(0, 0, 16, 16).data.buffer);
    return pixels[0] >>> 24 ? pixels.join() : "";
}"""


@contextmanager
def _opened(browser: Any, *places: Path) -> Iterator[tuple[Any, Any, float]]:
    """The server, the tab's frame, and the milliseconds from the click to the variable list."""
    with tempfile.TemporaryDirectory() as empty:
        flags = [word for place in places for word in ("--checkpoints_dir", place)]
        with serve(
            "--logdir", empty, *flags, env={**os.environ, "TB_CKPT_CACHE_DIR": empty}
        ) as server:
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            # The tab would open GPT-2's largest tensor by itself, before it could be timed.
            page.goto(f"{server.url}#timeseries&p.checkpoints.variable=ln_f.bias")
            tab = page.get_by_text("Checkpoints", exact=True).first
            tab.wait_for()
            time.sleep(1)  # Nobody clicks sooner than this after a page appears.
            frame = "document.querySelector('iframe[src*=checkpoints]')"
            rows = f"{frame}?.contentDocument?.querySelector('[role=treegrid] [role=rowheader]')"
            click = {"action": "element.click()", "test": rows}
            listed = tab.evaluate(_TIME_UNTIL % click)
            inner = page.query_selector("iframe[src*=checkpoints]").content_frame()
            inner.evaluate(f"() => {{ {_LOOK} }}")
            yield server, inner, listed
            page.close()


def _first_picture(frame: Any, name: str) -> float:
    frame.get_by_placeholder("Search variables").fill(f"/^{name}$/")
    row = frame.get_by_role("rowheader", name=name, exact=True)
    row.wait_for()
    time.sleep(1)
    # The last tensor's picture stays until this one's has come, so a change alone proves nothing.
    has_come = " && ".join(
        f"performance.getEntriesByType('resource').some(e => /{route}.*={name}/.test(e.name))"
        for route in ("picture", "summary")
    )
    action = "performance.clearResourceTimings(); let frames = 0; element.click()"
    script = _TIME_UNTIL % {"action": action, "test": f"{has_come} && frames++ > 1 && look()"}
    return float(row.evaluate(script))


def _pans(server: Any, frame: Any) -> list[float]:
    """From each movement of a drag to the frame that shows it, while 10 GiB are scanned."""
    page, box = frame.page, frame.get_by_role("application").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.9
    page.mouse.move(x, y)
    for _ in range(6):
        page.mouse.wheel(0, -300)
    time.sleep(1)
    frame.evaluate("""() => {
        window.delays = [];
        addEventListener("pointermove", (event) => requestAnimationFrame(() => setTimeout(
            () => delays.push(performance.now() - event.timeStamp))));
    }""")
    page.mouse.down()
    before = frame.evaluate("look()")
    for step in range(60):
        # The scan of 10 GiB lasts about as long as the drag, so the drag ends with it.
        if step % 5 == 0:
            status = server.raw("summary", run="tenfold/.", checkpoint="a", variable="w")[0]
            if status != 202:
                assert step >= 10, "the scan must run during the drag"
                break
        page.mouse.move(x, y - 6 * step)
    page.mouse.up()
    assert frame.evaluate("look()") != before, "the picture must have moved"
    return list(frame.evaluate("delays"))


def rows(root: Path, names: Collection[str] = ROWS) -> Iterator[str]:
    require(root, [folder for name in names for folder in ROWS[name]])
    figures: dict[str, list[float]] = {}

    def note(title: str, *milliseconds: float) -> None:
        figures.setdefault(title, []).extend(milliseconds)

    with sync_playwright() as playwright:
        browser = launch(playwright)
        if browser is None:
            raise SystemExit(HOW_TO_INSTALL)
        for _ in range(ROUNDS if "gpt2" in names else 0):
            (root / "gpt2/gpt2/model.safetensors").read_bytes()  # The scans may have evicted it.
            with _opened(browser, root / "gpt2", root / "tenfold") as (server, frame, listed):
                note("Variable list of GPT-2, from the click on the tab", listed)
                for name in reversed(_TENSORS):
                    note("First picture of a GPT-2 tensor", _first_picture(frame, name))
                note("Panning its embedding while a scan runs", *_pans(server, frame))
        for name, title in (
            ("many-runs", "Variable list among 200 runs x 50 checkpoints"),
            ("many-variables", "Variable list of 100,000 variables"),
        ):
            for _ in range(ROUNDS if name in names else 0):
                with _opened(browser, root / ROWS[name][0]) as (_, _, listed):
                    note(title, listed)
    yield "\n| In the browser | Median | Slowest |\n|---|---|---|"
    for title, times in figures.items():
        yield f"| {title} | {statistics.median(times):,.0f} ms | {max(times):,.0f} ms |"
