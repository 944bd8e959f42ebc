"""The tab's routes, the command and the Python API give one answer."""

import json
import os

import numpy as np
import pytest

import tb_ckpt_plugin as api
from tb_ckpt_plugin.cli.main import main
from tests.support import derived
from tests.support.bundles import age, flip, normal, save
from tests.support.tensorboard import serve

MODEL = "model.safetensors"


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("agreement")
    for step in (1, 2, 3):
        w = normal(3000, 1000) + np.float32(step / 1000)
        w[0, 0] = np.nan if step == 3 else w[0, 0]
        save(root / f"flipped/c-{step}", {"w": w})
        for prefix in ("two/model", "two/ema", "cut/c", "fresh/c"):
            if (prefix, step) != ("two/ema", 1):
                save(root / f"{prefix}-{step}", {"w": normal(9) + step / 100})
    flip(root / "flipped/c-2.data-00000-of-00001", 9_000_000)
    save(root / "turned/c-1", {"w": normal(40, 40)})
    save(root / "turned/c-2", {"w": normal(40, 40).T})
    os.truncate(root / "cut/c-3.index", 30)
    for side in "ab":
        derived.save(root / "rate" / side, {"w": normal(9)}, {"rate": 1})
    age(root)
    return root


@pytest.fixture(scope="module")
def server(logdir):
    with serve("--logdir", logdir) as running:
        yield running


@pytest.fixture
def command(capsys):
    def run(*words):
        main([*map(str, words), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def findings(logdir, server, command):
    """A run's findings, once every front end has given the same."""

    def of(run):
        answers = [
            server.get("history", run=run),
            server.get("verify", run=run),
            command("history", logdir / run),
            command("check", logdir / run),
        ]
        said = [[(f["severity"], f["message"]) for f in a["findings"]] for a in answers]
        said += [
            [(f.severity, f.message) for f in ask(logdir / run).findings]
            for ask in (api.check, api.history)
        ]
        assert said == said[:1] * 6
        return said[0]

    return of


def test_a_flipped_bit_before_a_nan(logdir, server, command, findings):
    assert findings("flipped")[0][1].endswith("The last clean checkpoint is c-1.")
    assert {
        server.get("verify", run="flipped")["runs"][0]["resume_from"],
        command("check", logdir / "flipped")["runs"][0]["resume_from"],
        api.check(logdir / "flipped").runs[0].resume_from,
    } == {str(logdir / "flipped/c-1")}


def test_a_square_weight_transposed_between_two_saves(logdir, server, command):
    a, b = logdir / "turned/c-1", logdir / "turned/c-2"
    [row] = api.compare(api.open_checkpoint(a), api.open_checkpoint(b)).rows
    assert row.status == "changed"
    pair = {"run": "turned", "checkpoint": "c-1", "run_b": "turned", "checkpoint_b": "c-2"}
    assert [
        command("diff", a, b)["rows"][0]["rel_l2"],
        server.get("compare", **pair)["rows"][0]["rel_l2"],
        command("history", a.parent)["columns"][1]["values"][0],
        server.get("history", run="turned")["columns"][1]["values"][0],
        api.history(a.parent).columns[1].values[0],
    ] == pytest.approx([row.rel_l2] * 5, rel=1e-4)


def test_settings_that_change_beside_unchanged_weights(logdir, server, command):
    pair = {"run": "rate/a", "run_b": "rate/b"} | dict.fromkeys(
        ("checkpoint", "checkpoint_b"), MODEL
    )
    lineup = [json.dumps([f"rate/{side}", MODEL, ""]) for side in "ab"]
    for rate in ("2", "33"):
        (logdir / "rate/b/config.json").write_text(f'{{"rate": {rate}}}')
        expected = [{"name": "config/rate", "a": "1", "b": rate}]
        assert server.get("compare", **pair)["settings"] == expected
        assert command("diff", logdir / "rate/a", logdir / "rate/b")["settings"] == expected
        assert server.get("sweep", lineup=lineup)["settings"][0]["values"] == ["1", rate]


def test_a_file_that_was_cut_a_moment_ago(logdir, findings):
    os.truncate(logdir / "fresh/c-3.index", 30)
    [(severity, message)] = findings("fresh")
    assert (severity, message[:17]) == ("error", "c-3 is incomplete")


def newest_in_the_tab(server, run):
    return next(each["newest"] for each in server.get("catalog")["runs"] if each["name"] == run)


def test_a_run_with_two_series(logdir, server, command):
    assert {
        newest_in_the_tab(server, "two"),
        server.get("history", run="two")["columns"][-1]["checkpoint"],
        command("ls", logdir / "two")["name"],
        command("history", logdir / "two")["columns"][-1]["checkpoint"],
        api.open_checkpoint(logdir / "two").name,
        api.history(logdir / "two").columns[-1].checkpoint,
    } == {"model-3"}


def test_a_damaged_newest_save_is_not_passed_over(logdir, server, command):
    with pytest.raises(api.CheckpointError, match=r"c-3\.index") as caught:
        api.open_checkpoint(logdir / "cut")
    shown = server.error("variables", run="cut", checkpoint=newest_in_the_tab(server, "cut"))
    assert (
        shown["message"] == command("ls", logdir / "cut")["error"]["message"] == str(caught.value)
    )
