import os

import numpy as np
import pytest

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.discovery.places import from_flags
from tb_ckpt_plugin.errors import BadRequest, CheckpointError
from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scalars.placement import formula
from tb_ckpt_plugin.scalars.sources import sources_for
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.paths import run_with_events
from tb_ckpt_plugin.workspace.run_scalars import RunScalars
from tests.support.events import log, log_hparams, save_all, scalars_of, values_of


def training(first, last, shift=0):
    """A loss equal to its step plus `shift`, and a validation loss at every tenth."""
    every = {"loss": 1, "val_loss": 10}
    steps = range(first, last + 1)
    return [(tag, step, step + shift) for step in steps for tag in every if step % every[tag] == 0]


def by_step(*steps):
    return [f"step_{step}.npz" for step in steps]


def test_a_resume_abandons_the_points_after_it_in_every_tag(tmp_path):
    log(tmp_path / "version_0", training(1, 47))
    log(tmp_path / "version_1", training(21, 26, shift=0.5), began=2e9)
    save_all(tmp_path / "checkpoints", by_step(10, 20, 40))
    scalars = scalars_of(tmp_path)
    steps, values = scalars.place(tag="loss").on_axis()
    assert list(steps) == list(range(1, 27))
    assert list(values[19:21]) == [20, 21.5]
    assert list(scalars.place().curve.points.steps) == [10, 20]
    # The save of step 40 is from the abandoned stretch.
    for tag in ("loss", "val_loss"):
        assert values_of(scalars.place(tag=tag)) == {"step_10.npz": 10, "step_20.npz": 20}


def test_a_rollback_within_one_file(tmp_path):
    log(tmp_path, training(1, 35) + training(21, 40, shift=0.5))
    save_all(tmp_path, by_step(20, 30, 40))
    assert list(values_of(scalars_of(tmp_path).place(tag="loss")).values()) == [20, 30.5, 40.5]


def test_separate_trainings_are_ambiguous_until_the_dates_or_the_user_choose(tmp_path):
    log(tmp_path / "runs/first", training(1, 40))
    log(tmp_path / "runs/second", training(1, 40, shift=0.5), began=1.1e9)
    log(tmp_path / "runs/false_start", training(1, 3, shift=0.25), began=1.2e9)
    save_all(tmp_path / "checkpoints", by_step(20, 40))
    scalars = scalars_of(tmp_path)
    assert scalars.place(tag="loss").values == {}
    assert "runs/first and in runs/second" in scalars.place().placement.reason
    assert list(values_of(scalars.place("runs/second", "loss")).values()) == [20.5, 40.5]
    for step, seconds in ((20, 21.5), (40, 43.5)):
        os.utime(tmp_path / f"checkpoints/step_{step}.npz", (1e9 + seconds,) * 2)
    assert list(values_of(scalars_of(tmp_path).place(tag="loss")).values()) == [20, 40]


def test_without_evidence_there_is_no_value_until_the_user_corrects_it(tmp_path):
    log(tmp_path, [("loss", step, step) for step in range(1, 321)])
    save_all(tmp_path, [f"epoch_{epoch}.npz" for epoch in range(1, 7)])
    scalars = scalars_of(tmp_path)
    assert scalars.place().values == {}
    assert "1 to 320, relate to the saves' epochs, 1 to 6" in scalars.place().placement.reason
    corrected = scalars.place(formulas={"loss": formula.parse("Epoch x 50")})
    assert list(values_of(corrected).values()) == [50, 100, 150, 200, 250, 300]


def test_saves_from_1_are_not_taken_to_count_from_0_to_make_the_log_divide(tmp_path):
    log(tmp_path, [("loss", step, step) for step in range(1, 321)])
    save_all(tmp_path, [f"epoch_{epoch}.npz" for epoch in (1, 2, 3)])
    assert scalars_of(tmp_path).place().values == {}


def test_a_save_between_points_gets_the_one_before_and_its_step(tmp_path):
    log(tmp_path, training(1, 38))
    save_all(tmp_path, [*by_step(5, 20, 27, 38), "final.npz"])
    placed = scalars_of(tmp_path).place()
    assert {name: (value.step, value.lag) for name, value in placed.values.items()} == {
        "step_20.npz": (20, 0),
        "step_27.npz": (20, 7),
        "step_38.npz": (30, 8),
    }
    assert placed.best.name == "step_20.npz"


def test_a_step_that_starts_over_or_stands_still_places_nothing(tmp_path):
    log(tmp_path, [(tag, step, 1) for n in range(30) for tag, step in (("a", n % 10), ("b", 0))])
    save_all(tmp_path, ["epoch_1.npz", "epoch_2.npz", "epoch_3.npz"])
    assert [scalars_of(tmp_path).place(tag=tag).values for tag in "ab"] == [{}, {}]


def test_nan_is_never_the_best(tmp_path):
    log(tmp_path, [("val_acc", 1, 0.5), ("val_acc", 2, 0.75), ("val_acc", 3, np.nan)])
    save_all(tmp_path, ["epoch_1.npz", "epoch_2.npz", "epoch_3.npz"])
    assert scalars_of(tmp_path).place().best.name == "epoch_2.npz"


@pytest.mark.parametrize(
    ("way", "names"),
    [
        ("lower", "eval/loss valLoss top1_error val_mae eval/wer rmse precision_loss perplexity"),
        ("higher", "epoch_accuracy val/Acc@1 eval/f1 metrics/mAP50 mIoU rollout/ep_rew_mean"),
        (None, "lr train/grad_norm eval/runtime epoch loss_scale eval/samples_per_second"),
    ],
)
def test_which_way_is_better(way, names):
    assert {name: tags.direction(name) for name in names.split()} == dict.fromkeys(
        names.split(), way
    )


def test_formulas():
    typed = {"50 * epoch - 1": "50*epoch-1", "steps/4": "step/4", "20number+20": "20*number+20"}
    assert {text: str(formula.parse(text)) for text in typed} == typed
    for text in ("", "step/0", "batch"):
        with pytest.raises(BadRequest, match="as in step"):
            formula.parse(text)


@pytest.mark.parametrize(
    ("run", "runs", "found"),
    [
        ("a", ["a", "b"], ["a/train", "a/validation"]),
        ("a/ckpts", ["a/ckpts", "b/ckpts"], ["a/train", "a/validation"]),
        ("saved/b", ["saved/a", "saved/b"], ["b/train"]),
        ("c", ["a", "b", "c"], []),
        ("ckpts", ["ckpts", "a", "b", "d", "sweep"], ["logs/fit/20240101-120000/train"]),
        ("sweep/lr3", ["sweep/lr3"], []),
        ("d/checkpoints", ["d/checkpoints"], ["d/my_project"]),
    ],
)
def test_event_files_that_go_with_a_run(run, runs, found):
    logged = ["a/train", "a/validation", "b/train", "sweep/lr2/train", "d/my_project"]
    logged += ["logs/fit/20240101-120000/train"] * (run == "ckpts")
    assert sources_for(run, runs, logged) == (found, [])


def test_a_log_that_two_runs_could_have_written_is_given_to_neither(tmp_path):
    log(tmp_path / "runs/Jan01_10-00-00_host", training(1, 40))
    for run in ("small", "large"):
        save_all(tmp_path / run, by_step(20, 40))
    placed = scalars_of(tmp_path, "small").place()
    assert (placed.values, placed.placement.reason[-14:]) == ({}, "those of large")


def test_roots_of_one_name_keep_their_own_logs(tmp_path):
    for shift, name in enumerate("ab"):
        log(tmp_path / name / "out", training(1, 20, shift))
        save_all(tmp_path / name / "out", by_step(10, 20))
    roots = from_flags("", "", [f"{tmp_path}/{name}/out" for name in "ab"])
    catalog = Catalog(roots, DiskCache())
    catalog.scan()
    found = [list(values_of(RunScalars(run).place()).values()) for run in catalog.runs()]
    assert found == [[10, 20], [11, 21]]


def test_an_event_file_that_cannot_be_read_takes_nothing_from_the_next(tmp_path):
    refused = log(tmp_path, training(1, 10))
    log(tmp_path, training(11, 20), began=1.1e9)
    (tmp_path / f"._{refused.name}").write_bytes(b"\0\5\26\7" + bytes(4092))
    save_all(tmp_path, by_step(20))

    def refuse(file, size):
        if file.name == refused.name:
            raise CheckpointError("refused")

    with ranges.observing(refuse):
        scalars = scalars_of(tmp_path)
    assert (scalars.problems, values_of(scalars.place())) == (["refused"], {"step_20.npz": 20})


@pytest.mark.parametrize("logs", ["train", "runs/Jan01_10-00-00_host", "logs/fit/20240101"])
def test_a_path_finds_the_hparams_below_its_run_and_keeps_out_of_data(tmp_path, logs, monkeypatch):
    save_all(tmp_path / "checkpoints", by_step(10))
    for name in (logs, "data[1]/images"):
        (tmp_path / name).mkdir(parents=True)
    log_hparams(tmp_path / logs, {"lr": 0.5})
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    run = run_with_events(open_checkpoint(tmp_path / "checkpoints"))
    assert RunScalars(run).hparams == {"lr": 0.5}
    assert not any("data[1]" in path for path in listed)


def by_epoch(tag, first, last, shift=0):
    return [(tag, epoch, epoch + shift) for epoch in range(first, last + 1)]


@pytest.mark.parametrize("second", ["runs/first", "runs/second"])
def test_a_second_training_that_has_replaced_only_the_first_saves(tmp_path, second):
    log(tmp_path / "runs/first", by_epoch("val_loss", 1, 9))
    log(tmp_path / second, by_epoch("val_loss", 1, 3, shift=0.5), began=1.1e9)
    save_all(tmp_path / "checkpoints", [f"epoch_{epoch}.npz" for epoch in range(1, 10)])
    replaced = {f"epoch_{epoch}.npz": epoch + 0.5 for epoch in (1, 2, 3)}
    assert values_of(scalars_of(tmp_path).place()) == (replaced if second == "runs/first" else {})
    for epoch in range(1, 10):
        saved = (1.1e9 if epoch <= 3 else 1e9) + epoch - 0.9
        os.utime(tmp_path / f"checkpoints/epoch_{epoch}.npz", (saved, saved))
    assert values_of(scalars_of(tmp_path).place()) == replaced
    if second != "runs/first":
        left = values_of(scalars_of(tmp_path).place("runs/first", "val_loss"))
        assert list(left.values()) == [4, 5, 6, 7, 8, 9]


def test_a_resume_that_resets_one_counter_abandons_nothing(tmp_path):
    def epochs(first, last):
        batches = [("loss", step, 1) for step in range(1, 10 * (last - first + 1) + 1)]
        ends = enumerate(by_epoch("val_loss", first, last))
        return [point for n, end in ends for point in (*batches[10 * n : 10 * n + 10], end)]

    log(tmp_path, epochs(1, 3))
    log(tmp_path, epochs(4, 6), began=1.1e9)
    save_all(tmp_path, [f"epoch_{epoch}.npz" for epoch in range(1, 7)])
    scalars = scalars_of(tmp_path)
    assert list(values_of(scalars.place()).values()) == [1, 2, 3, 4, 5, 6]
    assert "start over" in scalars.place(tag="loss").placement.reason


def test_each_stage_keeps_its_own_saves(tmp_path):
    log(tmp_path, by_epoch("pretrain/loss", 1, 4) + by_epoch("finetune/loss", 1, 3, shift=0.5))
    stages = {"pretrain": (1, 2, 3, 4), "finetune": (1.5, 2.5, 3.5)}
    expected = {s: {f"{s}_epoch_{int(v)}.npz": v for v in values} for s, values in stages.items()}
    save_all(tmp_path, [name for names in expected.values() for name in names])
    scalars = scalars_of(tmp_path)
    assert {stage: values_of(scalars.place(tag=f"{stage}/loss")) for stage in stages} == expected
