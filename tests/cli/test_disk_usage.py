"""What `runs` says about the space that saves take."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.cli.main import main

TRAINER = Path(__file__).parents[1] / "fixtures/pytorch/trainer/checkpoint-5"


@pytest.fixture
def runs(capsys):
    def listed(path):
        assert main(["runs", str(path), "--json"]) == 0
        return {run["name"]: run for run in json.loads(capsys.readouterr().out)["runs"]}

    return listed


def test_a_save_is_its_whole_folder_and_a_link_counts_once(tmp_path, runs, capsys):
    save = shutil.copytree(TRAINER, tmp_path / "a/checkpoint-5")
    (save / "tokenizer").mkdir()
    (save / "tokenizer/vocab.json").write_text("0" * 1000)
    (tmp_path / "a/notes.txt").write_text("no part of a save")
    (tmp_path / "a/checkpoint-1").symlink_to("checkpoint-5")
    own = sorted(path for path in save.rglob("*") if path.is_file())
    size = sum(path.stat().st_size for path in own)
    optimizer = sum(v.nbytes for v in open_checkpoint(save) if v.role == "optimizer")
    for _ in ("parsed", "from the cache"):
        run = runs(tmp_path)["a"]
        link, real = run["checkpoints"]
        assert sorted(real["files"]) == list(map(str, own))
        assert (real["bytes"], link["bytes"], run["bytes"]) == (size, size, size)
        assert run["optimizer_bytes"] == real["optimizer_bytes"] == optimizer > 0
        assert (link["link_to"], real["link_to"]) == (open_checkpoint(save).path, None)
    assert main(["runs", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "link to a/checkpoint-5" in printed
    assert f"{optimizer / size:.0%}  1 link not counted" in printed


def test_a_hard_link_is_a_link_and_a_copy_is_not(tmp_path, runs):
    save_file({"w": np.ones(100)}, first := tmp_path / "c-1.safetensors")
    shutil.copy2(first, tmp_path / "c-2.safetensors")
    os.link(first, tmp_path / "best.safetensors")
    (tmp_path / "c-3.safetensors").write_bytes(b"cut")
    run = runs(tmp_path)["."]
    saves = {checkpoint["name"].partition(".")[0]: checkpoint for checkpoint in run["checkpoints"]}
    assert {name: c["link_to"] for name, c in saves.items() if c["link_to"]} == {"best": str(first)}
    assert run["bytes"] == 2 * first.stat().st_size + 3
    assert (saves["c-1"]["optimizer_bytes"], saves["c-3"]["optimizer_bytes"]) == (0, None)
