"""Trains a small convnet on scikit-learn's handwritten digits, three times over.

The digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository) come with scikit-learn.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

BATCH = 64
SAVES = 6


def build(classes: int) -> Any:
    images = keras.Input((8, 8, 1))
    x = keras.layers.Conv2D(32, 3, padding="same", activation="relu", name="conv1")(images)
    x = keras.layers.Conv2D(64, 3, padding="same", activation="relu", name="conv2")(x)
    x = keras.layers.BatchNormalization(name="norm")(x)
    x = keras.layers.Flatten()(keras.layers.MaxPooling2D()(x))
    x = keras.layers.Dense(96, activation="relu", name="hidden")(x)
    return keras.Model(images, keras.layers.Dense(classes, name="head")(x))


def train(
    run: Path,
    model: Any,
    optimizer: Any,
    data: tuple[Any, Any],
    steps: int,
    rate: Callable[[int], float],
) -> None:
    images, labels = data
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, str(run), max_to_keep=None)
    writer = tf.summary.create_file_writer(str(run / "train"))

    def learn(batch: Any, answers: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(answers, model(batch, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    optimizer.build(model.trainable_variables)
    compiled = tf.function(learn)
    random = np.random.default_rng(0)
    for step in range(1, steps + 1):
        optimizer.learning_rate.assign(rate(step))
        chosen = random.choice(len(images), BATCH)
        loss = compiled(images[chosen], labels[chosen])
        with writer.as_default(step):
            tf.summary.scalar("loss", loss)
            tf.summary.scalar("learning_rate", rate(step))
        if step % (steps // SAVES) == 0:
            manager.save(checkpoint_number=step)
            print(f"{run.name}: step {step}, loss {float(loss):.4g}")
    writer.close()


def train_all(logdir: Path, steps: int) -> None:
    digits = load_digits()
    images, labels = (digits.images[..., None] / 16).astype("float32"), digits.target

    keras.utils.set_random_seed(0)
    baseline = build(10)
    train(
        logdir / "baseline",
        baseline,
        keras.optimizers.Adam(),
        (images, labels),
        steps,
        lambda _: 1e-3,
    )

    # Odd against even, on the baseline's frozen convolutions.
    tuned = build(2)
    for name in ("conv1", "conv2", "norm", "hidden"):
        tuned.get_layer(name).set_weights(baseline.get_layer(name).get_weights())
        tuned.get_layer(name).trainable = not name.startswith("conv")
    train(
        logdir / "finetune",
        tuned,
        keras.optimizers.Adam(),
        (images, labels % 2),
        steps,
        lambda _: 1e-3,
    )

    # A schedule with a fault: half-way through, the rate starts to climb and never stops.
    def runaway(step: int) -> float:
        return float(0.01 * 10 ** min(20, max(0, step / steps - 0.48) * 100))

    keras.utils.set_random_seed(0)
    optimizer = keras.optimizers.SGD(momentum=0.9, weight_decay=1e-4)
    train(logdir / "high_lr", build(10), optimizer, (images, labels), steps, runaway)
