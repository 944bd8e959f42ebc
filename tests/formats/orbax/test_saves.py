"""Orbax, T5X and Flax as a user meets them: steps, names, roles, slots and settings."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import compare, find_runs, open_checkpoint
from tb_ckpt_plugin.formats.conventions.pytrees import Leaves
from tb_ckpt_plugin.model.tensor import Unreadable
from tb_ckpt_plugin.model.variable import Variable
from tests.formats.support.jax_samples import EXPECTED, JAX, copy
from tests.formats.support.samples import contents, settle


@pytest.mark.parametrize("place", EXPECTED)
def test_the_values_are_those_that_the_library_restores(place):
    assert contents(open_checkpoint(JAX / place)) == EXPECTED[place]


def test_a_managers_saves_are_one_series_with_their_metrics():
    (run,) = find_runs(JAX / "run").values()
    assert [(c.name, c.step, c.details["metrics/loss"]) for c in run] == [
        ("10", 10, "0.1"),
        ("20", 20, "0.05"),
    ]
    assert run[0].nbytes == sum(f.stat().st_size for f in JAX.glob("run/10/**/*") if f.is_file())


@pytest.mark.parametrize(
    ("place", "name", "step"),
    [("run/20", "700", 700), ("checkpoint_20", "checkpoint_7", 7), ("run/20", "best", 20)],
)
def test_the_step_is_the_one_that_it_was_saved_under_or_else_the_states(
    tmp_path, place, name, step
):
    assert open_checkpoint(path := copy(place, tmp_path).rename(tmp_path / name)).step == step
    assert path.is_file() or open_checkpoint(path / "default").step == step


@pytest.mark.parametrize(
    ("place", "name", "weight", "slot"),
    [
        ("run/20", "opt_state/1/0/nu/head/kernel", "params/head/kernel", "nu"),
        ("items/20", "opt_state/1/0/mu/norm/scale", "params/norm/scale", "mu"),
        ("checkpoint_20", "state/opt_state/1/0/mu/head/bias", "state/params/head/bias", "mu"),
        ("nnx", "optimizer/opt_state/0/trace/layers/1/kernel", "model/layers/1/kernel", "trace"),
        ("t5x", "optimizer/state/param_states/wi/kernel/v", "optimizer/target/wi/kernel", "v"),
    ],
)
def test_slots_lie_under_their_weights(place, name, weight, slot):
    checkpoint = open_checkpoint(JAX / place)
    found = checkpoint[name]
    assert (found.role, found.slot_of, found.slot) == ("optimizer", weight, slot)
    assert checkpoint[weight].role == "weight"
    assert all(v.slot_of for v in checkpoint if v.role == "optimizer" and v.shape)


def described(*keys):
    found = Leaves("here")
    for key in keys:
        tensor = Unreadable((2,), np.dtype("f4"), KeyError())
        found.add(tuple(key.split("/")), Variable(key, key, tensor))
    return {v.key: (v.role, v.slot_of) for v in found.parsed().variables}


def test_a_slot_goes_to_the_model_that_its_optimizer_trains():
    weights = ["g/params/d/kernel", "g/ema_params/d/kernel", "critic/params/d/kernel"]
    found = described(*weights, "g/opt_state/0/mu/d/kernel", "critic/opt_state/0/mu/d/kernel")
    assert found["g/opt_state/0/mu/d/kernel"] == ("optimizer", weights[0])
    assert found["critic/opt_state/0/mu/d/kernel"] == ("optimizer", weights[2])
    assert described("a/w", "b/w", "opt_state/0/mu/w")["opt_state/0/mu/w"] == ("optimizer", None)


def test_t5xs_train_state_keeps_the_model_inside_its_optimizer():
    found = described("_optimizer/target/d/kernel", "_optimizer/state/param_states/d/kernel/m")
    assert list(found.values()) == [("weight", None), ("optimizer", "_optimizer/target/d/kernel")]


def test_a_layer_may_be_called_like_a_trainers_state():
    keys = ("params/score/kernel", "params/opt/kernel", "model/score/kernel", "score/kernel")
    assert set(described(*keys).values()) == {("weight", None)}


def test_nnx_names_lose_their_box_and_random_streams_are_no_weights():
    checkpoint = open_checkpoint(JAX / "nnx")
    assert checkpoint["model/bn/scale"].key == "model/bn/scale/value"
    assert checkpoint["model/drop/rngs/key"].role == "other"


def test_plain_values_and_json_items_are_details():
    plain = {"lr": "0.5", "name": "tiny", "seq/0": "2.5", "step": "12"}
    assert open_checkpoint(JAX / "ocdbt").details == plain
    assert open_checkpoint(JAX / "items/20").details == {"config/optimizer/lr": "0.01"}
    assert open_checkpoint(JAX / "checkpoint_20").details["phase"] == "(1+2j)"


def test_one_state_is_equal_in_every_layout():
    for a, b in (("ocdbt", "zarr3"), ("plain", "plain-raw"), ("run/20", "checkpoint_20")):
        rows = compare(open_checkpoint(JAX / a), open_checkpoint(JAX / b)).rows
        paired = [row for row in rows if row.a and row.b]
        assert {row.status for row in paired} == {"identical"}
        assert len(paired) == len(open_checkpoint(JAX / a).variables)


def test_flax_names_pair_with_pytorchs(tmp_path):
    checkpoint, converted = open_checkpoint(JAX / "run/20"), {}
    for variable in (v for v in checkpoint if v.role == "weight"):
        _, layer, leaf = variable.name.split("/")
        values = variable[...].T.copy() if leaf == "kernel" else variable[...]
        converted[f"{layer}.{'bias' if leaf == 'bias' else 'weight'}"] = values
    save_file(converted, tmp_path / "model.safetensors")
    rows = [row for row in compare(checkpoint, open_checkpoint(tmp_path)).rows if row.b]
    assert [(row.status, row.inferred) for row in rows] == [("identical", True)] * len(converted)


@pytest.mark.parametrize("name", ["30.orbax-checkpoint-tmp", "30.orbax-checkpoint-tmp-17", "30"])
def test_a_save_in_progress_says_so_and_is_passed_over(tmp_path, name):
    run = copy("run", tmp_path)
    staged = shutil.copytree(run / "20", run / name)
    if name == "30":  # As on Google Cloud Storage, where nothing is renamed.
        (staged / "commit_success.txt").unlink()
        record = json.loads((staged / "_CHECKPOINT_METADATA").read_text())
        record["commit_timestamp_nsecs"] = None
        (staged / "_CHECKPOINT_METADATA").write_text(json.dumps(record))
    settle(run)
    ((*whole, last),) = find_runs(run).values()
    assert (last.name, last.step, last.problem().code) == (name, 30, "being_written")
    assert {checkpoint.series for checkpoint in whole} == {last.series}
    assert open_checkpoint(run).step == 20


def test_a_t5x_save_in_progress_says_so(tmp_path):
    staged = copy("t5x/checkpoint_1000", tmp_path).rename(
        tmp_path / "checkpoint_1000.tmp-1700000000"
    )
    (staged / "checkpoint").unlink()
    settle(tmp_path)
    ((found,),) = find_runs(tmp_path).values()
    assert (found.source.format.name, found.step) == ("T5X", 1000)
    assert found.problem().code == "being_written"
