"""A Trainer's run whose saves have folders of DeepSpeed or FSDP inside."""

import json
import shutil
import zipfile

import pytest

from tb_ckpt_plugin import check, open_checkpoint
from tb_ckpt_plugin.cli.main import main
from tests.formats.support import rank_samples
from tests.formats.support.samples import PYTORCH, settle

#: Whether the Trainer gathered a model too, and its inner folders with the sample in each.
LAYOUTS = {
    "deepspeed": (True, {"global_step{step}": "zero-2"}),
    "deepspeed-a-step-behind": (True, {"global_step{behind}": "zero-2"}),
    "deepspeed-not-gathered": (False, {"global_step{step}": "zero-3"}),
    "fsdp": (True, {"pytorch_model_fsdp_0": "fsdp-2", "optimizer_0": "nested"}),
    "fsdp-not-gathered": (False, {"pytorch_model_fsdp_0": "fsdp-2", "optimizer_0": "nested"}),
}


@pytest.fixture(params=LAYOUTS)
def run(request, tmp_path):
    has_model, inner = LAYOUTS[request.param]
    for step in (10, 20, 30):
        folder = tmp_path / f"checkpoint-{step}"
        shutil.copytree(PYTORCH / "trainer/checkpoint-5", folder)
        (folder / "optimizer.pt").unlink()
        if not has_model:
            (folder / "model.safetensors").unlink()
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
        for name, sample in inner.items():
            rank_samples.copy(sample, folder / name.format(step=step, behind=step - 1))
    return tmp_path


def resume_from(run, capsys):
    settle(run)
    [checked] = check(run).runs
    assert main(["runs", str(run), "--pick", "resume"]) == 0
    assert capsys.readouterr().out.strip() == checked.resume_from
    return checked.resume_from


def inner_files(save):
    return sorted([*save.glob("*/*optim_states.pt"), *save.glob("pytorch_model_fsdp_0/*.distcp")])


def test_the_trainers_folder_is_what_to_resume_from(run, capsys):
    assert resume_from(run, capsys) == str(run / "checkpoint-30")
    assert open_checkpoint(run / "checkpoint-30").step == 30


def test_a_lost_rank_passes_the_save_over(run, capsys):
    inner_files(run / "checkpoint-30")[-1].unlink()
    assert resume_from(run, capsys) == str(run / "checkpoint-20")


def test_a_changed_byte_in_the_inner_save_passes_it_over(run, capsys):
    file = inner_files(run / "checkpoint-30")[0]
    data = bytearray(file.read_bytes())
    values = next(m for m in zipfile.ZipFile(file).infolist() if m.filename.endswith("data/0"))
    data[data.index(b"PK\x07\x08", values.header_offset) - 1] ^= 1
    file.write_bytes(data)
    assert resume_from(run, capsys) == str(run / "checkpoint-20")


@pytest.mark.parametrize("name", ["trainer_state.json", "scheduler.pt"])
def test_a_lost_or_short_file_of_the_trainers_passes_it_over(run, capsys, name):
    file = run / "checkpoint-30" / name
    file.write_bytes(file.read_bytes()[:-5])
    assert resume_from(run, capsys) == str(run / "checkpoint-20")
    file.unlink()
    assert resume_from(run, capsys) == str(run / "checkpoint-20")
