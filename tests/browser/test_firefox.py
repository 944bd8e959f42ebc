"""The three views, an export and a link, in Firefox. The other browser tests use Chromium."""

import os

import numpy as np
import pytest
from safetensors.numpy import save_file
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser import firefox
from tests.browser.checkpoints import MATRIX, MOVED, age
from tests.support.events import log
from tests.support.tensorboard import serve

_COLOURS = """
    const { width, height } = arguments[0];
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    pen.drawImage(arguments[0], 0, 0);
    return new Set(new Uint32Array(pen.getImageData(0, 0, width, height).data.buffer)).size;
"""
_FIND_FRAME = """return document.querySelector("iframe[src*='name=checkpoints']")"""
READOUT = "output[aria-label=Value]"
PICTURE = "[role=application]"


class FirefoxTab:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def until(self, condition):
        # An element may be replaced between finding and using it.
        waiting = WebDriverWait(self.driver, 60, 0.1, [WebDriverException])
        return waiting.until(lambda _: condition())

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.driver.switch_to.frame(self.until(lambda: self.driver.execute_script(_FIND_FRAME)))
        self.shows("nav[aria-label=Views]", "History")
        return self

    def find(self, selector):
        return self.until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def shows(self, selector, text):
        self.until(lambda: text in " ".join(self.find(selector).text.split()))

    def follow(self, text):
        self.until(lambda: self.driver.find_element(By.PARTIAL_LINK_TEXT, text).click() or True)

    def has_painted(self, count):
        def colours():
            pictures = self.driver.find_elements(By.CSS_SELECTOR, PICTURE)
            canvases = [picture.find_element(By.TAG_NAME, "canvas") for picture in pictures]
            return [self.driver.execute_script(_COLOURS, canvas) for canvas in canvases]

        self.until(lambda: sum(number > 2 for number in colours()) == count)


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    driver = firefox.launch(downloads)
    if driver is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(firefox.HOW_TO_INSTALL)
    yield FirefoxTab(driver, downloads)
    driver.quit()


@pytest.fixture(scope="module")
def url(tab, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("logs")
    log(logdir / "run", [("loss", step, 1 / step) for step in (1, 2, 3)])
    broken = MOVED.copy()
    broken[30, 4] = np.nan
    for step, matrix in enumerate((MATRIX, MOVED, broken), 1):
        save_file({"dense/kernel": matrix}, logdir / f"run/model-{step}.safetensors")
    age(logdir)
    with serve("--logdir", logdir) as server:
        yield f"{server.url}#checkpoints&p.checkpoints.run=run"


def test_inspecting_and_exporting(tab, url):
    tab.open(f"{url}&p.checkpoints.checkpoint=model-1.safetensors")
    tab.shows(".figures", f"{np.linalg.norm(MATRIX):.4g}")
    tab.has_painted(1)
    ActionChains(tab.driver).move_to_element(tab.find(PICTURE)).perform()
    tab.shows(READOUT, "] = ")
    index, value = tab.find(READOUT).text.split(" = ")
    assert value == str(MATRIX[tuple(map(int, index.strip("[]").split(",")))])

    tab.find("[aria-label='Export the selection as .npy']").click()
    # Firefox makes an empty file of the final name, and replaces it when it has all the bytes.
    [saved] = tab.until(lambda: [f for f in tab.downloads.glob("*.npy") if f.stat().st_size])
    np.testing.assert_array_equal(np.load(saved), MATRIX)


def test_a_link_restores_a_comparison(tab, url):
    tab.open(f"{url}&p.checkpoints.checkpoint=model-2.safetensors")
    tab.follow("Compare")
    tab.has_painted(3)
    tab.follow("[77, 12]")
    values = f"[77, 12] A = {MATRIX[77, 12]!s} B = {MOVED[77, 12]!s}"
    tab.shows(READOUT, values)

    link = tab.until(lambda: "cell=" in tab.driver.current_url and tab.driver.current_url)
    tab.open(link)
    tab.has_painted(3)
    tab.shows(READOUT, values)


def test_history_leads_to_the_first_nan(tab, url):
    tab.open(url)
    tab.follow("History")
    tab.shows("[aria-label=Findings]", "First NaN at step 3")
    assert tab.find("[aria-label='loss by step']").is_displayed()
    tab.follow("[30, 4]")
    tab.shows(READOUT, "[30, 4] = NaN")
