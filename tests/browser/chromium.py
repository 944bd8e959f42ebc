"""Finding and starting the browser."""

import os
import shutil
from pathlib import Path

HOW_TO_INSTALL = (
    "The browser tests need Chromium. Install it with `python -m playwright install --with-deps "
    "chromium` or from your system's packages, or set CHROMIUM to the path of a Chrome or Chromium."
)
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def launch(playwright):
    """The browser that CHROMIUM names, else one on PATH, else Playwright's own; None without."""
    candidates = [os.environ.get("CHROMIUM"), *map(shutil.which, _NAMES)]
    path = next(filter(None, candidates), playwright.chromium.executable_path)
    if not (Path(path).exists() or shutil.which(path)):
        return None
    return playwright.chromium.launch(executable_path=shutil.which(path), args=["--disable-quic"])
