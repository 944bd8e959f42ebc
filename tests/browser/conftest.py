import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import checkpoints, chromium
from tests.browser.tab import Tab
from tests.support.tensorboard import serve

# Long enough for a busy machine; no test measures time.
_PATIENCE_MS = 40_000
expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        launched = chromium.launch(playwright)
        if launched is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(chromium.HOW_TO_INSTALL)
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def shared_tab(browser):
    """All tests use one page, since loading TensorBoard takes longer than most of them."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(_PATIENCE_MS)
    return Tab(context.new_page())


@pytest.fixture
def tab(shared_tab):
    """Every test also holds that the console stays clean and that nothing leaves this machine."""
    shared_tab.page.set_viewport_size({"width": 1440, "height": 860})
    shared_tab.complaints.clear()
    shared_tab.requests.clear()
    yield shared_tab
    complaints = shared_tab.complaints.copy()
    shared_tab.close()
    assert complaints == []
    local = ("http://127.0.0.1:", "blob:", "data:")
    assert [url for url in shared_tab.requests if not url.startswith(local)] == []


@pytest.fixture(scope="package")
def demo(browser, demo_logdir):
    """TensorBoard on the demo's runs, under a path prefix."""
    with serve("--logdir", demo_logdir, "--path_prefix", "/behind/proxy") as server:
        yield server


@pytest.fixture(scope="package")
def known(browser, tmp_path_factory):
    """TensorBoard on the runs of `checkpoints.write_all`."""
    logdir = tmp_path_factory.mktemp("known")
    checkpoints.write_all(logdir)
    checkpoints.age(logdir)
    with serve("--logdir", logdir) as server:
        yield server
