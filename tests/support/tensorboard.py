"""A real TensorBoard, in a process of its own."""

import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np

# With None in its place, importing TensorFlow fails as it does where it is not installed.
_WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; "
_MAIN = "from tensorboard.main import run_main; run_main()"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server:
    def __init__(self, url, process, log):
        self.url, self.process, self._log = url, process, log

    @property
    def log(self):
        return self._log.read_text()

    def fetch(self, path):
        """The status, headers and body for a path below the base URL."""
        try:
            response = _DIRECT.open(self.url + path, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, response.read()

    def raw(self, route, **parameters):
        query = urllib.parse.urlencode(parameters, doseq=True)
        return self.fetch(f"data/plugin/checkpoints/{route}?{query}")

    def get(self, route, **parameters):
        """A route's JSON. For a slow route, its result once it is done."""
        status, _, body = self.finished(route, **parameters)
        assert status == 200, body
        answer = json.loads(body, parse_constant=_refuse)
        return answer["result"] if "done" in answer else answer

    def finished(self, route, **parameters):
        deadline = time.monotonic() + 120
        while (response := self.raw(route, **parameters))[0] == 202:
            assert time.monotonic() < deadline, f"{route} never finished"
        return response

    def error(self, route, **parameters):
        status, _, body = self.finished(route, **parameters)
        assert 400 <= status < 500, (status, body[:300])
        return json.loads(body)["error"]

    def array(self, **parameters):
        status, _, body = self.raw("slice", format="npy", **parameters)
        assert status == 200, body
        return np.load(io.BytesIO(body))


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@contextlib.contextmanager
def serve(*flags, python=sys.executable, tensorflow=False, prelude="", **options):
    """Yields a `Server`. `options` go to `subprocess.Popen`."""
    script = ("" if tensorflow else _WITHOUT_TENSORFLOW) + prelude + _MAIN
    command = [str(python), "-c", script, *map(str, flags), "--host", "127.0.0.1", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, **options)
        try:
            deadline = time.monotonic() + 120
            while not (found := re.search(r"at (http://127\.0\.0\.1:\d+/\S*) \(", log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield Server(found[1], process, log)
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
