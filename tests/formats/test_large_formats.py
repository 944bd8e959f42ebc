"""Sets that the real libraries wrote: set CKPT_LARGE_FORMATS to a folder with one subfolder each.

A set's expected.npz has the arrays that its library restores, under `path:key`, and its
expected.json has their types and the plain values. NumPy lacks some types, so those are widened.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tb_ckpt_plugin import find_runs, open_checkpoint
from tb_ckpt_plugin.model import dtypes

TOP = os.environ.get("CKPT_LARGE_FORMATS")
#: The first words of the sets' names.
FAMILIES = (
    "dcp",
    "deepspeed",
    "flax",
    "gguf",
    "megatron",
    "orbax",
    "t5x",
)
SETS = sorted(p for p in Path(TOP).iterdir() if p.name.startswith(FAMILIES)) if TOP else []
every_set = pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)


def slot_key(checkpoint, name, slot):
    """DeepSpeed's merge gives a weight's float32 master, or the weight itself if it has none."""
    owner = checkpoint[name].tied_to or name
    key = f"optimizer/{owner}/{'fp32_param' if slot == 'fp32' else slot}"
    return key if key in checkpoint or slot != "fp32" else name


def by_checkpoint(folder, expected):
    opened = {}
    for label, value in expected.items():
        where, _, key = label.rpartition(":")
        slot = None
        if folder.name.startswith("deepspeed"):  # Its labels start with a slot, and not a path.
            where, slot = "run", where
        if where not in opened:
            opened[where] = open_checkpoint(folder / where)
        if slot:
            key = slot_key(opened[where], key, slot)
        yield label, opened[where], key, value


@every_set
def test_every_array_has_its_librarys_values(folder):
    types = json.loads((folder / "expected.json").read_text())["dtypes"]
    with np.load(folder / "expected.npz") as arrays:
        assert arrays
        for label, checkpoint, key, expected in by_checkpoint(folder, arrays):
            values = checkpoint[key][...]
            # GGUF's own reader widens bfloat16, and DeepSpeed's merge widens buffers.
            is_widened = folder.name.startswith("gguf") or label.startswith("fp32:")
            assert values.dtype.name == types[label] or is_widened, label
            assert values.shape == expected.shape, label
            np.testing.assert_array_equal(dtypes.plain(values), expected, label)


@every_set
def test_every_plain_value_is_a_detail(folder):
    plain = json.loads((folder / "expected.json").read_text())["plain"]
    for label, checkpoint, key, expected in by_checkpoint(folder, plain):
        if isinstance(expected, str | int | float):
            # PyTorch distributed joins a path with dots, and details join it with slashes.
            shown = {name.replace("/", "."): text for name, text in checkpoint.details.items()}
            assert shown[key.replace("/", ".")] == str(expected), label


@every_set
def test_every_checkpoint_that_is_found_is_whole(folder):
    checkpoints = [checkpoint for run in find_runs(folder).values() for checkpoint in run]
    assert len(checkpoints) > 1  # The expected values are one.
    assert [checkpoint.problem() for checkpoint in checkpoints] == [None] * len(checkpoints)
