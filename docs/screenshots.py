"""Takes the manual's screenshots from the demo's runs: `python -m docs.screenshots`."""

import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser import chromium
from tests.browser.tab import Tab
from tests.support.tensorboard import serve

ROOT = Path(__file__).parents[1]
LOGDIR = ROOT / "demo/logs"

RUNS = ("baseline", "faster", "seed1", "seed1_faster", "finetune", "high_lr", "runaway")
NEWEST = {run: [run, "ckpt-150"] for run in RUNS}

# Each picture's settings, and a text that appears once its slowest part is there.
SCENES = {
    "inspect": ({"variable": "hidden/kernel", "window": "400,0,490,96", "cell": "445,37"}, "] = "),
    "compare": (
        {"view": "compare", "compare": [NEWEST["baseline"], NEWEST["finetune"]]},
        "Relative change:",
    ),
    "runs": ({"view": "compare", "compare": list(NEWEST.values())}, "of the variance"),
    "history": ({"view": "history", "run": "runaway", "variable": "hidden/kernel"}, "First NaN"),
}


def main() -> None:
    if not LOGDIR.is_dir():
        sys.exit(f"{LOGDIR} is missing; `make demo` writes it.")
    with sync_playwright() as playwright, serve("--logdir", LOGDIR) as server:
        browser = chromium.launch(playwright) or sys.exit(chromium.HOW_TO_INSTALL)
        for name, (settings, sign) in SCENES.items():
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            tab = Tab(page).open(server, **settings)
            expect(tab.text(sign)).to_be_visible(timeout=60_000)
            page.wait_for_load_state("networkidle")
            tab.settle()
            page.screenshot(path=ROOT / f"docs/images/{name}.png")
            page.close()


if __name__ == "__main__":
    main()
