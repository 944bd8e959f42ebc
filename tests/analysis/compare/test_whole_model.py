import csv
import json
import math

import numpy as np
import pytest

from tb_ckpt_plugin import compare, open_checkpoint
from tests.support.blocks import distance, moved, transformer
from tests.support.events import log_hparams

BASE = transformer(0)


def test_the_whole_change_equals_numpy_and_leaves_indices_out(saved):
    positions = {"position_ids": np.arange(512)}
    tuned = moved(BASE, lambda name: 0.03)
    result = compare(saved(BASE | positions), saved(tuned | positions))
    assert result.rel_l2 == pytest.approx(distance(BASE, tuned), rel=1e-6)


def test_nan_is_not_averaged_away(saved):
    tuned = moved(BASE, lambda name: 0.03)
    tuned["encoder.layer.2.query.weight"][0, 0] = np.nan
    result = compare(saved(BASE), saved(tuned))
    assert math.isnan(result.rel_l2)
    assert "moved" not in result.verdict


def layer_of(name):
    return int(name.split(".")[2]) if name.startswith("encoder") else 4


@pytest.mark.parametrize(
    ("step", "where"),
    [
        (lambda name: 0.02, ""),
        (lambda name: 0.06 if "value" in name else 0.02, ", most in value"),
        (lambda name: 0.01 * (9 - layer_of(name)), ", most in the first layers"),
        (lambda name: 0.01 * (1 + layer_of(name)), ", most in the last layers"),
        (lambda name: 0.05 if layer_of(name) in (3, 5) else 0.04, ""),
        (lambda name: 0.5 if "4.key" in name else 0.01, ", most in encoder.layer.4.key"),
    ],
)
def test_the_verdict_names_a_place_only_if_it_stands_out(saved, step, where):
    tuned = moved(BASE, step)
    lead = compare(saved(BASE), saved(tuned)).verdict.split(". ")[0]
    assert lead == f"The model moved {100 * distance(BASE, tuned):.2g} %{where}"


def test_another_seed_is_not_a_move(saved):
    assert compare(saved(BASE), saved(transformer(1))).verdict.startswith(
        "The models look unrelated"
    )


def test_the_verdict_says_what_is_identical_and_what_is_new(saved):
    head = {"head.weight": np.ones((2, 16)), "head.bias": np.ones(2)}
    tuned = moved(BASE, lambda name: 0.02 * name.startswith("encoder")) | head
    verdict = compare(saved(BASE), saved(tuned)).verdict
    assert verdict.endswith("embed.weight is identical. In B, head is new.")


def test_a_filtered_comparison_does_not_speak_for_the_model(saved, diff):
    _, text = diff(saved(BASE), saved(moved(BASE, lambda name: 0.02)), "--include", "query")
    assert "The compared weights moved 2 %" in text


@pytest.fixture
def pair(saved):
    tuned = moved(BASE, lambda name: 0.5 if "4.key.w" in name else 0.01)
    return saved(BASE), saved(tuned), tuned


def test_diff_fits_a_screen_and_its_json_is_complete(pair, diff):
    a, b, tuned = pair
    status, text = diff(a, b)
    assert (status, text.splitlines()[1].split()[0]) == (1, "encoder.layer.4.key.weight")
    assert len(text.splitlines()) <= 24
    assert len(diff(a, b, "--top", "0")[1].splitlines()) == len(BASE) + 2
    answer = json.loads(diff(a, b, "--json")[1])
    assert [row["name"] for row in answer["rows"]] == [variable.name for variable in a]
    assert (answer["rel_l2"], answer["settings"]) == (pytest.approx(distance(BASE, tuned)), [])


@pytest.mark.parametrize("order", ["rel_l2", "max_abs", "cosine"])
def test_csv_is_sorted_and_cut_on_request(pair, diff, order):
    every = list(csv.DictReader(diff(*pair[:2], "--csv")[1].splitlines()))
    top = list(
        csv.DictReader(diff(*pair[:2], "--csv", "--sort", order, "--top", "3")[1].splitlines())
    )
    assert len(every) == len(BASE)
    assert top == sorted(every, key=lambda row: float(row[order]), reverse=order != "cosine")[:3]


def test_layers_prints_the_grid(pair, diff):
    a, b, tuned = pair
    lines = [line.split() for line in diff(a, b, "--layers")[1].splitlines()]
    assert ["encoder.layer.N", *map(str, range(9)), "all"] in lines
    [cells] = [line[1:] for line in lines if line[:1] == ["key"]]
    assert cells[4] == f"{100 * distance(BASE, tuned, '4.key.weight'):.3g}"
    [grid] = json.loads(diff(a, b, "--layers", "--json")[1])["layers"]["overview"]["grids"]
    [row] = [row for row in grid["rows"] if row["component"] == "key"]
    assert row["total"]["value"] == pytest.approx(distance(BASE, tuned, "key.weight"), rel=1e-6)


def test_each_layer_of_a_stack_has_its_own_change(saved, diff):
    a = {"layers/mlp/kernel": np.ones((3, 4, 5)), "layers/norm/scale": np.ones((3, 4))}
    b = a | {"layers/mlp/kernel": a["layers/mlp/kernel"] * np.reshape([1, 1.5, 3], (3, 1, 1))}
    answer = json.loads(diff(saved(a), saved(b), "--layers", "--json")[1])
    cells = answer["layers"]["overview"]["grids"][0]["rows"][0]["cells"]
    assert [cell["value"] for cell in cells] == pytest.approx([0, 0.5, 2])


def test_equal_weights_with_other_logged_hparams_say_so_and_pass(tmp_path, diff):
    for run, rate in (("a", 0.1), ("b", 0.5)):
        (tmp_path / run / "checkpoints").mkdir(parents=True)
        np.savez(tmp_path / run / "checkpoints" / "model-1.npz", **BASE)
        log_hparams(tmp_path / run, {"lr": rate, "seed": 1})
    a, b = (open_checkpoint(tmp_path / run / "checkpoints" / "model-1.npz") for run in "ab")
    status, text = diff(a, b)
    assert status == 0
    assert "are identical. The setting lr differs (0.1 in A, 0.5 in B)." in text
    assert [(s.name, s.a, s.b) for s in compare(a, b).settings] == [("hparams/lr", "0.1", "0.5")]
