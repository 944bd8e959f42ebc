import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint
from tb_ckpt_plugin.derived.copies import copies
from tests.support.bundles import opened
from tests.support.derived import normal, save

MODEL = {"fc1.weight": normal(4, 4), "fc1.bias": normal(4), "fc2.weight": normal(4, 4, seed=1)}


def under(*prefixes):
    """The model under each prefix, a tenth larger each time."""
    return {p + name: w * 1.1**n for n, p in enumerate(prefixes) for name, w in MODEL.items()}


@pytest.mark.parametrize(
    ("prefixes", "expected"),
    [
        (("", "ema/"), [("ema", "")]),
        (("", "current_model_state/"), [("current_model_state", "")]),
        (("model.", "model_ema.module."), [("model_ema.module", "model")]),
        (("net.student.", "net.teacher."), [("net.teacher", "net.student")]),
        (("actor.", "critic.", "critic_target."), [("critic_target", "critic")]),
        (("layers.0.", "layers.1."), []),
        (("encoder.", "decoder."), []),
        (("source_encoder.", "target_encoder."), []),
        (("", "schema."), []),
        (("ema.",), []),
    ],
)
def test_copies_are_recognised_and_counted_once(prefixes, expected, tmp_path, tb_ckpt):
    checkpoint = open_checkpoint(save(tmp_path, under(*prefixes)))
    assert [(copy.name, copy.of) for copy in copies(checkpoint.variables)] == expected
    listing = tb_ckpt("ls", tmp_path, "--json")[1]
    assert listing["parameters"]["count"] == 36 * (len(prefixes) - len(expected))
    assert listing["totals"]["weight"]["elements"] == 36 * len(prefixes)


def test_a_scope_is_a_model_of_its_own(tmp_path, tb_ckpt):
    both = open_checkpoint(save(tmp_path, under("", "ema/") | {"callbacks/best": normal(1)}))
    model, average = both.scope(""), both.scope("ema")
    assert len({both.version, model.version, average.version}) == 3
    np.testing.assert_array_equal(average.scope("fc1")["bias"][...], 1.1 * MODEL["fc1.bias"])
    assert [row.rel_l2 for row in compare(model, average).rows] == pytest.approx([0.1] * 3, 1e-5)
    status, text = tb_ckpt("diff", tmp_path, tmp_path, "--scope-b", "ema")
    assert (status, "All 3 weights changed" in text) == (1, True)
    with pytest.raises(CheckpointError, match="no scope 'emaa'; did you mean 'ema'"):
        both.scope("emaa")


def test_an_average_with_flattened_names_is_compared_with_its_own_part(tmp_path, tb_ckpt):
    """As in Stable Diffusion, whose file also holds an autoencoder."""
    tensors = {f"model.unet.{name}": w for name, w in MODEL.items()} | {"vae.weight": normal(2, 2)}
    averages = {f"model_ema.unet{name.replace('.', '')}": 1.1 * w for name, w in MODEL.items()}
    both = open_checkpoint(save(tmp_path, tensors | averages | {"model_ema.decay": normal()}))
    assert [(copy.name, copy.of) for copy in copies(both.variables)] == [("model_ema", "model")]
    assert tb_ckpt("ls", tmp_path, "--json")[1]["parameters"]["count"] == 36 + 4 + 1
    np.testing.assert_array_equal(both.scope("ema")["unet.fc1.bias"][...], 1.1 * MODEL["fc1.bias"])
    rows = tb_ckpt("diff", tmp_path, tmp_path, "--scope-b", "model_ema", "--json")[1]["rows"]
    assert [(row["inferred"], round(row["rel_l2"], 4)) for row in rows] == [(False, 0.1)] * 3


def test_tensorflows_moving_averages_are_a_copy(tmp_path):
    model = {"fc/kernel": normal(4, 4), "bn/moving_mean": normal(4)}
    slots = {
        "fc/kernel/ExponentialMovingAverage": 1.1 * normal(4, 4),
        "fc/kernel/Adam": normal(4, 4),
    }
    both = opened(tmp_path / "model.ckpt-1", model | slots)
    average = both.scope("ema")
    assert average.derivation == [
        "The values in ExponentialMovingAverage, for 1 weight; the model's own for the other 1."
    ]
    found = {row.name: row.rel_l2 for row in compare(both.scope(""), average).rows}
    assert found == pytest.approx({"fc/kernel": 0.1, "bn/moving_mean": 0}, 1e-5)


@pytest.mark.parametrize("name", ["model.keras", "ckpt"])
def test_kerass_moving_averages_are_a_copy(name, tmp_path):
    import keras
    import tensorflow as tf

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(0.1, use_ema=True, ema_momentum=0.5), "mse")
    for seed in (0, 1):
        model.optimizer.apply([normal(*w.shape, seed=seed) for w in model.weights], model.weights)
    write = model.save if name == "model.keras" else tf.train.Checkpoint(model=model).write
    write(str(tmp_path / name))
    found = {v.shape: v[...] for v in open_checkpoint(tmp_path / name).scope("ema")}
    model.optimizer.finalize_variable_values(model.weights)
    for weight in model.weights:
        np.testing.assert_array_equal(found[tuple(weight.shape)], weight.numpy())
