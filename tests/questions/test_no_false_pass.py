"""Whatever befalls any one part of a healthy run, no front end answers with a plain pass."""

import json
import os
import shutil
import string
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import tb_ckpt_plugin as api
from tb_ckpt_plugin import limits
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.questions import sweep
from tb_ckpt_plugin.questions.trace import trace
from tb_ckpt_plugin.workspace import known_faults
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.paths import run_around
from tests.support.bundles import age, flip, normal
from tests.support.tensorboard import serve

TRAINER = Path(__file__).parents[1] / "fixtures/pytorch/trainer"
_TRAINER_FILES = ("model.safetensors", "optimizer.pt", "scheduler.pt", "trainer_state.json")
PARTS = [
    *(f"split/{part}_{step}.npz" for part in ("model", "optimizer") for step in (1, 3, 4)),
    *(f"trainer/checkpoint-10/{name}" for name in _TRAINER_FILES),
]


def cut(path):
    os.truncate(path, path.stat().st_size * 2 // 3)


def empty(path):
    os.truncate(path, 0)


def flipped(path):
    flip(path, path.read_bytes().index(b"\n") + 30)


def dangling(path):
    path.unlink()
    path.symlink_to(path.with_name("nowhere"))


def deleted(path):
    path.unlink()


def poisoned(path):
    with np.load(path) as stored:
        np.savez(path.with_name("new.npz"), **{name: stored[name] * np.nan for name in stored})
    path.with_name("new.npz").replace(path)


CASES = [
    *((part, harm) for part in PARTS for harm in (cut, empty, dangling)),
    *((part, harm) for part in PARTS if "npz" in part for harm in (flipped, poisoned)),
    # The oldest save may be thinned on purpose.
    *((part, deleted) for part in PARTS if "_1." not in part),
]


def name_of(part, harm):
    return f"{harm.__name__}-{part.replace('/', '-')}-run"


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    healthy, root = tmp_path_factory.mktemp("healthy"), tmp_path_factory.mktemp("harmed")
    shutil.copytree(TRAINER, healthy / "trainer")
    (healthy / "split").mkdir()
    for step in (1, 2, 3, 4):
        np.savez(healthy / f"split/model_{step}.npz", w=normal(8, 8) + step / 100)
        np.savez(healthy / f"split/optimizer_{step}.npz", **{"optimizer/m": normal(8, seed=step)})
    for part, harm in CASES:
        run, _, file = part.partition("/")
        harm(shutil.copytree(healthy / run, root / name_of(part, harm)) / file)
    shutil.copytree(healthy, root, dirs_exist_ok=True)
    for path in root.rglob("*"):
        os.utime(path, (1e9, 1e9), follow_symlinks=False)
    return root


@pytest.fixture(scope="module")
def outcomes(logdir):
    with serve("--logdir", logdir) as server:

        def of(run, capsys):
            status = main(["check", str(logdir / run), "--json"])
            return {
                ("passed", "failed", "unknown")[status],
                json.loads(capsys.readouterr().out)["outcome"],
                api.check(logdir / run).outcome,
                api.history(logdir / run).outcome,
                server.get("verify", run=run)["outcome"],
                server.get("history", run=run)["outcome"],
            }

        of.server = server
        yield of


@pytest.mark.parametrize("run", ["split", "trainer"])
def test_the_healthy_runs_pass(outcomes, run, capsys):
    assert outcomes(run, capsys) == {"passed"}


@pytest.mark.parametrize("run", [name_of(*case) for case in CASES])
def test_a_harmed_run_never_passes(outcomes, run, capsys):
    assert outcomes(run, capsys) in ({"failed"}, {"unknown"})


def test_verify_reads_what_is_on_disk_now(logdir, outcomes):
    server, run = outcomes.server, shutil.copytree(logdir / "split", logdir / "live")
    assert server.get("verify", run="live")["outcome"] == "passed"
    cut(Path(shutil.copy(run / "model_4.npz", run / "model_5.npz")))
    age(run)
    answer = server.get("verify", run="live")
    assert (answer["outcome"], answer["runs"][0]["resume_checkpoint"]) == ("failed", "model_4.npz")


@pytest.fixture
def run(tmp_path):
    for step in (1, 2, 3):
        (tmp_path / f"step_{step}").mkdir()
        np.savez(tmp_path / f"step_{step}/model.npz", w=normal(8, 8) + step / 100)
    age(tmp_path)
    return tmp_path


def answer_of(capsys, *words):
    return main([*map(str, words), "--json"]), json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("narrowing", [("--steps", "2:"), ("--include", "w")])
def test_a_narrowed_history_is_neither_a_pass_nor_a_failure(run, capsys, narrowing):
    status, answer = answer_of(capsys, "history", run, *narrowing)
    assert (status, answer["outcome"]) == (0, "unknown")


def test_a_folder_that_cannot_be_listed_is_named(run, capsys, monkeypatch):
    for letter in string.ascii_lowercase:
        (run / f"{letter}_locked").mkdir()

    def refusing(lister):
        def listed(path):
            if str(path).rstrip("/").endswith("locked"):
                raise PermissionError(13, "Permission denied")
            return lister(path)

        return listed

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    for command in ("check", "history"):
        status, answer = answer_of(capsys, command, run)
        assert (status, answer["outcome"]) == (2, "unknown")
        assert "26 places could not be searched" in answer["verdict"]
    for pick in ("newest", "resume"):
        assert "locked" in answer_of(capsys, "runs", run, "--pick", pick)[1]["note"]


def test_a_fault_is_listed_until_a_check_finds_the_save_whole(run, capsys):
    newest = api.open_checkpoint(run)
    known_faults.remember(newest, "damaged", Engine().scanner())
    assert answer_of(capsys, "runs", run, "--pick", "newest")[1]["note"] == "damaged"
    assert api.check(run).outcome == "passed"
    assert answer_of(capsys, "runs", run, "--pick", "newest")[1]["note"] == ""


def test_a_sweep_names_a_save_that_it_could_not_check(run, monkeypatch):
    monkeypatch.setattr("tb_ckpt_plugin.discovery.choosing.settle", lambda *_: None)
    cut(run / "step_3/model.npz")
    own = run_around(run, DiskCache())[0]
    members = [sweep.Member(own, checkpoint) for checkpoint in own.checkpoints[:2]]
    answer = sweep.sweep(members, sweep.SweepRequest(), Engine().scanner())
    assert answer.rows[0].finding.kind == "being_written"


def test_runs_are_called_identical_only_in_what_was_chosen(run, capsys):
    main(["history", str(run), "--against", str(run), "--include", "w"])
    assert "the chosen and paired variables are identical up to step 3" in capsys.readouterr().out


def test_a_pick_to_resume_from_keeps_its_caveat(tmp_path, capsys):
    for step, scale in ((1, 1), (2, np.nan)):
        save_file({"w": normal(8, 8) * np.float32(scale)}, tmp_path / f"c_{step}.safetensors")
    note = answer_of(capsys, "runs", tmp_path, "--pick", "resume")[1]["note"]
    assert "no checksums to verify; not c_2.safetensors: it holds NaN or Inf" in note


def test_a_trace_marks_overflow_but_no_mask_and_names_unread_saves(tmp_path):
    for step in (1, 2, 3):
        kernel = normal(4, 4, seed=step)
        kernel[0, 0] = np.inf
        mask = np.triu(np.full((4, 4), -np.inf, np.float32), 1)
        save_file({"kernel": kernel, "bias": mask}, tmp_path / f"c_{step}.safetensors")
    cut(tmp_path / "c_2.safetensors")
    [saves] = api.find_runs(tmp_path).values()
    for name, is_faulty in (("kernel", True), ("bias", False)):
        found = trace(saves[0], name, saves, Engine().scanner(), histograms=False)
        assert [point.is_faulty for point in found.points] == [is_faulty] * 2
        assert found.unreadable == ["c_2.safetensors"]


def test_a_search_that_was_cut_short_casts_doubt_on_every_run(tmp_path, monkeypatch):
    for folder in ("a", "b/later"):
        (tmp_path / folder).mkdir(parents=True)
        save_file({"w": normal(4, 4)}, tmp_path / folder / "c_1.safetensors")
    monkeypatch.setattr(limits, "SCAN_FOLDERS", 3)
    [reason] = Catalog([SearchRoot(str(tmp_path))], DiskCache()).run("a").unlisted
    assert "the limit of 3 folders" in reason
