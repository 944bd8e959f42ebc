"""The folders that Hugging Face's Trainer and PEFT write."""

import shutil

import pytest

from tb_ckpt_plugin import CheckpointError, find_runs, open_checkpoint
from tests.formats.support.samples import PYTORCH, contents, pytorch_expected, settle


def test_checkpoint_folders_are_the_steps_of_one_run():
    runs = find_runs(PYTORCH / "trainer")
    assert {name: [(c.name, c.step) for c in run] for name, run in runs.items()} == {
        ".": [("checkpoint-5", 5), ("checkpoint-10", 10)]
    }
    assert runs["."][0].details["epoch"] == "2.5"


def test_the_optimizer_belongs_to_the_checkpoint():
    checkpoint = open_checkpoint(PYTORCH / "trainer/checkpoint-10/optimizer.pt")
    assert checkpoint.name == "checkpoint-10"
    for variable in checkpoint:
        assert (variable.role == "optimizer") == variable.key.startswith("optimizer/state/")


def test_without_an_order_only_a_unique_shape_puts_state_under_its_weight():
    checkpoint = open_checkpoint(PYTORCH / "trainer/checkpoint-10")
    shapes = [variable.shape for variable in checkpoint if variable.role == "weight"]
    unique = {v.name for v in checkpoint if v.role == "weight" and shapes.count(v.shape) == 1}
    assert {variable.slot_of for variable in checkpoint} - {None} == unique
    assert checkpoint["optimizer/transformer.wte.weight/exp_avg"].shape == (11, 4)


def test_a_damaged_optimizer_leaves_the_weights_readable(copied):
    sample = copied("trainer")
    folder = sample.path.parent
    (folder / "optimizer.pt").write_bytes((folder / "optimizer.pt").read_bytes()[:5000])
    settle(folder)
    checkpoint = open_checkpoint(folder)
    assert "optimizer.pt is cut short" in str(checkpoint.problem())
    assert contents(checkpoint).keys() == {k for k in sample.expected if "optimizer" not in k}
    with pytest.raises(CheckpointError, match="cut short"):
        checkpoint["optimizer"][...]


def test_a_sharded_model_takes_the_optimizer_too(tmp_path):
    shutil.copytree(PYTORCH / "trainer/checkpoint-5", tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    shutil.copytree(PYTORCH / "sharded-bin", tmp_path, dirs_exist_ok=True)
    ((checkpoint,),) = find_runs(tmp_path).values()
    assert checkpoint.step == 5
    expected = pytorch_expected()["trainer/checkpoint-5/model.safetensors"]
    assert checkpoint.shapes().keys() == expected.keys()


def test_an_adapter_shows_its_settings():
    checkpoint = open_checkpoint(PYTORCH / "adapter")
    assert checkpoint.source.stands_for_folder
    assert (checkpoint.details["adapter/peft_type"], checkpoint.details["adapter/r"]) == (
        "LORA",
        "2",
    )
