"""A verdict and an exit status claim only what was read."""

import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import compare, open_checkpoint
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.questions.trace import trace
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import age
from tests.support.ports import keras_layers, to_torch, weight

FIXTURES = Path(__file__).parents[2] / "fixtures/pytorch"
X = weight("x", 10, 4)


def packed(path, data, dtype="F4", cut=0):
    entry = {"dtype": dtype, "shape": [2 * len(data)], "data_offsets": [0, len(data)]}
    header = json.dumps({"w": entry}).encode()
    path = path.with_suffix(".safetensors")
    path.write_bytes(struct.pack("<Q", len(header)) + header + data[: len(data) - cut])
    return open_checkpoint(path)


def test_values_that_cannot_be_decoded_are_compared_as_bytes(tmp_path, diff):
    a = packed(tmp_path / "a", b"1234")
    assert diff(a, packed(tmp_path / "copy", b"1234")) == (
        0,
        "The one weight is identical; 1 could be compared only as bytes.\n",
    )
    other = packed(tmp_path / "other", b"1235")
    [row] = compare(a, other, atol=100).rows
    assert (row.status, row.rel_l2) == ("changed", None)
    assert diff(a, other, "--max-rel", "9")[0] == 1
    assert diff(a, packed(tmp_path / "longer", b"12345"))[0] == 1
    assert diff(a, packed(tmp_path / "retyped", b"1234", "F6_E2M3"))[0] == 1
    assert diff(a, packed(tmp_path / "cut", b"1234", cut=1))[0] == 2


def test_pickled_arrays_are_compared_without_loading_them(saved, diff):
    a, copy, other = (saved({"x": np.array([{"lr": lr}])}) for lr in (1, 1, 2))
    assert (diff(a, copy)[0], diff(a, other)[0]) == (0, 1)


def test_what_has_neither_values_nor_bytes_is_no_pass(diff):
    meta = open_checkpoint(FIXTURES / "unusual.pt")
    status, text = diff(meta, meta, "--json")
    assert status == 2
    assert json.loads(text)["coverage"]["unreadable"] == 1


def test_empty_shapes_are_no_pass(saved, diff):
    hollow = saved({"w": np.zeros(0)})
    status, text = diff(hollow, hollow)
    assert (status, "no values were compared" in text) == (2, True)


def test_a_lost_shard_is_no_pass(tmp_path, diff):
    save_file({"w": X}, tmp_path / "model-00001-of-00002.safetensors")
    age(tmp_path)
    part = open_checkpoint(tmp_path)
    status, text = diff(part, part)
    assert (status, "A is not whole" in text) == (2, True)


def test_a_match_says_what_was_left_out(saved, diff):
    a = saved({"w": X, "v": X[0], "optimizer/m": X})
    answer = json.loads(diff(a, a, "--exclude", "v", "--json")[1])
    assert answer["verdict"] == (
        "The one weight is identical;"
        " 1 optimizer variable and 1 variable outside the filter were not compared."
    )
    left_out = answer["coverage"]["left_out"]
    assert (answer["coverage"]["read"], left_out["by_role"]) == (1, {"optimizer": 1})


def test_max_rel_accepts_a_small_change_but_never_nan(saved, diff):
    a, moved, poisoned = saved({"w": X}), X * 1.01, X.copy()
    poisoned[0, 0] = np.nan
    assert diff(a, saved({"w": moved}), "--max-rel", "0.011")[0] == 0
    assert diff(a, saved({"w": moved}), "--max-rel", "0.009")[0] == 1
    assert diff(a, saved({"w": poisoned}), "--max-rel", "1")[0] == 1
    assert diff(a, a, "--max-rel", "nan")[0] == diff(a, a, "--max-rel=-1")[0] == 2


@pytest.mark.parametrize(("added", "state"), [(np.nan, "8 of them NaN or Inf"), (1, "all finite")])
def test_the_overlap_says_what_lies_outside_it(saved, added, state):
    grown = np.concatenate([X, np.full((2, 4), added)])
    wider = np.concatenate([X, X], axis=1)
    verdict = compare(saved({"w": wider}), saved({"w": grown}), overlap=True).verdict
    assert "Outside the overlap A has 40 values, all finite." in verdict
    assert f"Outside the overlap B has 8 values, {state}." in verdict


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("order", [1, -1])
def test_a_cast_is_told_from_a_change(tmp_path, diff, dtype, order):
    def sides(narrow):
        for name, x in (("a", X), ("b", narrow)):
            save_file({"w": x, "steps": np.arange(3)}, tmp_path / f"{name}.safetensors")
        return [open_checkpoint(tmp_path / f"{name}.safetensors") for name in "ab"][::order]

    cast, name = X.astype(dtype), np.dtype(dtype).name
    result = compare(*sides(cast))
    assert result.verdict == f"Equal after the cast to {name}, which changed 1 of 2 weights."
    assert ({row.status for row in result.rows}, diff(*sides(cast))[0]) == (
        {"changed", "identical"},
        1,
    )
    cast.view(np.uint16)[0, :3] += 1
    verdict = compare(*sides(cast)).verdict
    assert verdict.endswith(f"After the cast to {name}, 3 elements of w still differ.")


def numbered(seed):
    state = {f"optimizer/state/{n}/exp_avg": weight(f"{n}{seed}", 10, 4) for n in range(2)}
    return {"enc.weight": X, "dec.weight": -X} | state


def test_numbered_optimizer_state_pairs_only_with_its_copy(saved, diff):
    a, b = saved(numbered(1)), saved(numbered(2))
    assert [row.name for row in compare(a, b).rows if row.a and row.b] == list(numbered(1))[:2]
    status, text = diff(a, b, "--all")
    assert (status, "4 are numbered optimizer state that cannot be paired" in text) == (2, True)
    assert diff(a, saved(numbered(1)), "--all", "--strict")[0] == 0


def test_within_a_run_numbered_state_keeps_its_history(tmp_path, capsys):
    for step in (1, 2):
        np.savez(tmp_path / f"model-{step}.npz", **numbered(step))
    main(["history", str(tmp_path), "--role", "optimizer", "--json"])
    assert [x > 0 for x in json.loads(capsys.readouterr().out)["columns"][1]["values"]] == [
        True
    ] * 2


@pytest.mark.parametrize(("file", "is_guess"), [("adam.pt", True), ("named.pt", False)])
def test_a_slot_whose_weight_was_guessed_says_so(capsys, file, is_guess):
    checkpoint = open_checkpoint(FIXTURES / file)
    rows = [row for row in compare(checkpoint, checkpoint).rows if row.a.slot_of]
    assert {row.inferred for row in rows} == {is_guess}
    main(["ls", checkpoint.path])
    assert ("a guess" in capsys.readouterr().out) == is_guess
    main(["ls", checkpoint.path, "--json"])
    assert ("slot_guess" in capsys.readouterr().out) == is_guess


def test_across_runs_only_the_same_variable_is_drawn(saved):
    model = keras_layers((4, 8), (8, 2))
    home = saved(model)

    def norms(tensors):
        found = trace(home, "fc0/kernel", [saved(tensors)], Scanner(), histograms=False)
        return [point.summary.l2 for point in found.points]

    assert norms(to_torch(model)) == [pytest.approx(np.linalg.norm(model["fc0/kernel"]))]
    strangers = {f"bert/layer{n}/gamma": X for n in range(5)}
    assert norms(strangers | {"fc0/kernel": X}) == []
    assert norms(strangers | {"bert/pooler/fc0/kernel": X}) == []
    assert norms(strangers | {"bert/pooler/fc0/kernel": weight("same shape", 4, 8)}) == []


def test_a_numbered_layer_is_not_mistaken_for_a_count(saved):
    a = {"0.weight": X, "1.weight": X, "1.bias": X[0]}
    verdict = compare(saved(a), saved(a | {"0.weight": 2 * X})).verdict
    assert verdict.endswith("most in layer 0. 1 of 3 weights changed; 2 are identical.")
