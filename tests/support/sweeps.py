"""Runs that start from a few seeds and move at several rates, with NumPy's word on them."""

import json

import numpy as np
from safetensors.numpy import save_file

from tests.support.events import log

SHAPES = {"in.weight": (40, 30), "in.bias": (40,), "out.weight": (5, 40)}
STEPS = (10, 20, 30)


def start(seed, shapes=SHAPES):
    random = np.random.default_rng(seed)
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def trained(seed, rate, step):
    way = start(100 + seed)
    return {name: w + np.float32(rate * step) * way[name] for name, w in start(seed).items()}


def write_run(folder, saves, **config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    for step, tensors in saves.items():
        save_file(tensors, folder / f"model-{step}.safetensors")


def write(logdir):
    """Four healthy runs, whose loss is lowest at step 20, and three that are not like them."""
    for rate, seed in [(0.002, 0), (0.002, 1), (0.01, 0), (0.01, 1), (50, 0)]:
        folder = logdir / f"lr{rate}_seed{seed}"
        write_run(folder, {step: trained(seed, rate, step) for step in STEPS}, rate=rate)
        losses = [("val_loss", step, rate + seed + abs(step - 20) / 100) for step in STEPS]
        log(folder, losses)
    broken = {step: trained(0, 0.005, step) for step in STEPS}
    broken[30]["in.bias"][3] = np.nan
    write_run(logdir / "lr0.005_seed0", broken, rate=0.005)
    wide = start(0, {"in.weight": (80, 30), "in.bias": (80,), "out.weight": (5, 80)})
    write_run(logdir / "wide_seed0", {30: wide}, rate="=1+1")


def flat(model):
    return np.concatenate([model[name].ravel() for name in sorted(model)], dtype=np.float64)


def distances(models):
    points = list(map(flat, models))
    return np.array([[np.linalg.norm(a - b) for b in points] for a in points])
