"""Makes sure that the browser tests have their browsers: finds each, installs it, or says how."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

from tests.browser import chromium, firefox


def has_chromium():
    with sync_playwright() as playwright:
        return chromium.launch(playwright) is not None


def from_apt(package):
    """The system's package brings the libraries and fonts that a downloaded browser may lack."""
    if shutil.which("apt-get") and os.geteuid() == 0:
        yield ["sh", "-c", f"apt-get update && apt-get install --yes {package}"]


def from_conda_forge(package, prefix):
    for program in filter(shutil.which, ("micromamba", "mamba", "conda")):
        channel = ["--override-channels", "--channel", "conda-forge"]
        yield [program, "create", "--yes", "--prefix", prefix, *channel, package]


def provide(is_there, installers, advice):
    for command in installers:
        if is_there():
            return
        subprocess.run(
            command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, check=False
        )
    if not is_there():
        print(advice, file=sys.stderr)
        if os.environ.get("CI"):
            sys.exit(1)


def main():
    download = [sys.executable, "-m", "playwright", "install", "chromium"]
    provide(has_chromium, [*from_apt("chromium"), download], chromium.HOW_TO_INSTALL)
    provide(firefox.find_browser, from_apt("firefox-esr"), firefox.HOW_TO_INSTALL)
    drivers = from_conda_forge("geckodriver", firefox.DRIVER_PREFIX)
    provide(firefox.find_driver, drivers, firefox.HOW_TO_INSTALL)


if __name__ == "__main__":
    main()
