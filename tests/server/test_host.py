"""Living inside TensorBoard: flags, the tab bar, failures and Ctrl-C."""

import json
import os
import signal
import threading
import time
from argparse import Namespace

import keras
import numpy as np
import pytest
from tensorboard.plugins.base_plugin import TBContext

from tb_ckpt_plugin.server.loader import CheckpointsLoader
from tb_ckpt_plugin.storage import files
from tests.support.bundles import age, flip, normal, save, save_sparse
from tests.support.models import fit, functional
from tests.support.tensorboard import serve

W = {"w": np.float32([1, 2])}


def tabs(server):
    return json.loads(server.fetch("data/plugins_listing")[2])


def run_names(server):
    return [run["name"] for run in server.get("runs")["runs"]]


def test_logdir_spec_extra_places_and_a_path_prefix(tmp_path):
    for path in (
        "one/c-1",
        "one/train/c-1",
        "two/train/c-1",
        "three/train/c-1",
        "extra/x/c-1",
        "more/c-1",
    ):
        save(tmp_path / path, W)
    spec = f"n:{tmp_path}/one,~/two,{tmp_path}/three"
    flags = ["--checkpoints_dir", tmp_path / "extra", "--checkpoints_dir", f"m:{tmp_path}/more"]
    environment = {**os.environ, "HOME": str(tmp_path)}
    with serve("--logdir_spec", spec, *flags, "--path_prefix", "/tb", env=environment) as server:
        assert server.url.endswith("/tb/")
        assert run_names(server) == [
            "extra/x",
            "m/.",
            "n/.",
            "n/train",
            "train",
            f"train ({tmp_path}/three)",
        ]
        assert server.array(run="m/.", checkpoint="c-1", variable="w").tolist() == [1, 2]
        assert server.fetch("data/plugin/checkpoints/static/index.js")[0] == 200


def test_keras_fit_with_its_usual_callbacks(tmp_path):
    model = fit(functional(), "adam", steps=0)
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path / "run"),
        keras.callbacks.ModelCheckpoint(
            tmp_path / "run/cp-{epoch:04d}.weights.h5", save_weights_only=True
        ),
    ]
    model.fit(normal(40, 6), normal(40, 6), batch_size=8, epochs=3, callbacks=callbacks, verbose=0)
    with serve("--logdir", tmp_path) as server:
        assert [c["step"] for c in server.get("runs")["runs"][0]["checkpoints"]] == [5, 10, 15]
        deadline = time.monotonic() + 60
        while len((scalars := server.get("scalars", run="run"))["steps"]) < 3:
            assert time.monotonic() < deadline
        assert (scalars["chosen"]["tag"], scalars["steps"]) == ("epoch_loss", [5, 10, 15])


def test_the_tab_wakes_when_a_first_checkpoint_arrives(tmp_path):
    with serve("--logdir", tmp_path / "later") as server:
        catalog = server.get("catalog", scan=1)
        assert (catalog["runs"], catalog["places"]) == ([], [str(tmp_path / "later")])
        assert "does not exist" in catalog["warnings"][0]
        assert any(not tabs(server)["checkpoints"]["enabled"] for _ in range(100))
        save(tmp_path / "later/c-1", W)
        assert any(tabs(server)["checkpoints"]["enabled"] for _ in range(100))


def test_is_active_does_not_wait_for_a_stuck_disk(tmp_path, monkeypatch):
    stuck, list_folder = threading.Event(), files.list_folder
    monkeypatch.setattr(
        files, "list_folder", lambda *a, **k: stuck.wait(60) and list_folder(*a, **k)
    )
    plugin = CheckpointsLoader().load(TBContext(logdir=str(tmp_path), flags=Namespace()))
    assert plugin.is_active() is True
    assert plugin._search.is_alive()
    stuck.set()


def test_other_tabs_outlive_a_plugin_that_cannot_load(demo_logdir):
    with serve("--logdir", demo_logdir, prelude="sys.modules['cachetools'] = None; ") as server:
        assert "checkpoints" not in tabs(server)
        assert "scalars" in tabs(server)


def test_states_of_checkpoints_and_that_the_logdir_is_only_read(tmp_path):
    for step in (1, 2, 3, 4):
        save(tmp_path / f"run/c-{step}", {"a": normal(9), "b": normal(9)})
    flip(tmp_path / "run/c-2.data-00000-of-00001", 40)
    os.truncate(tmp_path / "run/c-3.data-00000-of-00001", 40)
    age(tmp_path)
    index = (tmp_path / "run/c-4.index").read_bytes()

    def problems():
        [run] = server.get("runs")["runs"]
        return {c["name"]: c.get("problem", {}).get("code") for c in run["checkpoints"]}

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    with serve("--logdir", tmp_path) as server:
        (tmp_path / "run/c-4.index").write_bytes(index[:50])
        before = snapshot()
        assert problems() == {"c-1": None, "c-2": None, "c-3": "incomplete", "c-4": "being_written"}
        spared = server.array(run="run", checkpoint="c-3", variable="a")
        np.testing.assert_array_equal(spared, normal(9))
        verified = server.get("verify", run="run")
        assert verified["runs"][0]["resume_checkpoint"] == "c-1"
        assert [[d["variable"] for d in c["damaged"]] for c in verified["checkpoints"]] == [
            [],
            ["b"],
            ["b"],
            [],
        ]
        assert snapshot() == before

        (tmp_path / "run/c-4.index").write_bytes(index)
        assert len(server.get("variables", run="run", checkpoint="c-4")["variables"]) == 2
        for path in tmp_path.glob("run/c-1.*"):
            path.unlink()
        assert server.error("variables", run="run", checkpoint="c-1")["code"] == "gone"
        assert problems() == {"c-2": None, "c-3": "incomplete", "c-4": None}
        assert server.error("variables", run="run", checkpoint="c-1")["code"] == "gone"


@pytest.mark.parametrize("route", ["summary", "verify"])
def test_ctrl_c_stops_tensorboard_in_the_middle_of_a_scan(tmp_path, route):
    save_sparse(tmp_path / "c-1", (1 << 20, 1 << 18))  # A tebibyte: no machine finishes it in time.
    with serve(
        "--logdir",
        tmp_path,
        "--checkpoints_ask_above=1e9",
        prelude="import signal; signal.signal(2, signal.default_int_handler); ",
    ) as server:
        deadline = time.monotonic() + 60
        while not json.loads(server.raw(route, run=".", checkpoint="c-1", variable="w")[2])[
            "progress"
        ]:
            assert time.monotonic() < deadline
        assert server.array(run=".", checkpoint="c-1", variable="w", select="-1, :2").tolist() == [
            0,
            0,
        ]
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) in (0, -signal.SIGINT)
