import os

import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import find_runs
from tb_ckpt_plugin.questions.history import HistoryRequest, history
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Run
from tests.support.bundles import age, normal, save
from tests.support.models import fit, functional


def history_of(folder, **request):
    return history(Run(".", find_runs(folder)["."], {}), HistoryRequest(**request), Scanner(), None)


def findings_in(folder):
    return history_of(folder).findings


@pytest.fixture
def series(tmp_path):
    """Saves steps 100 to 500 of a healthy run, each as `alter(tensors, step)` leaves it."""

    def run(alter):
        for step in range(100, 600, 100):
            drift = np.float32(step / 10_000)
            tensors = {
                f"{layer}/{leaf}": normal(*shape) / 10 + drift
                for layer in "ab"
                for leaf, shape in (("kernel", (8, 8)), ("bias", (8,)))
            }
            alter(tensors, step)
            save(tmp_path / f"c-{step}", tensors)
        return [(f.kind, f.severity, f.message) for f in findings_in(tmp_path)]

    return run


def test_healthy_runs_raise_no_alarm(series, demo_logdir):
    assert series(lambda tensors, step: None) == []
    assert findings_in(demo_logdir / "baseline") == []


def test_a_healthy_run_saved_from_its_very_start(tmp_path):
    model = fit(functional(), keras.optimizers.Adam(), steps=0)
    model.optimizer.build(model.trainable_variables)
    saver = tf.train.Checkpoint(model=model, optimizer=model.optimizer, best=tf.Variable(np.inf))
    for steps in (0, 1, 20, 20, 0):
        fit(model, steps=steps)
        saver.save(str(tmp_path / "c"))
    assert {f.severity for f in findings_in(tmp_path)} <= {"info"}


def test_deliberate_freezing_is_a_fact(demo_logdir):
    [finding] = findings_in(demo_logdir / "finetune")
    assert finding.severity == "info"
    assert finding.message == (
        "conv1 and conv2 (4 weights) never changed between step 20 and step 120: frozen, as marked."
    )


def test_a_nan_planted_between_two_saves(tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(1000, 16, name="emb")])
    model.compile("adam", "mse", run_eagerly=True)
    manager = tf.train.CheckpointManager(
        tf.train.Checkpoint(model=model, optimizer=model.optimizer), str(tmp_path), None
    )
    for save_number in range(4):
        model.train_on_batch(np.ones((2, 3)), np.ones((2, 3, 16)))
        if save_number == 2:
            model.weights[0].value.scatter_nd_update([[512, 7]], [np.nan])
        manager.save()
    [finding] = findings_in(tmp_path)
    name = model.weights[0].path
    assert (finding.kind, finding.step, finding.variables, finding.index) == (
        "non_finite",
        3,
        [name],
        (512, 7),
    )
    assert (
        finding.message
        == f"First NaN at step 3, in {name}[512, 7]. The last clean checkpoint is ckpt-2."
    )


def test_an_inf_in_the_optimizer_comes_before_the_weights_nan(series):
    def alter(tensors, step):
        tensors["a/bias/Adam_1"] = np.float32([1, np.inf if step >= 300 else 1] * 4)
        tensors["b/bias"][0] = np.nan if step >= 400 else tensors["b/bias"][0]

    assert series(alter) == [
        (
            "non_finite",
            "error",
            "First Inf at step 300, in a/bias/Adam_1[1]. The last clean checkpoint is c-200.",
        )
    ]


def test_a_constant_mask_of_inf_is_no_fault(series):
    found = series(lambda tensors, step: tensors.update(mask=np.float32([0, -np.inf])))
    assert [severity for _, severity, _ in found] == ["info"]


def test_an_observer_that_starts_at_inf_is_no_fault(series):
    assert (
        series(lambda t, step: t.update(low=np.float32([np.inf if step == 100 else step] * 2)))
        == []
    )


def test_a_scale_that_collapses(series):
    found = series(
        lambda t, step: t.update(
            gamma=np.float32([1, 1 + step / 1e4]) * (1 if step < 500 else 1e-6)
        )
    )
    assert [kind for kind, _, _ in found] == ["norm_jump"]


def test_a_hundred_alike_findings_are_one_line(series):
    found = series(lambda tensors, step: tensors.update({f"l{i}/w": normal(3) for i in range(100)}))
    assert found == [
        (
            "never_changed",
            "info",
            "l0, l1 and 98 more (100 weights) never changed between step 100 and step 500,"
            " as when frozen.",
        )
    ]


def test_weights_that_stop_changing(series):
    found = series(lambda tensors, step: tensors.update({"c/w": normal(3) + min(step, 300) / 1000}))
    assert found == [("stopped_changing", "info", "c/w stopped changing after step 300.")]


def test_only_normalisation_statistics_moved(series):
    def alter(tensors, step):
        tensors.clear()
        tensors.update(
            {"bn/gamma": normal(3), "bn/moving_mean": normal(3, seed=step), "w": normal(3)}
        )

    [(kind, severity, message)] = series(alter)
    assert (kind, severity) == ("only_statistics", "warning")
    assert message.startswith("Only normalisation statistics moved between step 100 and step 500")


def test_a_frozen_layer_whose_statistics_still_move(series):
    found = series(
        lambda t, step: t.update({"bn.weight": normal(3), "bn.running_mean": normal(3, seed=step)})
    )
    assert found[1][2].startswith("In bn, only normalisation statistics moved")


def test_a_save_identical_to_the_one_before(series):
    def alter(tensors, step):
        tensors.clear()
        tensors["w"] = normal(3) + {300: 200}.get(step, step) / 1000

    assert series(alter) == [
        ("identical_save", "warning", "c-300 has weights identical to the save before it, c-200.")
    ]


def test_weights_still_all_zero(series):
    found = series(lambda tensors, step: tensors.update(adapter=np.zeros((4, 4), np.float32)))
    assert ("all_zero", "info", "adapter is still all zero at step 500.") in found


def test_a_norm_that_jumps(series):
    def alter(tensors, step):
        tensors["b/kernel"] *= 20 if step >= 400 else 1

    [(kind, severity, message)] = series(alter)
    assert (kind, severity) == ("norm_jump", "warning")
    assert message.startswith("The norm of b/kernel jumped from 0.786 to 16.4")
    assert message.endswith("at step 400.")


def test_variables_that_appear_vanish_or_change_shape(series):
    def alter(tensors, step):
        tensors["new" if step >= 300 else "old"] = normal(3, seed=step)
        tensors["emb"] = normal(5 if step < 500 else 6, 2, seed=step)

    assert [message for _, _, message in series(alter)] == [
        "new appeared at step 300.",
        "old vanished at step 300.",
        "emb changed shape from [5, 2] to [6, 2] at step 500.",
    ]


def test_a_save_from_before_the_model_was_built_is_passed_over(tmp_path):
    model = tf.Module()
    saver = tf.train.Checkpoint(model=model)
    for _ in range(2):
        saver.save(str(tmp_path / "c"))
    model.still, model.moving = tf.Variable(1.0, name="still"), tf.Variable(1.0, name="moving")
    for _ in range(2):
        model.moving.assign_add(0.1)
        saver.save(str(tmp_path / "c"))
    [finding] = findings_in(tmp_path)
    assert (finding.kind, finding.variables) == ("never_changed", ["still"])
    assert history_of(tmp_path, metric="first").columns[-1].against.checkpoint == "c-3"


def test_a_model_built_again_in_one_process_is_no_alarm(series):
    found = series(lambda t, step: t.update({f"dense_{step // 300}/kernel": normal(3, seed=step)}))
    assert found == [("renamed", "info", "dense_1/kernel changed name at step 300.")]


def test_a_damaged_checkpoint_does_not_hide_its_run(series, tmp_path):
    series(lambda tensors, step: tensors["a/bias"].fill(np.nan) if step == 500 else None)
    os.truncate(tmp_path / "c-400.index", 30)
    age(tmp_path)
    first, second = findings_in(tmp_path)
    assert first.message.endswith("The last clean checkpoint is c-300.")
    assert (second.kind, second.checkpoint) == ("damaged", "c-400")
    assert second.message.startswith("c-400 is incomplete: ")
    assert second.message.endswith("whole checkpoint is c-500, but it holds NaN or Inf.")
