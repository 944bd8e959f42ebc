"""Runs written by the real trainers: the value beside each save is the one noted as it was made."""

import json
import os
import tarfile
from pathlib import Path

import keras
import numpy as np
import pytest

from tb_ckpt_plugin import find_runs
from tests.support.events import scalars_of, set_dates_to_now, values_of

ARCHIVE = Path(__file__).parents[1] / "fixtures/logged_runs.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    RUNS = [name for name in archive.getnames() if "/" not in name]


def unpack(name, folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, [m for m in archive if m.name.startswith(name)], filter="data")
    return folder / name


@pytest.mark.parametrize("dates", ["kept", "now"])
@pytest.mark.parametrize("name", RUNS)
def test_pytorch_and_its_trainers(tmp_path, name, dates):
    run = unpack(name, tmp_path)
    if dates == "now":
        set_dates_to_now(run)
    scalars = scalars_of(run)
    for tag, expected in json.loads((run / "expected.json").read_text()).items():
        found = values_of(scalars.place(tag=tag))
        assert {k: v for k, v in found.items() if "/" not in k} == pytest.approx(expected), tag


def test_accelerates_saves_have_real_steps_and_their_own_optimizers(tmp_path):
    run = unpack("accelerate_two_models", tmp_path)
    saves = find_runs(run)["checkpoints"]
    records = ["custom_checkpoint_0.pkl", "random_states_0.pkl"]
    assert [(c.step, [file.name for file in c.source.files]) for c in saves] == [
        (step, [f"model{n}.safetensors", f"optimizer{n}.bin", *([] if n else records)])
        for step in (12, 24, 36)
        for n in ("_1", "")
    ]
    assert saves[0]["optimizer/weight/exp_avg"].shape == (2, 3)
    assert scalars_of(run).hparams == {"lr": 0.01, "kind": "tiny"}


def test_the_best_save_by_loss_and_by_accuracy(tmp_path):
    scalars = scalars_of(unpack("best_only", tmp_path))
    assert scalars.place().curve.tag == "val/loss"
    assert [scalars.place(tag=tag).best.name for tag in ("val/loss", "val/top1")] == [
        "model_4.pt"
    ] * 2
    loss = scalars.training_loss()
    steps, _ = loss.on_axis()
    assert (loss.curve.tag, list(steps[[22, 45, -1]])) == ("train/loss", [1, 2, 8])


class Noted(keras.callbacks.ModelCheckpoint):
    """Notes the losses of the last finished epoch whenever it saves."""

    def __init__(self, path, notes, **options):
        super().__init__(path, save_weights_only=path.suffix == ".h5", **options)
        self.notes, self.finished = notes, {}

    def on_epoch_end(self, epoch, logs=None):
        self.finished = dict(logs)
        for name in getattr(self, "ending", []):
            self.notes[name] = self.finished
        self.ending = []
        super().on_epoch_end(epoch, logs)

    def _save_model(self, epoch, batch, logs):
        before = set(os.listdir(os.path.dirname(self.filepath)))
        super()._save_model(epoch, batch, logs)
        name = os.path.basename(self._get_file_path(epoch, batch, logs))
        if name not in before and os.path.exists(self._get_file_path(epoch, batch, logs)):
            self.notes[name] = self.finished
            self.ending = [name] if batch == self.params["steps"] - 1 else []


def fit(folder, pattern, fits, optimizer=None, **saving):
    """Trains on 7 batches an epoch, and compiles again for each (first epoch, last epoch)."""
    keras.utils.set_random_seed(0)
    model, notes = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]), {}
    x = np.random.default_rng(0).normal(size=(28, 3))
    for first, last in fits:
        model.compile(keras.optimizers.SGD(0.01, **optimizer or {}), "mse")
        callbacks = [keras.callbacks.TensorBoard(folder, write_graph=False)]
        callbacks.append(Noted(folder / pattern, notes, **saving))
        data = {"validation_data": (x, x[:, 0] / 2), "batch_size": 4, "verbose": 0}
        model.fit(x, x[:, 0], initial_epoch=first, epochs=last, callbacks=callbacks, **data)
    return notes


@pytest.mark.parametrize(
    ("pattern", "fits", "options"),
    [
        ("net-{epoch}.keras", [(0, 4)], {"optimizer": {"gradient_accumulation_steps": 3}}),
        ("e{epoch:03d}.weights.h5", [(0, 2), (2, 5)], {}),
        ("w.{epoch:02d}-{val_loss:.3f}.keras", [(0, 7)], {"save_best_only": True}),
        ("cp-{epoch:04d}.weights.h5", [(0, 7)], {"save_freq": 10}),
    ],
    ids=["accumulating", "recompiled", "best only", "within epochs"],
)
def test_keras(tmp_path, pattern, fits, options):
    notes = fit(tmp_path, pattern, fits, **options)
    tags = [("train", "epoch_loss", "loss"), ("validation", "epoch_loss", "val_loss")]
    tags.append(("validation", "evaluation_loss_vs_iterations", "val_loss"))

    def check(names):
        scalars = scalars_of(tmp_path)
        for source, tag, key in tags:
            found = values_of(scalars.place(source, tag))
            expected = {name: notes[name][key] for name in names}
            assert {name: found.get(name) for name in names} == pytest.approx(expected), tag

    names = sorted(notes)
    assert np.all(np.diff(scalars_of(tmp_path).place().on_axis()[0]) > 0)
    assert len(names) > 1
    check(names)
    set_dates_to_now(tmp_path)
    check(names)
    assert np.all(np.diff(scalars_of(tmp_path).place().on_axis()[0]) > 0)
    os.truncate(tmp_path / names[-1], 100)
    check(names[:-1])
    assert scalars_of(tmp_path).place().best.name != names[-1]


def test_keras_with_one_save_that_is_overwritten(tmp_path):
    fit(tmp_path, "best.keras", [(0, 3)], {"gradient_accumulation_steps": 2})
    assert scalars_of(tmp_path).place().values["best.keras"][1:] == (2, 0)
