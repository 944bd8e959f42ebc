"""Puts the questions of released.txt to the package, through its public surface alone."""

import contextlib
import csv
import functools
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

import tb_ckpt_plugin
from tb_ckpt_plugin.cli.main import main
from tests.contract import fields, inputs
from tests.support.tensorboard import serve

_COMMANDS = ("runs", "ls", "show", "diff", "history", "check")


class Product:
    """The package, the command and TensorBoard, all in the folder of `inputs.write_all`."""

    def __init__(self, root, stack):
        self._root, self._stack = root, stack
        self._caches = stack.enter_context(tempfile.TemporaryDirectory())
        source = Path(tb_ckpt_plugin.__file__).parents[1]
        self._process = {"cwd": root, "env": {**os.environ, "PYTHONPATH": str(source)}}

    def ask(self, question):
        kinds = {
            ">>> ": self._evaluate,
            "$ tb-ckpt": self._command,
            "$ exec tb-ckpt": self._command_process,
            "$ tensorboard ": self._tensorboard,
            "GET ": self._route,
        }
        prefix = next(prefix for prefix in kinds if question.startswith(prefix))
        previous = Path.cwd()
        os.chdir(self._root)
        try:
            answer = kinds[prefix](question.removeprefix(prefix))
        finally:
            os.chdir(previous)
        return json.loads(json.dumps(answer).replace(str(self._root), "<root>"))

    @functools.cached_property
    def _server(self):
        flags = ("--logdir", "logs", "--checkpoints_dir", "live")
        return self._stack.enter_context(serve(*flags, **self._process))

    @functools.cached_property
    def _cluster(self):
        from distributed import LocalCluster

        local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
        dashboard = {"dashboard_address": "127.0.0.1:0"}
        cluster = LocalCluster(n_workers=1, processes=False, scheduler_kwargs=dashboard, **local)
        return self._stack.enter_context(cluster)

    def _words(self, line):
        if "SCHEDULER" in line:
            line = line.replace("SCHEDULER", self._cluster.scheduler_address)
        return [word.replace("ROOT", str(self._root)) for word in shlex.split(line)]

    def _evaluate(self, expression):
        public = {name: getattr(tb_ckpt_plugin, name) for name in tb_ckpt_plugin.__all__}
        try:
            return fields.plain(eval(expression, {**public, **_HELPERS}))
        except tb_ckpt_plugin.CheckpointError as error:
            also = " and KeyError" if isinstance(error, KeyError) else ""
            return {"raises": f"CheckpointError{also}"}

    def _command(self, line):
        line, _, sought = line.partition(" | prints ")
        line, _, change = line.partition(" | after ")
        words, output = self._words(line), io.StringIO()
        tasks = self._cluster.scheduler.n_tasks if "--scheduler" in words else None
        # With an empty cache, no answer depends on which questions came before it.
        cache = mock.patch.dict(os.environ, TB_CKPT_CACHE_DIR=tempfile.mkdtemp(dir=self._caches))
        with cache, _changed(*change.split()), contextlib.redirect_stdout(output):
            try:
                answer = {"exit": main(words)}
            except SystemExit as stop:
                answer = {"exit": stop.code}
        if tasks is not None:
            answer["used_cluster"] = self._cluster.scheduler.n_tasks > tasks
        if sought:
            answer["prints"] = {p: bool(re.search(p, output.getvalue())) for p in sought.split()}
        return answer | _command_json(words, output.getvalue())

    def _command_process(self, line):
        words = self._words(line)
        program = Path(sys.executable).with_name("tb-ckpt")
        done = subprocess.run([program, *words], capture_output=True, text=True, **self._process)
        return {"exit": done.returncode} | _command_json(words, done.stdout)

    def _tensorboard(self, line):
        with serve(*self._words(line), **self._process) as server:
            return [run["name"] for run in server.get("runs")["runs"]]

    def _route(self, line):
        target, _, change = line.partition(" | after ")
        self._server.get("runs")
        with _changed(*change.split()):
            status, headers, body = self._server.fetch(f"data/plugin/checkpoints/{target}")
        answer = {"status": status, "type": headers.get_content_type()}
        if answer["type"] == "application/json":
            return answer | fields.documented("/" + target.partition("?")[0], _strict_json(body))
        if answer["type"] == "text/csv":
            return answer | {"lines": list(csv.reader(io.StringIO(body.decode())))}
        return answer | fields.plain(np.load(io.BytesIO(body)))


@contextlib.contextmanager
def product():
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        inputs.write_all(root)
        yield Product(root, stack)


def _strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def _command_json(words, output):
    if "--json" not in words:
        return {}
    return fields.documented(next(w for w in words if w in _COMMANDS), _strict_json(output))


@contextlib.contextmanager
def _changed(action=None, file=None):
    """Does to a file what a trainer might, and then puts it back."""
    if action is None:
        yield
        return
    path = Path(file)
    content, dates = path.read_bytes(), path.stat()
    {
        "deleting": path.unlink,
        "rewriting": lambda: inputs.save(path, {"w": inputs.numbers(5, seed=1)}),
        "cutting": lambda: path.write_bytes(content[:-8]),
        "starting": lambda: path.write_bytes(content[:20]),
    }[action]()
    try:
        yield
    finally:
        path.write_bytes(content)
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))


def _read_after(action, file):
    variable = tb_ckpt_plugin.open_checkpoint(file)["w"]
    with _changed(action, file):
        return variable[...]


def _listing(path):
    """Each variable's name, key (if it differs), shape, dtype, role and a checksum of values."""

    def describe(v):
        key = "=" if v.key == v.name else v.key
        try:
            values = v[...].tolist()
        except tb_ckpt_plugin.CheckpointError:
            return v.name, key, v.role, "CheckpointError"
        # The object graph's bytes depend on the version of TensorFlow that wrote it.
        stable = None if v.key == "_CHECKPOINTABLE_OBJECT_GRAPH" else values
        return v.name, key, v.shape, v.dtype, v.role, f"{zlib.crc32(repr(stable).encode()):08x}"

    return [describe(variable) for variable in tb_ckpt_plugin.open_checkpoint(path)]


def _compared(a, b, **keywords):
    result = tb_ckpt_plugin.compare(*map(tb_ckpt_plugin.open_checkpoint, (a, b)), **keywords)
    rows = [
        fields.attributes(row, fields.ROW)
        | {side: None if v is None else v.name for side, v in (("a", row.a), ("b", row.b))}
        for row in result.rows
    ]
    return fields.attributes(result, "verdict") | {"rows": rows}


def _in_threads(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


#: What a `>>>` question may use besides the package's public names.
_HELPERS = {
    "Path": Path,
    "compared": _compared,
    "identity": lambda checkpoint: fields.attributes(checkpoint, "name path step"),
    "in_threads": _in_threads,
    "kinds": lambda name: tb_ckpt_plugin.open_checkpoint("logs/values/kinds.npz")[name],
    "listing": _listing,
    "read_after": _read_after,
    "statistics": lambda summary: fields.attributes(summary, fields.SUMMARY),
}
