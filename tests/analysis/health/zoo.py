"""Small runs trained with Keras, healthy and ruined.

`python -m tests.analysis.health.zoo 1 2 3` trains them with these seeds, and prints how many of
each raise a warning.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tb_ckpt_plugin import check
from tests.support.bundles import age

STEPS = 120
#: The step at which a ruined run goes wrong, and the save after it.
MISHAP, AFTER_MISHAP = 85, 100

HEALTHY = [
    *("warm-up", "cosine", "step decay", "momentum", "weight decay", "uneven saves", "thawed"),
    *("zero head", "lora", "batch norm", "sparse embedding", "mixed precision", "resumed", "mask"),
]
#: With the kind of finding that each must raise.
RUINED = {
    "dead": "dead_units",
    "spike": "update_spike",
    "growth": "norm_growth",
    "huge gradient": "moment_spike",
    "bfloat16": "rounded_away",
}
_SCHEDULES = {
    "warm-up": lambda step: min(1, step / 80),
    "cosine": lambda step: (1 + np.cos(np.pi * step / STEPS)) / 2,
    "step decay": lambda step: 0.1 ** (step // 40),
    "spike": lambda step: 20 if MISHAP <= step < MISHAP + 10 else 0.1,
    "dead": lambda step: 150,
}


def _model(kind):
    dtype = {"mixed precision": "mixed_bfloat16", "bfloat16": "bfloat16"}.get(kind)
    layers = [keras.layers.Dense(32, "relu", dtype=dtype, name=name) for name in ("a", "b")]
    if kind == "batch norm":
        layers.insert(1, keras.layers.BatchNormalization(name="norm"))
    if kind == "bfloat16":
        layers.insert(1, keras.layers.LayerNormalization(dtype=dtype, name="norm"))
    if kind == "sparse embedding":
        layers[:0] = [keras.layers.Embedding(500, 4, name="emb"), keras.layers.Flatten()]
    start = "zeros" if kind == "zero head" else "glorot_uniform"
    head = keras.layers.Dense(4, kernel_initializer=start, dtype=dtype, name="head")
    model = keras.Sequential([keras.Input((16,)), *layers, head], name="model")
    for layer in model.layers if kind == "lora" else ():
        layer.enable_lora(4)
    return model


def train(kind, folder, seed):
    keras.utils.set_random_seed(seed)
    random, model = np.random.default_rng(seed), _model(kind)
    rate = 3e-4 if kind == "bfloat16" else 3e-3
    if kind in ("momentum", "thawed", "zero head", "bfloat16"):
        optimizer = keras.optimizers.SGD(rate, momentum=0.9)
    else:
        optimizer = keras.optimizers.AdamW(rate, weight_decay=0.1 if kind == "weight decay" else 0)
    weights = model.trainable_variables
    optimizer.build(weights)
    mask = tf.Variable(np.triu(np.full((4, 4), -np.inf, "f4"), 1), trainable=False, name="causal")
    more = {"causal": mask} if kind == "mask" else {}
    saver = tf.train.Checkpoint(model=model, optimizer=optimizer, **more)

    @tf.function
    def update(x, y, scales):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.cast(model(x, training=True), "float32") - y))
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, weights))
        scaled = [g * tf.cast(scales[i], g.dtype) for i, g in enumerate(gradients)]
        optimizer.apply(scaled, weights)

    saves = {1, 2, 4, 9, 40, 41, 100, STEPS} if kind == "uneven saves" else range(0, STEPS + 1, 20)
    truth = random.normal(size=(16, 4)).astype("f4") / 2
    for step in range(STEPS + 1):
        if step in saves and (step or kind != "dead"):  # Its norms would jump from the start.
            path = saver.write(str(folder / f"ckpt-{step}"))
        if kind == "resumed" and step == 70:
            saver.read(path)
        x, scales = random.normal(size=(32, 16)).astype("f4"), np.ones(len(weights), "f4")
        scales[:4] *= kind != "thawed" or step > 60
        scales *= 1e6 if (kind, step) == ("huge gradient", MISHAP) else 1
        optimizer.learning_rate = rate * _SCHEDULES.get(kind, lambda step: 1)(step)
        update(np.floor(np.abs(x) * 30) if kind == "sparse embedding" else x, x @ truth, scales)
        for weight in weights if kind == "growth" else ():
            weight.assign(weight * 1.04)
    age(folder)


def alarms(kind, folder, seed):
    train(kind, folder, seed)
    return [finding for finding in check(folder).findings if finding.severity != "info"]


if __name__ == "__main__":
    for title, kinds in (("healthy", HEALTHY), ("ruined", RUINED)):
        raised = []
        for seed in map(int, sys.argv[1:]):
            for kind in kinds:
                with tempfile.TemporaryDirectory() as folder:
                    raised.append(alarms(kind, Path(folder), seed))
                if bool(raised[-1]) == (kinds is HEALTHY):
                    print(f"{kind}, seed {seed}:", [finding.message for finding in raised[-1]])
        print(f"{sum(map(bool, raised))} of {len(raised)} {title} runs raise a warning")
