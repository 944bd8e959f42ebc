"""The tab, as a user meets it."""

import json
import re
import urllib.parse
from pathlib import Path

from playwright.sync_api import expect

_AXE = Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js"
_PREFIX = "p.checkpoints."
_FRAME = "iframe[src*='name=checkpoints']"


class Tab:
    def __init__(self, page):
        self.page = page
        self.frame = page.frame_locator(_FRAME)
        self.complaints = []
        self.requests = []
        self._server = None
        self._is_closed = False
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", self._listen)
        page.on("request", lambda request: self.requests.append(request.url))

    def _listen(self, message):
        # TensorBoard has complaints of its own.
        is_ours = "/plugin/checkpoints/" in message.location.get("url", "")
        # A test may stop its own server while the page still has requests under way.
        has_stopped = self._server and self._server.process.poll() is not None
        is_cut_off = has_stopped and "net::ERR_" in message.text
        if is_ours and message.type in ("error", "warning") and not is_cut_off:
            self.complaints.append(f"{message.text} {message.location['url']}")

    def allow_refusals(self):
        """The browser logs every 4xx, even one that the tab explains."""
        self.complaints[:] = [c for c in self.complaints if not re.search(r"status of 4\d\d", c)]

    def open(self, server, **settings):
        def spell(value):
            return urllib.parse.quote(value if isinstance(value, str) else json.dumps(value), "")

        keys = "".join(f"&{_PREFIX}{key}={spell(value)}" for key, value in settings.items())
        return self.open_link(server, keys)

    def open_link(self, server, keys):
        self._server = server
        has_loaded_page = self.page.goto(f"{server.url}#checkpoints{keys}") is not None
        if self._is_closed and not has_loaded_page:
            self.restart()
        self._is_closed = False
        expect(self.frame.get_by_role("main")).to_be_visible()
        return self

    def _document(self):
        element = self.page.query_selector(_FRAME)
        return element and element.content_frame()

    def _load_in_frame(self, url):
        with self._document().expect_navigation():
            self.page.locator(_FRAME).evaluate(
                "(frame, url) => frame.contentWindow.location.replace(url ?? frame.src)", url
            )

    def restart(self):
        """Loads the tab anew, so that it knows only the URL. TensorBoard's page stays."""
        self._load_in_frame(None)

    def close(self):
        """Drops all that the tab holds. TensorBoard's page is kept, as it takes seconds to load."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("() => location.host && localStorage.clear()")
        if self._document() and not self.page.locator("body.dark-mode").count():
            self._load_in_frame("about:blank")
        else:
            self.page.goto("about:blank")
        self._is_closed = True

    @property
    def settings(self):
        pairs = urllib.parse.parse_qsl(urllib.parse.urlsplit(self.page.url).fragment)
        return {key.removeprefix(_PREFIX): value for key, value in pairs}

    def wait_for_setting(self, key):
        self.page.wait_for_function("key => location.hash.includes(key)", arg=f"{_PREFIX}{key}=")
        return self.settings[key]

    def role(self, role, name=None):
        return self.frame.get_by_role(role, name=name, exact=isinstance(name, str))

    def text(self, text):
        return self.frame.get_by_text(text)

    def press(self, name):
        self.role("button", name).click()

    def follow(self, name):
        self.role("link", name).first.click()

    def enter(self, box, text):
        self.frame.get_by_label(box, exact=True).fill(text)
        self.frame.get_by_label(box, exact=True).press("Enter")

    def checkpoint(self, run, step):
        escaped = re.escape(run).replace("/", r"\/")
        return self.role("button", re.compile(rf"^{escaped} step {step}\b"))

    def row(self, name):
        return self.role("treegrid").get_by_role("row").filter(has=self.role("rowheader", name))

    def choose(self, name):
        self.role("rowheader", name).click(position={"x": 30, "y": 8})
        expect(self.title).to_have_text(name)

    @property
    def names(self):
        return self.role("treegrid").get_by_role("rowheader").locator(".name")

    @property
    def title(self):
        return self.role("region", "Chosen variable").get_by_role("heading", level=2)

    @property
    def readout(self):
        return self.role("status", "Value")

    @property
    def picture(self):
        """The last of the heat maps or plots."""
        return self.role("application").last

    @property
    def values(self):
        return self.role("grid", "Values").get_by_role("gridcell")

    def figure(self, label):
        term = self.frame.locator("dt").get_by_text(label, exact=True)
        return self.frame.locator(".figures > div").filter(has=term).locator("dd")

    def settle(self):
        """Waits until nothing on the screen is still being fetched."""
        expect(self.role("navigation", "Views")).to_be_visible()
        expect(self.frame.locator("[aria-busy=true], progress")).to_have_count(0)

    def pixels_of(self, colour):
        """How many pixels of the last picture have this red, green and blue."""
        return self.picture.locator("canvas").first.evaluate(
            """(canvas, [r, g, b]) => {
                const pen = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
                pen.drawImage(canvas, 0, 0);
                const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
                return data.filter((red, i) =>
                    i % 4 === 0 && red === r && data[i + 1] === g && data[i + 2] === b).length;
            }""",
            colour,
        )

    def download(self, button):
        with self.page.expect_download() as started:
            self.press(button)
        return started.value.path()

    def copied_python(self):
        self.press("Copy as Python")
        expect(self.text("Copied")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")

    def reload_data(self):
        self.page.locator("app-header-reload").get_by_role("button").click()

    def switch_to_dark(self):
        self.page.locator("app-header-dark-mode-toggle button").click()
        self.page.get_by_role("menuitem", name="Dark").click()
        expect(self.page.get_by_role("menu")).to_have_count(0)

    def serious_violations(self):
        frame = self._document()
        frame.evaluate(f"() => {{ if (!window.axe) {{ {_AXE.read_text()} }} }}")
        violations = frame.evaluate("async () => (await axe.run(document)).violations")
        return [
            (violation["id"], node["html"][:200], node["failureSummary"])
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
