"""The API as a notebook or a training loop uses it, and the manual's recipes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import (
    CheckpointError,
    check,
    compare,
    histogram,
    history,
    open_checkpoint,
    summarize,
)
from tb_ckpt_plugin.storage import ranges
from tests.support.bundles import age, normal

NAME = "<b>$x$/w"
_MANUAL = (Path(__file__).parents[1] / "docs/recipes.md").read_text()
AFTER_SAVE, GATE, LAUNCH = re.findall(r"```\w+\n(.*?)```", _MANUAL, re.DOTALL)


def arrays(step):
    return {NAME: normal(60, 50) + np.float32(step / 1000), "b": normal(50, seed=step)}


@pytest.fixture
def run(tmp_path):
    for step in (1, 2, 3):
        np.savez(tmp_path / f"c_{step}", **arrays(step))
    np.savez(tmp_path / "c_4", **arrays(4) | {"b": normal(50) * np.nan})
    age(tmp_path)
    return tmp_path


def test_compare_takes_paths_and_mappings(run):
    by_path = compare(run / "c_1.npz", str(run / "c_2.npz"))
    in_memory = compare(arrays(1), arrays(2))
    assert [row.rel_l2 for row in in_memory.rows] == [row.rel_l2 for row in by_path.rows]
    assert {row.status for row in compare(run / "c_1.npz", arrays(1)).rows} == {"identical"}


def test_compare_takes_a_live_model(tmp_path):
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, name="fc")], name="net")
    live = {"fc": {weight.name: weight for weight in model.weights}, "note": "left out"}
    stored = {f"fc/{weight.name}": weight.numpy() for weight in model.weights}
    assert {row.status for row in compare(stored, live).rows} == {"identical"}
    model.weights[1].assign([0, 0.5])
    assert [row.max_abs for row in compare(stored, live).rows] == [0, 0.5]
    with pytest.raises(CheckpointError, match="state_dict"):
        compare(stored, model)


def test_narrow_and_empty_arrays_in_memory():
    values = {"h": np.array([1.5], ml_dtypes.bfloat16), "e": np.zeros((0, 2)), "s": np.float32(2)}
    assert [row.status for row in compare(values, values).rows] == ["identical"] * 3


def test_results_make_flat_tables(run):
    rows = pandas.DataFrame(compare(run / "c_1.npz", run / "c_2.npz").rows).set_index("name")
    assert rows.loc[NAME, "max_abs"] == pytest.approx(0.001, rel=1e-3)
    assert rows.loc["b", "status"] == "changed"
    findings = pandas.DataFrame(check(run).findings)
    assert findings.loc[0, ["kind", "step", "variable"]].tolist() == ["non_finite", 4, "b"]
    checkpoint = open_checkpoint(run)
    for variables in (checkpoint.variables, list(checkpoint), checkpoint):
        assert pandas.DataFrame(variables)["shape"].tolist() == [(60, 50), (50,)]


def test_settings_make_a_flat_table(tmp_path):
    for name, rate in (("a", "0.1"), ("b", "0.2")):
        save_file({"w": normal(2, 2)}, tmp_path / f"{name}.safetensors", {"lr": rate})
    table = pandas.DataFrame(compare(*sorted(tmp_path.glob("*.safetensors"))).settings)
    assert table.to_dict("records") == [{"name": "lr", "a": "0.1", "b": "0.2"}]


@pytest.mark.parametrize("function", [summarize, histogram])
def test_an_array_in_place_of_a_variable_is_named(run, function):
    with pytest.raises(CheckpointError, match="takes a variable"):
        function(open_checkpoint(run)[NAME][:2])


def test_results_are_short_in_a_terminal_and_tables_in_jupyter(run):
    checkpoint = open_checkpoint(run)
    for shown in (checkpoint, checkpoint[NAME], compare(run, run / "c_1.npz"), history(run)):
        assert len(repr(shown)) < 300
        assert "<td>&lt;b&gt;$x$/w</td>" in shown._repr_html_()
    assert "derived" in repr(checkpoint.scope("<b>$x$"))
    assert "derived" not in repr(checkpoint)
    assert repr(check(run)).startswith("<Check failed: 4 of 4 checkpoints whole")
    assert "First NaN at step 4" in check(run)._repr_html_()


def test_the_check_after_each_save_reads_only_what_is_new(tmp_path):
    recipe = {}
    exec(AFTER_SAVE, recipe)
    for step in (1, 2, 3, 4):
        np.savez(tmp_path / f"c_{step}", **arrays(step))
        read = set()
        with ranges.observing(lambda file, size, read=read: read.add(file.name)):
            recipe["after_save"](tmp_path, step - 1 or None)
    assert read == {"c_3.npz", "c_4.npz"}
    np.savez(tmp_path / "c_5", **arrays(5) | {"b": normal(50) * np.nan})
    with pytest.raises(RuntimeError, match=r"Resume from c_4\.npz"):
        recipe["after_save"](tmp_path, 4)


def shell(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, **{k: str(v) for k, v in variables.items()}}
    return subprocess.run(["sh", "-c", script], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("export", "passes"), [("c_1", True), ("c_2", False), ("c_4", False)])
def test_the_gate_in_ci(run, export, passes):
    done = shell(GATE, EVALUATED=run / "c_1.npz", EXPORT=run / f"{export}.npz")
    assert done.returncode == (0 if passes else 1), done.stderr


def test_the_launch_script(run):
    script = 'train() { echo "$@"; }\n' + LAUNCH
    assert shell(script, RUN=run).stdout.split()[2:] == ["--resume", str(run / "c_3.npz")]
    assert shell(script, RUN=run / "new").stdout.split() == ["--output", str(run / "new")]
