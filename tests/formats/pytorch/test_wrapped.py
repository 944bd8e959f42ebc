"""Files that PyTorch wrote: see tests/fixtures/make_wrapped.py."""

from pathlib import Path

import pytest

from tb_ckpt_plugin import open_checkpoint

WRAPPED = Path(__file__).parents[2] / "fixtures" / "wrapped"


@pytest.mark.parametrize(
    ("file", "name", "step"),
    [
        ("compiled.pt", "_orig_mod.fc.weight", None),
        ("fx.pt", "fc.weight", None),
        ("frozen.pt", "constants/0", None),
        ("dataclass.pt", "fc.weight", 12),
        ("meta.pt", "fc.weight", 12),
        ("shard.pt", "w/_local_tensor", None),
    ],
)
def test_the_weight_and_the_step_are_found(file, name, step):
    checkpoint = open_checkpoint(WRAPPED / file)
    found = [(v.name, v.role, v[...].tolist()) for v in checkpoint]
    assert found == [(name, "weight", [[0, 1, 2], [3, 4, 5]])]
    assert checkpoint.step == step


def test_a_shard_tells_the_shape_of_the_whole():
    assert open_checkpoint(WRAPPED / "shard.pt").details == {"w": "DTensor, of shape [4, 3]"}


def test_a_compressed_sparse_tensor_has_pytorchs_names_for_its_parts():
    checkpoint = open_checkpoint(WRAPPED / "csr.pt")
    assert {variable.name: variable[...].tolist() for variable in checkpoint} == {
        "w/crow_indices": [0, 2, 5],
        "w/col_indices": [1, 2, 0, 1, 2],
        "w/values": [1, 2, 3, 4, 5],
    }
    assert checkpoint.details == {"w": "sparse, of shape [2, 3]"}
