"""Finding and starting Firefox. Selenium drives it, since Playwright needs a patched build."""

import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver

HOW_TO_INSTALL = (
    "The Firefox tests need firefox and geckodriver on PATH, or their paths in FIREFOX and "
    "GECKODRIVER. Both are in conda-forge and Homebrew."
)
#: Where `make test` installs geckodriver, which Debian lacks.
DRIVER_PREFIX = Path(sys.prefix, "geckodriver")


def _first_program(*candidates):
    return next(filter(None, map(shutil.which, filter(None, candidates))), None)


def find_browser():
    return _first_program(os.environ.get("FIREFOX"), "firefox-esr", "firefox")


def find_driver():
    installed = str(DRIVER_PREFIX / "bin/geckodriver")
    return _first_program(os.environ.get("GECKODRIVER"), "geckodriver", installed)


def launch(downloads):
    """A headless Firefox that saves files in `downloads`; None without one."""
    browser, driver = find_browser(), find_driver()
    if not (browser and driver):
        return None
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    launched = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    launched.set_window_size(1440, 950)
    return launched
