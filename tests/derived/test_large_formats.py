"""The quantised models and adapters among the sets that CKPT_LARGE_FORMATS points to."""

import os
from pathlib import Path

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, open_checkpoint

TOP = os.environ.get("CKPT_LARGE_FORMATS")


def every(pattern):
    sets = sorted(Path(TOP).glob(pattern)) if TOP else []
    return pytest.mark.parametrize("folder", sets, ids=lambda folder: folder.name)


@every("quant-*")
def test_dequantised_weights_are_within_the_rounding_of_bfloat16(folder):
    plain = open_checkpoint(folder / "model").dequantized()
    with np.load(folder / "expected.npz") as arrays:
        assert arrays
        for name, expected in arrays.items():
            # MLX rounds the product before it adds the bias.
            atol = 2**-7 * abs(expected).max() if "mlx" in folder.name else 0
            np.testing.assert_allclose(plain[name][...].astype("f"), expected, 2**-7, atol)


@every("peft-*")
def test_merged_weights_are_pefts(folder):
    with np.load(folder / "expected.npz") as arrays:
        assert arrays
        for label, expected in arrays.items():
            path, name = label.split(":")
            adapter = open_checkpoint(folder / path)
            if "experts" in name:
                with pytest.raises(CheckpointError, match="target_parameters"):
                    adapter.merged(folder / "base")
            else:
                merged = adapter.merged(folder / "base")
                np.testing.assert_allclose(merged[name][...], expected, 0, 1e-5)
