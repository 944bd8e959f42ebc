import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.analysis.tensor.locating import Locate
from tb_ckpt_plugin.scan.scanning import Scanner


def located(tmp_path, values, target):
    save_file({"w": values}, tmp_path / "c.safetensors")
    tensor = open_checkpoint(tmp_path / "c.safetensors")["w"].tensor
    found = Scanner().one(Locate(tensor, target))
    return found and found.position


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("target", "index"),
    [("min", (900, 1)), ("max", (5, 6)), ("extreme", (900, 1)), ("non_finite", (0, 0))],
)
def test_the_first_of_equals_is_found_among_the_finite(tmp_path, dtype, target, index):
    values = np.zeros((1000, 1000), dtype)
    values[0, 0], values[700, 7] = np.nan, np.inf
    values[5, 6] = values[800, 0] = 3
    values[900, 1] = -4
    assert located(tmp_path, values, target) == index


def test_large_integers_are_told_apart_and_nothing_may_be_found(tmp_path):
    values = np.array([2**63 - 2, 2**63 - 1, -(2**63)])
    found = [located(tmp_path, values, target) for target in ("max", "extreme", "non_finite")]
    assert found == [(1,), (2,), None]
