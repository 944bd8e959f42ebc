import json
import os

import numpy as np
import pytest

from tb_ckpt_plugin.cli.main import main
from tests.support.bundles import age
from tests.support.events import log, save_all


@pytest.fixture
def sweep(tmp_path):
    for run, losses in {"a": [3, 1, np.nan], "b": [2, 0.5, 0.75]}.items():
        for folder, scale in (("train", 4), ("validation", 1)):
            log(
                tmp_path / run / folder,
                [("epoch_loss", n, x * scale) for n, x in enumerate(losses)],
            )
        save_all(tmp_path / run, [f"epoch_{epoch}.npz" for epoch in (1, 2, 3)])
    save_all(tmp_path / "unlogged", ["model.npz"])
    return tmp_path


def runs(capsys, *words, status=0):
    assert main(["runs", *map(str, words)]) == status
    return capsys.readouterr()


def scalars(capsys, *words):
    listed = json.loads(runs(capsys, *words, "--json").out)["runs"]
    return {run["name"]: [c["scalar"] for c in run["checkpoints"]] for run in listed}


def test_values_as_json_and_as_a_table(sweep, capsys):
    found = scalars(capsys, sweep, "--scalar", "epoch_loss")
    assert found == {"a": [3, 1, "NaN"], "b": [2, 0.5, 0.75], "unlogged": [None]}
    assert scalars(capsys, sweep, "--scalar", "train/epoch_loss")["b"] == [8, 2, 3]
    assert scalars(capsys, sweep, "--scalar", "epoch_loss", "--placement", "epoch-2")["b"][1] == 2
    lines = runs(capsys, sweep / "b", "--scalar", "epoch_loss").out.splitlines()
    assert lines[2].split()[:5] == [".", "epoch_2.npz", "2", "0.5", "best"]
    assert "placed by epoch" in lines[-1]
    assert "no scalar 'los', but train/epoch_loss" in runs(capsys, sweep, "--scalar", "los").out


def test_a_pick_passes_over_a_copy_among_the_saves_and_says_so(sweep, capsys):
    save_all(sweep / "a/best_model", ["model.npz"])
    picked = runs(capsys, sweep / "a", "--pick", "newest")
    assert picked == (f"{sweep / 'a/epoch_3.npz'}\n", "not considered: best_model\n")
    save_all(sweep / "a/final_try", ["epoch_1.npz"])
    assert "3 runs" in runs(capsys, sweep / "a", "--pick", "newest", status=2).err


def test_picking(sweep, capsys):
    picked = runs(capsys, sweep, "--pick", "best")
    assert picked.out == f"{sweep / 'b/epoch_2.npz'}\n"
    assert "6 of 7 checkpoints have a value" in picked.err
    assert runs(capsys, sweep / "a", "--pick", "newest").out == f"{sweep / 'a/epoch_3.npz'}\n"
    os.truncate(sweep / "b/epoch_2.npz", 50)
    age(sweep)
    assert runs(capsys, sweep, "--pick", "best").out == f"{sweep / 'b/epoch_3.npz'}\n"


@pytest.mark.parametrize(
    ("folder", "words", "cause"),
    [
        (".", "--pick newest", "3 runs"),
        ("unlogged", "--pick best", "no event files"),
        ("a", "--pick best --scalar typo", "no scalar 'typo'"),
        ("a", "--scalar epoch_loss --placement twice", "not a placement"),
    ],
)
def test_no_path_is_printed_without_grounds(sweep, capsys, folder, words, cause):
    refused = runs(capsys, sweep / folder, *words.split(), status=2)
    assert (refused.out, cause in refused.err) == ("", True)
