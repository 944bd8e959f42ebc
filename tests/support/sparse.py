"""Runs of safetensors that are large on paper, and take no room on disk."""

import json
import math
import os
import struct


def layers(count, shape):
    return {f"layers.{number}.weight": shape for number in range(count)}


def write_run(folder, shapes, steps):
    """All is zero but the first value of the first tensor, which is the save's step."""
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"model-{step}.safetensors" for step in steps]
    for step, path in zip(steps, paths, strict=True):
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text + struct.pack("<f", step))
            file.truncate(8 + len(text) + end)
        os.utime(path, (1e9 + step, 1e9 + step))
    return paths
