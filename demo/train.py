"""Trains a small transformer on scikit-learn's handwritten digits: a sweep, and a fine-tune.

The digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository) come with scikit-learn.
Nothing here knows of the plugin: these are ordinary checkpoints and ordinary summaries.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from tensorboard.plugins.hparams import api as hp

BATCH, SAVES, HELD_OUT = 32, 6, 160
WIDTH, HEAD_WIDTH = 64, 32
#: Each run's learning rate, its seed, and a spike that multiplies the rate from half-way on.
#: `high_lr` is ruined without any NaN, and `runaway` overflows.
SWEEP = {
    "baseline": (1e-3, 0, 1),
    "faster": (2.5e-3, 0, 1),
    "seed1": (1e-3, 1, 1),
    "seed1_faster": (2.5e-3, 1, 1),
    "high_lr": (1e-3, 0, 200),
    "runaway": (1e-3, 1, 1e30),
}
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
Data = tuple[Any, Any]


def block(x: Any, name: str) -> Any:
    def dense(part: str, units: int, **options: Any) -> Any:
        return keras.layers.Dense(units, name=f"{name}_{part}", **options)

    query, key, value = (
        dense(part, HEAD_WIDTH, use_bias=False)(x) for part in ("query", "key", "value")
    )
    scores = keras.ops.einsum("bik,bjk->bij", query, key) / HEAD_WIDTH**0.5
    x += dense("output", WIDTH)(keras.ops.softmax(scores) @ value)
    x += dense("down", WIDTH)(dense("up", WIDTH, activation="relu")(x))
    return keras.layers.LayerNormalization(name=f"{name}_norm")(x)


def build(classes: int, depth: int) -> Any:
    images = keras.Input((8, 8, 1))
    x = keras.layers.Conv2D(WIDTH, 3, strides=2, padding="same", name="conv")(images)
    x = keras.layers.Reshape((16, WIDTH))(x)
    for layer in range(depth):
        x = block(x, f"block_{layer}")
    x = keras.layers.Dense(96, activation="relu", name="hidden")(keras.layers.Flatten()(x))
    return keras.Model(images, keras.layers.Dense(classes, name="head")(x))


class Trainer:
    """Compiling takes longer than a run does, so all the runs of one model share a trainer."""

    def __init__(self, model: Any, steps: int) -> None:
        self.model, self.steps = model, steps
        self.optimizer = keras.optimizers.Adam()
        self.optimizer.build(model.trainable_variables)
        self.learn = tf.function(self._learn)
        self.evaluate = tf.function(lambda images, labels: LOSS(labels, model(images)))

    def _learn(self, images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = LOSS(labels, self.model(images))
        weights = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    def start_from(self, seed: int) -> None:
        for position, weight in enumerate(self.model.weights):
            kernel = keras.initializers.VarianceScaling(0.3, seed=1000 * seed + position)
            vector = tf.ones if weight.name == "gamma" else tf.zeros
            weight.assign((kernel if weight.ndim > 1 else vector)(weight.shape))

    def run(self, folder: Path, data: Data, rate: Callable[[int], float], **hparams: Any) -> None:
        for variable in self.optimizer.variables:
            variable.assign(tf.zeros_like(variable))
        checkpoint = tf.train.Checkpoint(model=self.model, optimizer=self.optimizer)
        manager = tf.train.CheckpointManager(checkpoint, str(folder), max_to_keep=None)
        writer = tf.summary.create_file_writer(str(folder / "train"))
        (images, labels), random = data, np.random.default_rng(0)
        with writer.as_default():
            hp.hparams(hparams)
            for step in range(1, self.steps + 1):
                self.optimizer.learning_rate.assign(rate(step))
                chosen = random.integers(HELD_OUT, len(images), BATCH)
                tf.summary.scalar("loss", self.learn(images[chosen], labels[chosen]), step)
                tf.summary.scalar("learning_rate", rate(step), step)
                if step % (self.steps // SAVES) == 0:
                    loss = self.evaluate(images[:HELD_OUT], labels[:HELD_OUT])
                    tf.summary.scalar("val_loss", loss, step)
                    manager.save(checkpoint_number=step)
                    print(f"{folder.name}: step {step}, validation loss {float(loss):.4g}")
        writer.close()


def train_all(logdir: Path, steps: int = 150, depth: int = 6) -> None:
    digits = load_digits()
    images, labels = (digits.images[..., None] / 16).astype("float32"), digits.target
    trainer = Trainer(build(10, depth), steps)

    def decaying(peak: float, spike: float = 1) -> Callable[[int], float]:
        return lambda step: peak * (1 - 0.8 * step / steps) * (spike if 2 * step > steps else 1)

    for name, (peak, seed, spike) in SWEEP.items():
        trainer.start_from(seed)
        hparams = {"learning_rate": peak, "seed": seed, "spike": spike}
        trainer.run(logdir / name, (images, labels), decaying(peak, spike), **hparams)
        if name == "baseline":
            learned = {layer.name: layer.get_weights() for layer in trainer.model.layers}

    # Odd against even, from the baseline with its first layers frozen.
    keras.utils.set_random_seed(0)
    tuned = build(2, depth)
    for layer in tuned.layers[:-1]:
        if layer.weights:
            layer.set_weights(learned[layer.name])
            layer.trainable = not layer.name.startswith(("conv", "block_0"))
    Trainer(tuned, steps).run(
        logdir / "finetune",
        (images, labels % 2),
        decaying(3e-4),
        learning_rate=3e-4,
        seed=0,
        spike=1,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", type=Path)
    train_all(parser.parse_args().logdir)
