"""Names, order, roles and steps, against what Keras itself says of the model."""

import keras
import numpy as np
import pytest
import tf_keras

from tb_ckpt_plugin import find_runs, open_checkpoint
from tests.formats.support.samples import datasets

pytestmark = pytest.mark.filterwarnings("ignore")


def many_layers(library):
    layers = library.layers
    tokens = library.Input((4,), dtype="int32")
    x = layers.Embedding(9, 6, name="words")(tokens)
    x = layers.MultiHeadAttention(2, 3, name="attend")(x, x)
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True, name="rnn"), name="both")(x)
    x = layers.GRU(6, return_sequences=True, name="gated")(x)
    x = layers.SeparableConv1D(6, 1, name="separable")(x)
    x = layers.DepthwiseConv1D(1, name="depthwise")(x)
    x = layers.Conv1DTranspose(6, 1, use_bias=False, name="up")(x)
    x = layers.TimeDistributed(layers.Dense(6), name="each")(x)
    x = layers.LayerNormalization(name="layer_norm")(layers.PReLU(name="leak")(x))
    x = layers.Dense(5, name="frozen", trainable=False)(layers.Dropout(0.1)(x))
    x = layers.BatchNormalization(name="norm")(layers.Dense(6, name="hidden")(x))
    return library.Model(tokens, layers.Dense(1, name="out")(x))


def randomized(model, optimizer=None):
    """Every variable gets values of its own, so that a wrong name cannot go unseen."""
    if optimizer:
        model.compile(optimizer, "mse")
        model.optimizer.build(model.trainable_variables)
    random = np.random.default_rng(0)
    for variable in (*model.weights, *(model.optimizer.variables if optimizer else ())):
        variable.assign(random.uniform(1, 99, variable.shape).astype(variable.numpy().dtype))
    return model


def saved(model, path):
    (model.save_weights if ".weights." in path.name else model.save)(str(path))
    return open_checkpoint(path)


def assert_named_as(checkpoint, role, variables, names=None):
    found = [variable for variable in checkpoint if variable.role == role]
    assert [variable.name for variable in found] == (names or [v.path for v in variables])
    for variable, original in zip(found, variables, strict=True):
        np.testing.assert_array_equal(variable[...], original.numpy())


@pytest.fixture(scope="module")
def model():
    return randomized(many_layers(keras), keras.optimizers.Adam(name="adam"))


@pytest.mark.parametrize("name", ["m.weights.h5", "m.keras", "m.h5"])
def test_weights_and_slots_have_the_paths_that_keras_gives_them(model, tmp_path, name):
    checkpoint = saved(model, tmp_path / name)
    assert_named_as(checkpoint, "weight", model.weights)
    assert_named_as(checkpoint, "optimizer", model.optimizer.variables)
    assert checkpoint.step == model.optimizer.iterations.numpy()
    assert [(v.slot_of, v.slot) for v in checkpoint if v.slot] == [
        (weight.path, slot)
        for weight in model.trainable_weights
        for slot in ("momentum", "velocity")
    ]


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_whole_model_tells_what_is_frozen_and_the_optimizers_settings(model, tmp_path, name):
    checkpoint = saved(model, tmp_path / name)
    frozen = [variable.name for variable in checkpoint if variable.trainable is False]
    assert frozen == [weight.path for weight in model.non_trainable_weights]
    assert checkpoint.details.items() >= {("optimizer", "Adam"), ("optimizer/beta_1", "0.9")}


@pytest.fixture(scope="module")
def keras_2_model():
    return randomized(many_layers(tf_keras))


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.weights.hdf5"])
def test_keras_2_gives_its_own_names_too(keras_2_model, tmp_path, name):
    model = keras_2_model
    names = [weight.name.removesuffix(":0") for weight in model.weights]
    if name == "m.keras":  # Only the wrapped layer has weights there, so it is named as well.
        inner = model.get_layer("each").layer.name
        names = [name.replace("each/", f"each/{inner}/") for name in names]
    assert_named_as(saved(model, tmp_path / name), "weight", model.weights, names)


@pytest.mark.parametrize("make", ["Adam", "RMSprop"])
@pytest.mark.parametrize("family", [tf_keras.optimizers, tf_keras.optimizers.legacy])
def test_keras_2_slots_go_under_their_weights(tmp_path, family, make):
    model = tf_keras.Sequential([tf_keras.layers.Dense(2, name="hidden", input_shape=(2,))])
    model.compile(getattr(family, make)(), "mse", run_eagerly=True)
    model.train_on_batch(np.ones((1, 2)), np.ones((1, 2)))
    checkpoint = saved(model, tmp_path / "m.h5")
    assert checkpoint.step == 1
    state = [v for v in checkpoint if v.role == "optimizer" and v.shape]
    assert {v.slot_of for v in state} == {"hidden/kernel", "hidden/bias"}
    assert all(checkpoint[v.slot_of].shape == v.shape for v in state)


def test_a_deep_model_keeps_its_order_without_a_config(tmp_path):
    kinds = [keras.layers.LayerNormalization, keras.layers.GroupNormalization] * 60
    np.random.default_rng(0).shuffle(kinds)
    model = keras.Sequential([keras.Input((32,)), *(kind() for kind in kinds)])
    names = [variable.name for variable in saved(model, tmp_path / "m.weights.h5")]
    assert names == [f"{layer.name}/{leaf}" for layer in model.layers for leaf in ("gamma", "beta")]


def twin_layers():
    layers = [keras.layers.Dense(3, name=name) for name in ("a", "b")]
    return keras.Sequential([keras.Input((3,)), *layers], name="net")


@pytest.mark.parametrize(
    ("kind", "options", "is_certain"),
    [
        *[(kind, {}, True) for kind in ("AdamW", "Nadam", "Lamb", "Lion", "Adadelta", "Adagrad")],
        *[(kind, {}, True) for kind in ("Adamax", "Ftrl", "RMSprop")],
        ("SGD", {"momentum": 0.9}, True),
        ("Adam", {"learning_rate": keras.optimizers.schedules.CosineDecay(0.1, 9)}, True),
        ("Adam", {"amsgrad": True}, True),
        ("Adam", {"use_ema": True}, True),
        ("SGD", {"momentum": 0.9, "gradient_accumulation_steps": 2}, True),
        ("RMSprop", {"momentum": 0.9}, True),
        ("Adafactor", {}, False),
    ],
)
@pytest.mark.parametrize("name", ["m.weights.h5", "m.keras"])
def test_a_slot_has_its_right_name_or_none(tmp_path, name, kind, options, is_certain):
    model = randomized(twin_layers(), getattr(keras.optimizers, kind)(**options))
    checkpoint = saved(model, tmp_path / name)
    for number, original in enumerate(model.optimizer.variables):
        variable = checkpoint[f"optimizer/vars/{number}"]
        assert variable.role == "optimizer"
        if variable.slot and variable.slot.startswith("slot_"):
            assert name == "m.weights.h5"
            assert original.name.startswith(f"net_{variable.slot_of.replace('/', '_')}_")
        elif variable.slot:
            assert original.name == f"net_{variable.slot_of.replace('/', '_')}_{variable.slot}"
        else:
            assert not (is_certain and variable.shape)


def test_an_archives_config_tells_averages_from_momentum(tmp_path):
    model = randomized(twin_layers(), keras.optimizers.SGD(use_ema=True))
    assert {v.slot for v in saved(model, tmp_path / "m.keras")} == {None, "average"}


def test_the_rest_of_a_layer_that_lost_a_shard_is_not_misnamed(tmp_path):
    model = keras.Sequential([keras.Input((100,)), keras.layers.BatchNormalization(name="norm")])
    model.save_weights(tmp_path / "m.weights.json", max_shard_size=900 / 2**30)
    (tmp_path / "m_00001.weights.h5").unlink()
    assert [variable.name for variable in open_checkpoint(tmp_path)] == [
        "norm/0",
        "norm/1",
        "norm/…",
    ]


def test_loss_scaling_does_not_hide_the_step(tmp_path):
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam())
    model = randomized(twin_layers(), optimizer)
    checkpoint = saved(model, tmp_path / "m.weights.h5")
    assert checkpoint.step == optimizer.inner_optimizer.iterations.numpy()
    assert [v.name for v in checkpoint if v.role == "weight"][:2] == ["a/kernel", "a/bias"]


class Scale(keras.layers.Layer):
    def build(self, shape):
        self.factor = self.add_weight((shape[-1],), name="factor")

    def call(self, x):
        return x * self.factor


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [keras.layers.Dense(2, name="listed"), Scale(name="custom")]
        self.encoder = keras.layers.Dense(2, name="renamed")
        self.head = keras.layers.Dense(2, name="dense_7")

    def call(self, x):
        return self.head(self.encoder(self.blocks[1](self.blocks[0](x))))


def test_a_weight_whose_name_is_not_certain_keeps_its_position(tmp_path):
    model = Subclassed()
    model(np.ones((1, 2)))
    assert [variable.name for variable in saved(model, tmp_path / "m.weights.h5")] == [
        *("listed/kernel", "listed/bias", "custom/0", "renamed/0", "renamed/1"),
        *("dense_7/kernel", "dense_7/bias"),
    ]


class Interleaved(keras.Model):
    """Its file lists the attributes by name, which is not the order of the optimizer's list."""

    def __init__(self):
        super().__init__(name="net")
        self.stem = keras.layers.Dense(3)
        self.hidden, self.bounds = [], []
        for _ in range(2):
            self.hidden.append(keras.layers.Dense(3))
            self.bounds.append(keras.layers.LayerNormalization())
        self.b, self.a = (keras.layers.Dense(3, use_bias=False) for _ in range(2))

    def call(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def test_a_subclassed_models_slots_go_under_the_layers_that_can_be_told_apart(tmp_path):
    model = Interleaved()
    model(np.ones((1, 2)))
    checkpoint = saved(randomized(model, keras.optimizers.Lion()), tmp_path / "m.weights.h5")
    owners = [checkpoint[f"optimizer/vars/{n + 2}"].slot_of for n in range(len(model.weights))]
    assert owners == [w.path.removeprefix("net/") for w in model.weights[:-2]] + [None, None]


def test_only_the_config_tells_which_half_a_normalization_has(tmp_path):
    model = keras.Sequential(
        [keras.Input((2,)), keras.layers.BatchNormalization(scale=False, name="n")]
    )
    assert saved(model, tmp_path / "m.keras").variables[0].name == "n/beta"
    names = [variable.name for variable in saved(model, tmp_path / "m.weights.h5")]
    assert names == ["n/0", "n/moving_mean", "n/moving_variance"]


def test_a_quantized_layers_scale_is_not_called_a_bias(tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, use_bias=False, name="q")])
    model.quantize("int8")
    assert [variable.name for variable in saved(model, tmp_path / "m.weights.h5")] == ["q/0", "q/1"]


@pytest.mark.parametrize("name", ["m.weights.h5", "m.keras", "m.h5"])
def test_nested_models_whose_layers_share_a_name_are_told_apart(tmp_path, name):
    def tower(name):
        inputs = keras.Input((2,))
        return keras.Model(
            inputs, keras.layers.Dense(2, use_bias=False, name="fc")(inputs), name=name
        )

    model = randomized(keras.Sequential([keras.Input((2,)), tower("left"), tower("right")]))
    names = ["left/fc/kernel", "right/fc/kernel"]
    assert_named_as(saved(model, tmp_path / name), "weight", model.weights, names)


def test_paths_that_keras_2_wrote_on_windows(tmp_path):
    import h5py

    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        file.create_group("vars")
        file["layers\\dense/vars/0"], file["layers\\dense/vars/1"] = np.ones((2, 3)), np.ones(3)
    checkpoint = open_checkpoint(tmp_path)
    assert [variable.name for variable in checkpoint] == ["dense/kernel", "dense/bias"]
    assert checkpoint.shapes().keys() == datasets(tmp_path / "m.weights.h5").keys()


def test_model_checkpoints_saves_are_one_series(tmp_path):
    model = twin_layers()
    model.compile("sgd", "mse", run_eagerly=True)
    pattern = str(tmp_path / "weights.{epoch:02d}-{loss:.2f}.weights.h5")
    callback = keras.callbacks.ModelCheckpoint(pattern, save_weights_only=True)
    model.fit(np.ones((4, 3)), np.ones((4, 3)), 2, epochs=3, verbose=0, callbacks=[callback])
    (run,) = find_runs(tmp_path).values()
    assert [(checkpoint.epoch, checkpoint.step) for checkpoint in run] == [(1, 2), (2, 4), (3, 6)]
    assert len({checkpoint.series for checkpoint in run}) == 1
