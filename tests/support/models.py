"""Small real Keras models."""

import keras
import numpy as np
import tensorflow as tf

from tb_ckpt_plugin import open_checkpoint

WEIGHTS = [
    *("first/kernel", "first/bias"),
    *("norm/gamma", "norm/beta", "norm/moving_mean", "norm/moving_variance"),
    *("second/kernel", "second/bias", "head/kernel", "head/bias"),
]


def functional(library=keras):
    """Its square layers all have one shape, so only names can tell them apart."""
    layers, inputs = library.layers, library.Input((6,))
    x = layers.BatchNormalization(name="norm")(layers.Dense(6, name="first")(inputs))
    return library.Model(
        inputs, layers.Dense(6, name="head")(layers.Dense(6, "tanh", name="second")(x))
    )


def fit(model, optimizer=None, steps=3):
    random = np.random.default_rng(0)
    if optimizer is not None:
        model.compile(optimizer, "mse", run_eagerly=True)
    for _ in range(steps):
        model.train_on_batch(random.normal(size=(8, 6)), random.normal(size=(8, 6)))
    return model


def checkpoint_of(model, prefix, **more):
    if getattr(model, "optimizer", None):
        more["optimizer"] = model.optimizer
    return open_checkpoint(tf.train.Checkpoint(model=model, **more).save(str(prefix)))
