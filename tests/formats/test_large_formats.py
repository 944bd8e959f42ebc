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
    "flax",
    "gguf",
    "orbax",
    "t5x",
)
SETS = sorted(p for p in Path(TOP).iterdir() if p.name.startswith(FAMILIES)) if TOP else []
every_set = pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)


def by_checkpoint(folder, expected):
    opened = {}
    for label, value in expected.items():
        where, _, key = label.rpartition(":")
        if where not in opened:
            opened[where] = open_checkpoint(folder / where)
        yield label, opened[where], key, value


@every_set
def test_every_array_has_its_librarys_values(folder):
    types = json.loads((folder / "expected.json").read_text())["dtypes"]
    with np.load(folder / "expected.npz") as arrays:
        assert arrays
        for label, checkpoint, key, expected in by_checkpoint(folder, arrays):
            values = checkpoint[key][...]
            # GGUF's own reader widens bfloat16.
            assert values.dtype.name == types[label] or folder.name.startswith("gguf"), label
            assert values.shape == expected.shape, label
            np.testing.assert_array_equal(dtypes.plain(values), expected, label)


@every_set
def test_every_plain_value_is_a_detail(folder):
    plain = json.loads((folder / "expected.json").read_text())["plain"]
    for label, checkpoint, key, expected in by_checkpoint(folder, plain):
        if isinstance(expected, str | int | float):
            assert checkpoint.details[key] == str(expected), label


@every_set
def test_every_checkpoint_that_is_found_is_whole(folder):
    checkpoints = [checkpoint for run in find_runs(folder).values() for checkpoint in run]
    assert len(checkpoints) > 1  # The expected values are one.
    assert [checkpoint.problem() for checkpoint in checkpoints] == [None] * len(checkpoints)
