"""One model compares as identical, however it was saved."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import compare, open_checkpoint
from tests.formats.support.samples import PYTORCH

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
