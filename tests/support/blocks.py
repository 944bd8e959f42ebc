"""A small model with repeated blocks, and NumPy's word on how far it moved."""

import numpy as np

_COMPONENTS = ("query", "key", "value", "output")


def transformer(seed, layers=9):
    random = np.random.default_rng(seed)
    shapes = {"embed.weight": (30, 16)}
    for prefix in (f"encoder.layer.{n}.{part}" for n in range(layers) for part in _COMPONENTS):
        shapes |= {f"{prefix}.weight": (16, 16), f"{prefix}.bias": (16,)}
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def moved(tensors, step, seed=7):
    """Each tensor moved in a random direction, by the relative amount `step(name)`."""
    random = np.random.default_rng(seed)

    def move(name, values):
        noise = random.normal(size=values.shape)
        noise *= step(name) * np.linalg.norm(values) / np.linalg.norm(noise)
        return (values + noise).astype(values.dtype)

    return {name: move(name, values) for name, values in tensors.items()}


def distance(a, b, word=""):
    """|B - A| / |A| in float64, over the tensors with `word` in their names."""
    names = [name for name in a if word in name]
    x, y = (np.concatenate([side[n].ravel() for n in names], dtype=np.float64) for side in (a, b))
    return np.linalg.norm(y - x) / np.linalg.norm(x)
