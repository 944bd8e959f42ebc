"""Real names, roles and slots, for each way in which TensorFlow hides them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tests.support.bundles import assert_same, normal
from tests.support.models import WEIGHTS, checkpoint_of, fit, functional

TRAINED = [name for name in WEIGHTS if "moving" not in name]


def weights(checkpoint):
    return [variable.name for variable in checkpoint if variable.role == "weight"]


def slots(checkpoint, weight):
    return {v.slot: v for v in checkpoint if v.slot_of == weight and v.role == "optimizer"}


def test_keras_3_weights_stored_under_the_optimizer(tmp_path):
    model = fit(functional(), keras.optimizers.Adam(use_ema=True))
    checkpoint = checkpoint_of(model, tmp_path / "c")
    assert checkpoint["second/kernel"].key.startswith("optimizer/_trainable_variables/4/")
    assert weights(checkpoint) == WEIGHTS
    assert [v.name for v in checkpoint if v.trainable] == TRAINED
    assert checkpoint["norm/moving_mean"].trainable is False
    assert checkpoint.step == 3
    for weight in model.weights:
        assert_same(checkpoint[weight.path][...], weight.numpy())
    found = slots(checkpoint, "second/kernel")
    assert found.keys() == {"momentum", "velocity", "average"}
    assert_same(found["velocity"][...], model.optimizer._velocities[4].numpy())


@pytest.mark.parametrize(
    "optimizer",
    [tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.Adam],
    ids=["legacy", "current"],
)
def test_keras_2_slots(tmp_path, optimizer):
    checkpoint = checkpoint_of(fit(functional(tf_keras), optimizer()), tmp_path / "c")
    assert weights(checkpoint) == WEIGHTS
    assert all(slots(checkpoint, name).keys() == {"m", "v"} for name in TRAINED)
    assert checkpoint.step == 3


def test_an_exported_model_tells_what_is_trainable(tmp_path):
    model = functional()
    model.get_layer("first").trainable = False
    model.export(str(tmp_path / "export"), verbose=False)
    checkpoint = open_checkpoint(tmp_path / "export")
    assert weights(checkpoint) == WEIGHTS
    assert [v.name for v in checkpoint if v.trainable] == TRAINED[2:]
    assert checkpoint["first/kernel"].trainable is False


def test_a_keras_2_saved_models_metrics_are_not_weights(tmp_path):
    fit(functional(tf_keras), tf_keras.optimizers.legacy.SGD()).save(str(tmp_path / "export"))
    assert weights(open_checkpoint(tmp_path / "export")) == WEIGHTS


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__(name="net")
        self.encoder = keras.layers.Dense(6)
        self.blocks = [keras.layers.Dense(6, name="one"), keras.layers.Dense(6, name="two")]

    def call(self, x):
        return self.blocks[1](self.blocks[0](self.encoder(x)))


def test_repeated_names_become_unique_and_stay_so_when_a_layer_is_frozen(tmp_path):
    model = Subclassed()
    model(np.ones((1, 6)))
    first = checkpoint_of(fit(model, keras.optimizers.Adam()), tmp_path / "a")
    model.encoder.trainable = False
    later = checkpoint_of(fit(model, keras.optimizers.Adam()), tmp_path / "b")
    assert set(weights(first)) == set(weights(later))
    assert_same(later["model/encoder/kernel"][...], model.encoder.kernel.numpy())
    assert_same(later["net/two/kernel"][...], model.blocks[1].kernel.numpy())


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_name_does_not_depend_on_the_optimizer(tmp_path, optimizer):
    model = Subclassed()
    model(np.ones((1, 6)))
    # Without an optimizer, Keras saves nothing of the layers in a list.
    alone = weights(checkpoint_of(model, tmp_path / "a"))
    as_root = weights(open_checkpoint(tf.train.Checkpoint(model).write(str(tmp_path / "b"))))
    assert alone == ["model/encoder/kernel", "model/encoder/bias"]
    fit(model, optimizer, steps=1)
    assert weights(checkpoint_of(model, tmp_path / "c"))[:2] == alone
    later = open_checkpoint(tf.train.Checkpoint(model).write(str(tmp_path / "d")))
    assert weights(later)[:2] == as_root


class Block(keras.layers.Layer):
    def __init__(self):
        super().__init__(name="block")
        self.fc = keras.layers.Dense(6, use_bias=False)
        self.norm = keras.layers.LayerNormalization(center=False)

    def call(self, x):
        return self.norm(self.fc(x))


@pytest.mark.filterwarnings("ignore")
def test_no_name_holds_a_layers_position_in_a_functional_model(tmp_path):
    def network():
        inputs = keras.Input((6,))
        return keras.Model(inputs, keras.layers.Dense(1, None, False, name="out")(Block()(inputs)))

    names = ["block/fc/kernel", "block/norm/gamma", "out/kernel"]
    assert weights(checkpoint_of(network(), tmp_path / "a")) == names
    assert weights(checkpoint_of(network(), tmp_path / "b", target=network())) == [
        f"{model}/{name}" for model in ("model", "target") for name in names
    ]


def test_unnamed_and_repeated_variables_go_by_their_attributes(tmp_path):
    saver = tf.train.Checkpoint(
        emb=tf.Variable(normal(4, 2)),
        layers=[tf.Variable(1.0, name="w"), tf.Variable(2.0, name="w")],
        scale=tf.Variable(3.0, name="temperature"),
        step=tf.Variable(40),
    )
    checkpoint = open_checkpoint(saver.save(str(tmp_path / "c")))
    assert sorted(weights(checkpoint)) == ["emb", "layers/0", "layers/1", "temperature"]
    assert checkpoint["layers/1"][...] == 2
    assert (checkpoint["step"].role, checkpoint.step) == ("other", 40)


def test_tf1_suffixes_and_collections(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        kernel = v1.get_variable("attention/v", [3, 3])
        v1.get_variable("frozen/kernel", [3], trainable=False)
        step = v1.train.get_or_create_global_step()
        train = v1.train.AdamOptimizer().minimize(tf.reduce_sum(kernel**2), step)
        tf.train.ExponentialMovingAverage(0.9).apply([kernel])
        session.run(v1.global_variables_initializer())
        session.run(train)
        checkpoint = open_checkpoint(v1.train.Saver().save(session, str(tmp_path / "m"), step))
    assert {name: checkpoint[name].trainable for name in weights(checkpoint)} == {
        "attention/v": True,
        "frozen/kernel": False,
    }
    assert slots(checkpoint, "attention/v").keys() == {"Adam", "Adam_1", "ExponentialMovingAverage"}
    assert (checkpoint["beta1_power"].role, checkpoint["global_step"].role) == (
        "optimizer",
        "other",
    )


def test_looking_up_a_variable(tmp_path):
    checkpoint = checkpoint_of(functional(), tmp_path / "c")
    variable = checkpoint["head/kernel"]
    assert (
        checkpoint[variable.key]
        is checkpoint["head/kernel:0"]
        is checkpoint[" head/kernel "]
        is variable
    )
    with pytest.raises(
        KeyError, match=r"^c-1 has no variable 'haed/kernel'; did you mean 'head/kernel'"
    ) as miss:
        checkpoint["haed/kernel"]
    assert isinstance(miss.value, CheckpointError)
