import os
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import CheckpointError, find_runs, limits, open_checkpoint
from tb_ckpt_plugin.discovery.opening import run_around
from tb_ckpt_plugin.discovery.walk import walk
from tb_ckpt_plugin.formats.npz import NpzFormat
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tests.support.bundles import age, save

W = {"w": np.float32([1, 2])}


def listing(logdir):
    return {run: [(c.name, c.step) for c in found] for run, found in find_runs(logdir).items()}


def log_events(folder):
    with tf.summary.create_file_writer(str(folder)).as_default(1):
        tf.summary.scalar("loss", 1.0)


def series_around(path):
    run, named = run_around(path)
    return [c for c in run if c.series in {each.series for each in named}]


def test_runs_sort_by_the_value_of_a_fraction(tmp_path):
    runs = ["lr0.001_s0", "lr0.001_s1", "lr0.002_s0", "lr0.01_s0", "lr0.1_s0", "v1.9", "v1.10"]
    for run in runs:
        save(tmp_path / run / "c-1", W)
    assert list(listing(tmp_path)) == runs


def test_runs_are_folders_and_steps_sort_as_numbers(tmp_path):
    for path in (
        "model.ckpt-5",
        "a/b/model.ckpt-10000",
        "a/b/model.ckpt-6993",
        "run_10/c-1",
        "run_2/c-1",
    ):
        save(tmp_path / path, W)
    assert list(listing(tmp_path).items()) == [
        (".", [("model.ckpt-5", 5)]),
        ("a/b", [("model.ckpt-6993", 6993), ("model.ckpt-10000", 10000)]),
        ("run_2", [("c-1", 1)]),
        ("run_10", [("c-1", 1)]),
    ]


def test_a_stored_step_beats_the_save_counter(tmp_path):
    step = tf.Variable(0)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), str(tmp_path), None)
    for value in (0, 250, 500, 750):
        step.assign(value)
        manager.save()
    assert listing(tmp_path)["."] == [
        ("ckpt-1", 0),
        ("ckpt-2", 250),
        ("ckpt-3", 500),
        ("ckpt-4", 750),
    ]
    assert [open_checkpoint(tmp_path / f"ckpt-{n}").step for n in (1, 2)] == [0, 250]
    os.truncate(tmp_path / "ckpt-2.data-00000-of-00001", 0)
    os.truncate(tmp_path / "ckpt-3.index", 10)
    assert listing(tmp_path)["."] == [
        ("ckpt-1", 0),
        ("ckpt-2", None),
        ("ckpt-3", None),
        ("ckpt-4", 750),
    ]


@pytest.mark.parametrize("idle", [0, -1])
def test_a_counter_that_nobody_advances_is_ignored(tmp_path, idle):
    saver = tf.train.Checkpoint(step=tf.Variable(idle))
    for _ in range(2):
        saver.save(str(tmp_path / "ckpt"))
    assert listing(tmp_path)["."] == [("ckpt-1", 1), ("ckpt-2", 2)]
    assert open_checkpoint(tmp_path / "ckpt-2").step == 2


def test_a_saved_model_per_epoch(tmp_path):
    for path in (
        "a/cp-0001.ckpt",
        "a/cp-0002.ckpt",
        "b/model.01-0.97",
        "b/model.02-0.50",
        "resnet_50",
    ):
        save(tmp_path / path / "variables/variables", W)
    assert listing(tmp_path) == {
        "a": [("cp-0001.ckpt", 1), ("cp-0002.ckpt", 2)],
        "b": [("model.01-0.97", 1), ("model.02-0.50", 2)],
        "resnet_50": [("variables", None)],
    }
    (tmp_path / "a/cp-0001.ckpt/saved_model.pb").touch()
    for spelling in ("a/cp-0001.ckpt", "a/cp-0001.ckpt/saved_model.pb"):
        assert open_checkpoint(tmp_path / spelling).step == 1


def test_a_stored_constant_is_no_step(tmp_path):
    for step in (100, 200, 300):
        save(tmp_path / f"c-{step}", {"steps": np.int64(5000)})
    assert [step for _, step in listing(tmp_path)["."]] == [100, 200, 300]


def test_prefixes_are_series(tmp_path):
    for name in ("generator-100", "generator-20", "discriminator-100", "best"):
        save(tmp_path / name, W)
    assert {(c.series, c.step) for c in find_runs(tmp_path)["."]} == {
        ("generator", 20),
        ("generator", 100),
        ("discriminator", 100),
        ("best", None),
    }
    assert [c.name for c in series_around(tmp_path / "generator-20.index")] == [
        "generator-20",
        "generator-100",
    ]


def test_a_folder_per_step_folds_into_its_run(tmp_path):
    for path in ("export/123", "export/45", "timed/1584391735", "timed/1584391000", "plain"):
        save(tmp_path / path / "variables/variables", W)
    for path in ("steps/step_7/model", "steps/step_10/model"):
        save(tmp_path / path, W)
    assert listing(tmp_path) == {
        "export": [("45", 45), ("123", 123)],
        "plain": [("variables", None)],
        "steps": [("step_7/model", 7), ("step_10/model", 10)],
        "timed": [("1584391000", None), ("1584391735", None)],
    }
    for spelling in (
        "export",
        "export/123",
        "export/123/variables",
        "export/123/variables/variables.index",
    ):
        checkpoint = open_checkpoint(tmp_path / spelling)
        assert (checkpoint.name, checkpoint.step) == ("123", 123)
    assert [c.step for c in series_around(tmp_path / "export/123")] == [45, 123]


def test_numbered_trials_stay_runs(tmp_path):
    for path in ("1/ckpt-100", "1/ckpt-200", "2/ckpt-100", "3/model"):
        save(tmp_path / path, W)
    log_events(tmp_path / "3/train")
    assert list(listing(tmp_path)) == ["1", "2", "3"]


def assert_opens_as_listed(logdir):
    for run in find_runs(logdir).values():
        for listed in run:
            opened = open_checkpoint(listed.path)
            assert (opened.name, opened.step) == (listed.name, listed.step)


@pytest.mark.parametrize(
    ("pattern", "numbers", "are_steps"),
    [
        ("seeds/{}/best", (1, 2), False),
        ("seeds/{}/model", (100, 200), False),
        ("resnet/{}/model", (0, 1, 2), False),
        ("resnet/{}/model", (42, 123, 1234), False),
        ("resnet/{}/model", (20240110, 20240120), False),
        ("checkpoints/{}/model_best", (10, 20), False),
        ("jobs_of_may/{}/model", (4711,), False),
        ("home/{}/project/model", (1000, 2000), False),
        ("ckpts/{}/policy/model", (5000, 10000), True),
        ("ckpts/{}/model", (100, 200), True),
        ("ckpts/{}/model", (1, 2), True),
        ("run/{}/model", (0, 391, 782, 800), True),
        ("resnet/{:06}/model", (1, 2), True),
        ("resnet/{}/model", (499, 999), True),
        ("seeds/checkpoint-{}/model", (1, 2), True),
    ],
)
def test_numbered_folders_are_steps_or_runs(tmp_path, pattern, numbers, are_steps):
    for number in numbers:
        save(tmp_path / pattern.format(number), W)
    steps = [[step for _, step in run] for run in listing(tmp_path).values()]
    assert steps == ([list(numbers)] if are_steps else [[None]] * len(numbers))
    assert_opens_as_listed(tmp_path)


@pytest.mark.parametrize("pattern", ["cp-{}", "epoch_{}/g/model", "export/{}/variables/variables"])
@pytest.mark.parametrize(
    ("stored", "steps"),
    [
        ((20, 40, 60, 20, 40, 60), (1, 2, 3, 4, 5, 6)),
        ((20, 40, 20, 40, 60, 80), (1, 2, 3, 4, 5, 6)),
        ((70, 70, 70), (1, 2, 3)),
        ((None, None, 60, None, None), (1, 2, 3, 4, 5)),
        ((20, 40, None, 80, 90), (20, 40, None, 80, 90)),
    ],
)
def test_a_checkpoint_has_one_step_however_it_is_opened(tmp_path, pattern, stored, steps):
    for number, step in enumerate(stored, 1):
        save(tmp_path / pattern.format(number), {"global_step": np.int64(step)} if step else W)
    (run,) = find_runs(tmp_path).values()
    assert tuple(checkpoint.step for checkpoint in run) == steps
    assert_opens_as_listed(tmp_path)
    if "/" in pattern:
        assert open_checkpoint(os.path.dirname(run[1].path)).step == steps[1]


@pytest.mark.parametrize(("pace", "step", "reads"), [(1, 9, 1), (None, 9, 2), (50, 450, 5)])
def test_opening_one_of_a_steady_series_reads_few_others(tmp_path, monkeypatch, pace, step, reads):
    for number in range(1, 20):
        np.savez(tmp_path / f"c-{number}", **({"step": number * pace} if pace else W))
    read = Mock(wraps=NpzFormat().read)
    monkeypatch.setattr(NpzFormat, "read", read)
    assert (open_checkpoint(tmp_path / "c-9.npz").step, read.call_count) == (step, reads)


def test_ordering_looks_at_each_date_only_a_few_times(tmp_path, monkeypatch):
    for number in range(50):
        np.savez(tmp_path / f"c-{number}", **W)
        np.savez(tmp_path / f"variant{number}b", **W)
    modified = Mock(wraps=Checkpoint.modified.fget)
    monkeypatch.setattr(Checkpoint, "modified", property(modified))
    assert len(find_runs(tmp_path)["."]) == 100
    assert modified.call_count < 500


def test_the_subfolders_of_a_step_are_series_of_its_run(tmp_path):
    for step in (5, 10):
        for part in ("model", "unet/model", f"global_step{step}/states", "optimizer"):
            save(tmp_path / f"run/checkpoint-{step}" / part, W)
    save(tmp_path / "run/checkpoint-5/tuned/c-1", W)
    runs = find_runs(tmp_path)
    assert list(runs) == ["run", "run/checkpoint-5/tuned"]
    assert sorted((c.series, c.step) for c in runs["run"]) == [
        (f"checkpoint/{part}", step)
        for part in ("global_step*/states", "model", "optimizer", "unet/model")
        for step in (5, 10)
    ]
    assert_opens_as_listed(tmp_path)
    for folder in ("run", "run/checkpoint-10"):
        assert open_checkpoint(tmp_path / folder).name == "checkpoint-10/model"
    assert [c.step for c in series_around(tmp_path / "run/checkpoint-5/unet")] == [5, 10]
    assert len(series_around(tmp_path / "run/checkpoint-10")) == 8


def test_accelerates_numbered_models_are_parts_of_one_save(tmp_path):
    for step in (3, 4):
        for model in ("model", "model_1", "model_2"):
            save(tmp_path / f"checkpoint_{step}" / model, W)
        (tmp_path / f"checkpoint_{step}/random_states_0.pkl").touch()
    assert sorted((c.series, c.step) for c in find_runs(tmp_path)["."]) == [
        (f"checkpoint/{model}", step)
        for model in ("model", "model_1", "model_2")
        for step in (3, 4)
    ]


def test_a_checkpoints_folder_belongs_to_the_run_that_logs_beside_it(tmp_path):
    save(tmp_path / "a/checkpoints/ckpt-1", W)
    save(tmp_path / "b/checkpoints/ckpt-1", W)
    log_events(tmp_path / "a")
    assert list(listing(tmp_path)) == ["a", "b/checkpoints"]


@pytest.mark.parametrize(
    "state",
    [
        b'model_checkpoint_path: "C:\\\\old\\\\c-1"\n',
        b'model_checkpoint_path: "../outside"\n',
        b"\x82\xff",
    ],
)
def test_the_state_file_is_only_a_hint(tmp_path, state):
    for path in ("run/c-1", "run/c-2", "outside"):
        save(tmp_path / path, W)
    (tmp_path / "run/checkpoint").write_bytes(state)
    assert listing(tmp_path / "run") == {".": [("c-1", 1), ("c-2", 2)]}
    assert (
        open_checkpoint(tmp_path / "run").name
        == open_checkpoint(tmp_path / "run/checkpoint").name
        == "c-2"
    )


def test_the_state_file_orders_checkpoints_without_numbers(tmp_path):
    for name in ("final", "warm"):
        save(tmp_path / name, W)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/final"\n')
    assert open_checkpoint(tmp_path).name == "final"


def test_a_checkpoint_without_a_number_goes_by_its_date(tmp_path):
    for date, name in enumerate(("c-1", "best", "c-2", "final")):
        save(tmp_path / name, W)
        for path in tmp_path.glob(f"{name}.*"):
            os.utime(path, (date, date))
    assert [name for name, _ in listing(tmp_path)["."]] == ["c-1", "best", "c-2", "final"]


def test_symlinks_are_followed_and_loops_end(tmp_path):
    save(tmp_path / "store/c-1", W)
    save(tmp_path / "logs/own/c-1", W)
    (tmp_path / "logs/linked").symlink_to(tmp_path / "store")
    (tmp_path / "logs/own/loop").symlink_to(tmp_path / "logs")
    (tmp_path / "logs/self").symlink_to(tmp_path / "logs/self")
    (tmp_path / "logs/dangling.index").symlink_to(tmp_path / "nothing")
    assert list(listing(tmp_path / "logs")) == ["linked", "own"]


def test_home_relative_and_trailing_slash(tmp_path, monkeypatch):
    save(tmp_path / "logs/c-1", W)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert listing("~/logs/") == listing("logs") == {".": [("c-1", 1)]}
    assert open_checkpoint("~/logs/c-1").path == str(tmp_path / "logs/c-1")


def test_temporary_and_unrelated_files_are_not_listed(tmp_path):
    save(tmp_path / "low_temp/c-1", W)
    save(tmp_path / "low_temp/c-2_temp/part-00000-of-00001", W)
    for name in (
        "c-2.index.tempstate123",
        "c-2.data-00000-of-00001.tempstate4",
        "search.index",
        "._c-1.index",
    ):
        (tmp_path / "low_temp" / name).write_bytes(b"x" * 100)
    os.mkfifo(tmp_path / "low_temp/pipe.index")
    assert listing(tmp_path) == {"low_temp": [("c-1", 1)]}


def test_an_empty_prefix(tmp_path):
    save(tmp_path / "c", W)
    for path in tmp_path.glob("c.*"):
        path.rename(path.with_name(path.name[1:]))
    for spelling in (tmp_path, tmp_path / ".index"):
        assert open_checkpoint(spelling)["w"][...].tolist() == [1, 2]


def test_a_folder_gives_its_newest_unless_that_is_being_written(tmp_path):
    for name in ("c-1", "c-2"):
        save(tmp_path / name, W)
    os.truncate(tmp_path / "c-2.index", 0)
    assert open_checkpoint(tmp_path).name == "c-1"
    age(tmp_path)
    with pytest.raises(CheckpointError, match=r"c-2\.index is cut short"):
        open_checkpoint(tmp_path)


def test_paths_that_name_no_checkpoint(tmp_path):
    save(tmp_path / "a/model-1", W)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("hello")
    for path, cause in {
        "a/modle-1": "did you mean 'model-1'",
        "nowhere/c": "no checkpoint or folder at",
        "empty": "no checkpoint in",
        "notes.txt": "not a checkpoint in any format",
        ".": "holds 2 runs; name one of them, such as a, b",
    }.items():
        with pytest.raises(CheckpointError, match=cause):
            open_checkpoint(tmp_path / path)
    with pytest.raises(CheckpointError, match="does not exist"):
        find_runs(tmp_path / "nowhere")


def test_the_scan_says_where_a_limit_stopped_it(tmp_path, monkeypatch):
    tmp_path.joinpath(*"d" * 40).mkdir(parents=True)
    warnings = []
    assert len(list(walk(str(tmp_path), warnings.append))) == limits.SCAN_DEPTH + 1
    monkeypatch.setattr(limits, "SCAN_FOLDERS", 5)
    assert len(list(walk(str(tmp_path), warnings.append))) == 5
    assert ["32 levels" in warnings[0], "5 folders" in warnings[1]] == [True, True]
