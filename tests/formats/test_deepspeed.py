"""DeepSpeed ZeRO. The conformance tests compare every value with what DeepSpeed gathers."""

import shutil
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import CheckpointError, compare, find_runs, open_checkpoint
from tb_ckpt_plugin.analysis.health.integrity import verify
from tests.formats.support import rank_samples
from tests.formats.support.rank_samples import RANKS
from tests.formats.support.samples import contents, rezip, settle

TRAINED = ("embedding.weight", "conv.weight", "conv.bias", "head.bias")
every_stage = pytest.mark.parametrize("stage", [1, 2, 3])


@pytest.fixture
def copy(tmp_path):
    return lambda stage, to="global_step2": rank_samples.copy(f"zero-{stage}", tmp_path / to)


@every_stage
def test_slots_ties_step_and_settings(stage):
    checkpoint = open_checkpoint(RANKS / f"zero-{stage}")
    slots = ["exp_avg", "exp_avg_sq"] + ["fp32_param"] * (stage < 3)
    assert {(v.slot_of, v.slot) for v in checkpoint if v.role == "optimizer"} == {
        (name, slot) for name in TRAINED for slot in slots
    }
    assert {v.name: v.tied_to for v in checkpoint if v.tied_to} == {
        "head.weight": "embedding.weight"
    }
    assert (checkpoint.step, checkpoint.epoch) == (2, 1)
    assert checkpoint.details["ds_config/zero_optimization/stage"] == str(stage)
    assert checkpoint.details["optimizer/param_groups/1/lr"] == "0.01"


@pytest.mark.parametrize(
    ("stage", "name"), [(2, "optimizer/conv.weight/exp_avg"), (3, "conv.weight")]
)
def test_a_missing_rank_leaves_the_other_ranks_values_readable(copy, stage, name):
    folder, lost = copy(stage), "bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt"
    (folder / lost).unlink()
    variable = open_checkpoint(folder)[name]
    np.testing.assert_array_equal(variable[:2], open_checkpoint(RANKS / f"zero-{stage}")[name][:2])
    with pytest.raises(CheckpointError, match=f"{lost} is missing"):
        variable[4]


def test_stage_3_needs_every_ranks_model_file_for_frozen_weights(copy):
    folder, lost = copy(3), "zero_pp_rank_1_mp_rank_00_model_states.pt"
    (folder / lost).unlink()
    checkpoint = open_checkpoint(folder)
    assert f"{lost} is missing" in str(checkpoint.problem())
    assert [v.name for v in checkpoint if v.problem] == ["frozen.weight", "frozen.bias"]


@every_stage
def test_a_save_without_optimizer_files_is_in_progress_and_shows_no_empty_weight(copy, stage):
    folder = copy(stage)
    for file in folder.iterdir():
        file.unlink() if "optim" in file.name else file.touch()
    checkpoint = open_checkpoint(folder)
    assert checkpoint.problem().code == "being_written"
    assert checkpoint["conv.weight"].shape == (5, 5, 3)
    assert bool(checkpoint["conv.weight"].problem) == (stage == 3)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("zero_pp_rank_0_mp_rank_01_optim_states.pt", "tensor or pipeline parallelism"),
        ("layer_03-model_00-model_states.pt", "with pipeline parallelism"),
        ("layer_0_expert_1_mp_rank_00_model_states.pt", "expert parallelism"),
    ],
)
def test_other_layouts_say_so(copy, name, layout):
    folder = copy(1)
    shutil.copy(folder / "mp_rank_00_model_states.pt", folder / name)
    ((checkpoint,),) = find_runs(folder.parent).values()
    assert (checkpoint.step, checkpoint.problem().code) == (2, "unsupported")
    assert layout in str(checkpoint.problem())


@pytest.mark.parametrize("kind", ["tensor", "pipeline"])
def test_a_model_parallel_save_is_refused_even_with_only_its_first_file(tmp_path, kind):
    folder = rank_samples.copy(f"deepspeed-{kind}", tmp_path / "global_step0")
    with pytest.raises(CheckpointError, match=f"with {kind}.* parallelism"):
        open_checkpoint(folder)
    for file in set(folder.iterdir()) - {folder / "mp_rank_00_model_states.pt"}:
        file.unlink()
    with pytest.raises(CheckpointError, match=f"with {kind} parallelism"):
        open_checkpoint(folder)


def test_a_rank_of_another_save_is_refused(copy):
    folder, name = copy(2), "zero_pp_rank_1_mp_rank_00_optim_states.pt"
    shutil.copy(RANKS / "zero-1" / name, folder / f"bf16_{name}")
    settle(folder)
    assert "rank 1 holds does not fit" in str(open_checkpoint(folder).problem())


@every_stage
def test_the_checksum_of_every_member_is_verified(copy, stage):
    folder = copy(stage)
    assert verify(open_checkpoint(folder), lambda done: None).whole
    file = sorted(folder.glob("*optim*"))[-1]
    data = file.read_bytes()
    for member in zipfile.ZipFile(file).infolist():
        at = data.index(b"PK\x07\x08", member.header_offset) - 1
        file.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        settle(folder)
        verified = verify(open_checkpoint(folder), lambda done: None)
        assert file.name in str(verified.problem or verified.damaged), member.filename


@every_stage
def test_deflated_files_read_the_same(copy, stage):
    folder = copy(stage)
    for file in folder.iterdir():
        rezip(file, zipfile.ZIP_DEFLATED)
    assert contents(open_checkpoint(folder)) == rank_samples.expected(f"zero-{stage}")


def test_in_a_trainers_folder_it_lies_beside_the_model_and_equals_it(copy, tmp_path):
    state = open_checkpoint(copy(3, "run/checkpoint-2/global_step2"))
    weights = {v.name: v[...] for v in state if v.role == "weight"}
    save_file(weights, tmp_path / "run/checkpoint-2/model.safetensors")
    run = find_runs(tmp_path)["run"]
    assert [(c.name, c.step) for c in run] == [
        ("checkpoint-2/global_step2", 2),
        ("checkpoint-2", 2),
    ]
    rows = [row for row in compare(*run).rows if row.a and row.b]
    assert [row.status for row in rows] == ["identical"] * len(weights)


def test_lightnings_folders_are_the_saves_of_one_run(copy, tmp_path):
    names = ["epoch=0-step=1.ckpt", "epoch=1-step=2.ckpt"]
    for name in names:
        copy(2, f"version_0/checkpoints/{name}/checkpoint")
    run = find_runs(tmp_path)["version_0"]
    assert [(c.name, c.problem()) for c in run] == [(name, None) for name in names]
