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
def profile(browser):
    """Shared, so that TensorBoard's large script is fetched and compiled only once a server."""
    context = browser.new_context(
        viewport={"width": 1440, "height": 860}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(_PATIENCE_MS)
    return context


@pytest.fixture
def tab(profile):
    """Every test also holds that the console stays clean and that nothing leaves this machine."""
    opened = Tab(profile.new_page())
    yield opened
    opened.page.evaluate("() => location.host && localStorage.clear()")
    opened.page.close()
    assert opened.complaints == []
    local = ("http://127.0.0.1:", "blob:", "data:")
    assert [url for url in opened.requests if not url.startswith(local)] == []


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
