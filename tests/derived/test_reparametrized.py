import numpy as np
import pytest

from tb_ckpt_plugin import compare, open_checkpoint
from tests.support.derived import SAMPLES, normal, save

W = normal(8, 8)
MASK = (abs(W) > 1).astype("f")


@pytest.fixture
def dense(tmp_path):
    return save(tmp_path / "dense", {"fc.weight": W})


@pytest.fixture
def pruned(tmp_path):
    return save(tmp_path / "pruned", {"fc.weight_orig": W, "fc.weight_mask": MASK})


def test_the_weights_are_those_that_pytorch_computes(assert_reads):
    plain = open_checkpoint(SAMPLES / "reparametrized/model.pt").dequantized()
    expected = np.load(SAMPLES / "reparametrized/expected.npz")
    assert sorted(variable.name for variable in plain) == sorted(expected)
    for variable in plain:
        assert_reads(variable, expected[variable.name])


def test_a_pruned_layer_is_never_identical_to_the_dense_one(dense, pruned, tmp_path, tb_ckpt):
    [row] = compare(open_checkpoint(dense), open_checkpoint(pruned)).rows
    assert (row.name, row.status, row.changed) == ("fc.weight", "changed", (MASK == 0).sum())
    status, text = tb_ckpt("diff", pruned, dense)
    assert (status, "A: Applied the pruning mask to 1 weight." in text) == (1, True)
    assert tb_ckpt("diff", pruned, save(tmp_path / "final", {"fc.weight": W * MASK}))[0] == 0


def test_stored_tensors_stay_comparable(dense, pruned):
    a, b = open_checkpoint(dense), open_checkpoint(pruned)
    assert [row.name for row in compare(b, b).rows] == ["fc.weight_mask", "fc.weight_orig"]
    assert compare(a, b, pairs={"fc.weight": "fc.weight_orig"}).rows[0].status == "identical"
    assert compare(a, b, renames={"$": "_orig"}).rows[0].status == "identical"
    assert {row.status for row in compare(a, b, infer=False).rows} == {"only_a", "only_b"}


def test_masks_are_not_parameters(pruned, tb_ckpt):
    assert "parameters: 64, without 1 pruning mask" in tb_ckpt("ls", pruned)[1]


def test_a_chain_of_parametrisations_stays_as_stored(tmp_path):
    chain = {"original": W, "0.mask": MASK, "1._u": normal(8)}
    stored = {f"fc.parametrizations.weight.{name}": value for name, value in chain.items()}
    assert {v.name for v in open_checkpoint(save(tmp_path, stored)).dequantized()} == set(stored)
