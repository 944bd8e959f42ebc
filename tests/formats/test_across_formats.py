"""One model compares as identical, however it was saved."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import compare, open_checkpoint
from tests.formats.support.samples import PYTORCH
from tests.support.models import checkpoint_of, fit

PORTED = np.load(PYTORCH / "convnet-keras-layout.npz")


def convnet(style):
    layers = [
        keras.layers.Conv2D(4, 3, name="conv1"),
        keras.layers.BatchNormalization(name="norm"),
        keras.layers.Conv2D(4, 3, name="conv2"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(4, name="hidden"),
        keras.layers.Dense(2, name="out"),
    ]
    x = images = keras.Input((6, 6, 3))
    if style == "sequential":
        return keras.Sequential([images, *layers])
    for layer in layers:
        x = layer(x)
    return keras.Model(images, x)


def weight_rows(a, b):
    return [row for row in compare(a, b).rows if (row.a or row.b).role == "weight"]


@pytest.mark.parametrize("style", ["sequential", "functional"])
def test_a_keras_model_in_each_of_its_formats(tmp_path, style):
    model = convnet(style)
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(PORTED["images"], PORTED["output"])
    tf.train.Checkpoint(model=model, optimizer=model.optimizer).write(str(tmp_path / "ckpt"))
    model.save_weights(tmp_path / "m.weights.h5")
    model.save(tmp_path / "m.keras")
    model.save(tmp_path / "m.h5")
    saved = [open_checkpoint(tmp_path / n) for n in ("ckpt", "m.weights.h5", "m.keras", "m.h5")]

    for a, b in itertools.combinations(saved, 2):
        rows = [row for row in compare(a, b).rows if (row.a or row.b).role != "other"]
        assert {row.status for row in rows} == {"identical"}, (a, b)
        assert len(rows) == len(model.weights) + len(model.optimizer.variables)


class Stack(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [keras.layers.Dense(4) for _ in range(3)]
        self.head = keras.layers.Dense(6)

    def call(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


@pytest.mark.parametrize(
    ("kind", "options", "name"),
    [
        ("Adam", {"amsgrad": True}, "m.weights.h5"),
        ("Adamax", {"use_ema": True, "gradient_accumulation_steps": 2}, "m.keras"),
    ],
)
def test_the_slots_of_a_subclassed_model_pair_across_formats(tmp_path, kind, options, name):
    model = fit(Stack(), getattr(keras.optimizers, kind)(**options))
    (model.save if name == "m.keras" else model.save_weights)(tmp_path / name)
    rows = compare(checkpoint_of(model, tmp_path / "c"), open_checkpoint(tmp_path / name)).rows
    statuses = [row.status for row in rows if (row.a or row.b).role == "optimizer"]
    assert statuses == ["identical"] * len(model.optimizer.variables)


@pytest.mark.parametrize("name", ["m.weights.h5", "ckpt"])
def test_a_convnet_ported_to_pytorch(tmp_path, name):
    model = convnet("functional")
    model.set_weights([PORTED[weight.path] for weight in model.weights])
    np.testing.assert_allclose(model(PORTED["images"]), PORTED["output"], rtol=1e-4)
    model.save_weights(tmp_path / "m.weights.h5")
    tf.train.Checkpoint(model=model).write(str(tmp_path / "ckpt"))

    rows = weight_rows(open_checkpoint(tmp_path / name), open_checkpoint(PYTORCH / "convnet.pt"))
    assert [row.a.name for row in rows] == [weight.path for weight in model.weights]
    assert all(row.status == "identical" and row.inferred for row in rows)
    assert {row.b.name for row in rows if row.axes} == {
        f"{layer}.weight" for layer in ("conv1", "conv2", "hidden", "out")
    }
