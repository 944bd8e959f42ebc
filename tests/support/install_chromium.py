"""Makes sure that the browser tests have a Chromium: finds one, installs one, or says how."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

from tests.browser.chromium import HOW_TO_INSTALL, launch


def is_there():
    with sync_playwright() as playwright:
        return launch(playwright) is not None


def installers():
    # The system's package brings the libraries and fonts that a downloaded browser may lack.
    if shutil.which("apt-get") and os.geteuid() == 0:
        yield ["sh", "-c", "apt-get update && apt-get install --yes chromium"]
    yield [sys.executable, "-m", "playwright", "install", "chromium"]


def main():
    for command in installers():
        if is_there():
            return
        subprocess.run(
            command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, check=False
        )
    if not is_there():
        print(HOW_TO_INSTALL, file=sys.stderr)
        sys.exit(1 if os.environ.get("CI") else 0)


if __name__ == "__main__":
    main()
