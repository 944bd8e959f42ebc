"""Files that PyTorch and Lightning wrote: see tests/fixtures/make_pytorch.py."""

import json
import pickle
import shutil
import struct

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, find_runs, open_checkpoint
from tests.formats.support.samples import PYTORCH, contents, pytorch_expected, rezip


@pytest.mark.parametrize("name", pytorch_expected())
def test_values_are_pytorchs(name):
    checkpoint = open_checkpoint(PYTORCH / name)
    assert checkpoint.problem() is None
    assert contents(checkpoint) == pytorch_expected()[name]


def test_the_wrapper_is_in_the_key_and_not_in_the_name():
    checkpoint = open_checkpoint(PYTORCH / "adam.pt")
    assert checkpoint["embed.weight"].key == "model_state_dict/embed.weight"
    names = ("embed.weight", "blocks.1.num_batches_tracked", "loss", "rng_state")
    assert [checkpoint[name].role for name in names] == ["weight", "other", "other", "other"]


def test_a_whole_module_is_named_as_its_state_dict():
    module, saved = (open_checkpoint(PYTORCH / name) for name in ("module.pt", "adam.pt"))
    assert [v.key for v in module] == [v.name for v in saved if v.key.startswith("model_state")]
    assert module["embed.weight"].trainable is True


@pytest.mark.parametrize("name", ["adam.pt", "module.pt", "objects.pt"])
def test_tied_weights_are_counted_once(name):
    ties = {v.name: v.tied_to for v in open_checkpoint(PYTORCH / name) if v.tied_to}
    assert ties == {"head.weight": "embed.weight"}


def test_other_views_of_one_storage_are_not_ties():
    ties = {v.name: v.tied_to for v in open_checkpoint(PYTORCH / "layouts.pt") if v.tied_to}
    assert ties == {"views/again": "views/base"}


@pytest.mark.parametrize(
    ("name", "certain"),
    [
        ("adam.pt", 11),
        ("named.pt", 11),
        # A frozen layer after the trained ones has a bias that could be any of theirs.
        ("frozen.pt", 1),
        # Out of the model's order, and only the embedding has a shape of its own.
        ("groups.pt", 1),
    ],
)
def test_state_goes_under_the_right_weight_or_under_none(name, certain):
    owners = json.loads((PYTORCH / "slot-owners.json").read_text())[name]
    checkpoint = open_checkpoint(PYTORCH / name)
    state = [checkpoint[f"optimizer_state_dict/state/{n}/exp_avg"] for n in range(len(owners))]
    assert {variable.role for variable in state} == {"optimizer"}
    linked = [(v, owner) for v, owner in zip(state, owners, strict=True) if v.slot_of]
    assert all((v.slot_of, v.slot) == (owner, "exp_avg") for v, owner in linked)
    assert len(linked) == certain


def test_an_optimizer_pickled_whole_knows_its_weights():
    checkpoint = open_checkpoint(PYTORCH / "objects.pt")
    trained = [v.name for v in checkpoint if v.trainable and not v.tied_to]
    assert [v.slot_of for v in checkpoint if v.role == "optimizer"] == trained


def test_plain_values_are_details():
    checkpoint = open_checkpoint(PYTORCH / "adam.pt")
    assert (checkpoint.epoch, checkpoint.step) == (2, 3)
    assert checkpoint.details.items() >= {
        ("epoch", "2"),
        ("args/sizes", "[4, 7]"),
        ("args/out", "runs/a"),
        ("hydra/model/depth", "2"),
        ("optimizer_state_dict/param_groups/0/betas", "[0.9, 0.999]"),
    }
    assert open_checkpoint(PYTORCH / "protocol-5.pt").epoch == 4


def test_sparse_quantized_and_meta_tensors_say_what_they_are():
    checkpoint = open_checkpoint(PYTORCH / "unusual.pt")
    assert checkpoint.details == {
        "sparse": "sparse, of shape [3, 3]",
        "quantized/scale": "0.25",
        "quantized/zero_point": "3",
    }
    assert checkpoint["meta"].shape == (2, 5)
    with pytest.raises(CheckpointError, match="meta device"):
        checkpoint["meta"][...]


def test_the_same_integers_at_another_scale_are_not_identical(tmp_path):
    scaled = shutil.copy(PYTORCH / "unusual.pt", tmp_path / "scaled.pt")
    old, new = (pickle.BINFLOAT + struct.pack(">d", scale) for scale in (0.25, 0.5))
    rezip(scaled, change=lambda name, data: data.replace(old, new))
    rows = compare(PYTORCH / "unusual.pt", scaled).rows
    assert [(row.name, row.max_abs) for row in rows if row.differs] == [("quantized/scale", 0.25)]


def test_lightnings_checkpoints_belong_to_their_version():
    runs = find_runs(PYTORCH / "lightning")
    assert {name: [(c.epoch, c.step) for c in run] for name, run in runs.items()} == {
        "version_0": [(0, 4), (1, 8)]
    }
    checkpoint = runs["version_0"][0]
    assert checkpoint["net.0.weight"].key == "state_dict/net.0.weight"
    assert checkpoint["optimizer_states/0/state/3/exp_avg"].slot_of == "net.1.bias"
    assert checkpoint.details["hyper_parameters/width"] == "3"


def test_a_file_from_a_big_endian_machine(tmp_path):
    def swapped(name, data):
        is_storage = "/data/" in name
        data = np.frombuffer(data, "f4").byteswap().tobytes() if is_storage else data
        return b"big" if name.endswith("/byteorder") else data

    path = tmp_path / "big.pt"
    path.write_bytes((PYTORCH / "protocol-5.pt").read_bytes())
    rezip(path, change=swapped)
    assert contents(open_checkpoint(path)) == pytorch_expected()["protocol-5.pt"]


def test_a_missing_storage_hides_no_other_tensor(copied):
    sample = copied("pytorch")
    rezip(sample.path, change=lambda name, data: None if name.endswith("/data/0") else data)
    checkpoint = open_checkpoint(sample.path)
    assert "types/bool: its storage is missing" in str(checkpoint.problem())
    assert sample.expected.keys() - contents(checkpoint).keys() == {"types/bool"}


def test_a_wrong_size_in_a_legacy_file_does_not_shift_the_tensors_after_it(copied):
    sample = copied("pytorch-legacy")
    sample.path.write_bytes(sample.path.read_bytes().replace(b"ShortStorage", b"FloatStorage"))
    readable = contents(open_checkpoint(sample.path))
    readable.pop("types/int16", None)
    assert readable.items() <= sample.expected.items()
