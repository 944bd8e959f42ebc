import json
import os
from importlib.metadata import version

import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.scan import kernels
from tests.support.bundles import flip, normal, save

EMB = normal(1000, 16)


@pytest.fixture
def tb_ckpt(capsys):
    """Gives the exit status and the output; with --json, parsed strictly."""

    def run(*words):
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        return status, json.loads(
            out, parse_constant=pytest.fail
        ) if "--json" in words else out + err

    return run


@pytest.fixture
def prefix(tmp_path):
    return save(
        tmp_path / "model.ckpt-7", {"emb": EMB, "odd[0]": np.float32([np.nan, 2]), "words": ["a"]}
    )


def test_the_version_and_a_bare_call(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert (
        capsys.readouterr().out == f"tb-ckpt {version('tb-ckpt-plugin')}\nkernel: {kernels.NAME}\n"
    )
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "compare two checkpoints" in capsys.readouterr().err


def test_runs(tb_ckpt, demo_logdir, tmp_path):
    status, listed = tb_ckpt("runs", demo_logdir, "--json")
    assert (status, [run["name"] for run in listed["runs"]]) == (
        0,
        ["baseline", "finetune", "high_lr"],
    )
    assert tb_ckpt("runs", demo_logdir)[1].splitlines()[1].split()[:3] == [
        "baseline",
        "ckpt-20",
        "20",
    ]
    assert tb_ckpt("runs", tmp_path) == (0, f"There are no checkpoints below {tmp_path}.\n")


@pytest.mark.parametrize("ending", ["", ".index", ".meta", ".data-00000-of-00001", "/..", "/../"])
def test_ls_by_any_spelling(tb_ckpt, prefix, ending):
    open(f"{prefix}.meta", "w").close()
    status, listed = tb_ckpt("--json", "ls", prefix + ending)
    assert (status, listed["step"]) == (0, 7)
    assert [(v["key"], v["shape"], v["dtype"]) for v in listed["variables"]] == [
        ("emb", [1000, 16], "float32"),
        ("odd[0]", [2], "float32"),
        ("words", [1], "string"),
    ]


def test_ls_counts_what_the_filters_leave(tb_ckpt, prefix):
    assert tb_ckpt("ls", prefix)[1].endswith("total: 16,003 elements\n")
    assert tb_ckpt("ls", prefix, "--exclude", "^emb")[1].endswith("total: 3 elements\n")


def test_show_a_selection(tb_ckpt, prefix):
    [shown] = tb_ckpt("show", prefix, "emb:0[500:520, :8]", "--json")[1]["variables"]
    assert shown["values"] == EMB[500:520, :8].tolist()
    assert shown["max"] == EMB[500:520, :8].max()
    assert sum(shown["histogram"]["counts"]) == 160


def test_show_prints_the_edges_as_numpy_would(tb_ckpt, prefix):
    assert (
        np.array2string(EMB, max_line_width=70)
        in tb_ckpt("show", prefix, "emb", "--printoptions", "linewidth=70")[1]
    )
    assert "..." not in tb_ckpt("show", prefix, "--full", "emb")[1]


def test_show_all_and_names_with_brackets(tb_ckpt, prefix):
    shown = tb_ckpt("show", prefix, "--json")[1]["variables"]
    assert [v.get("values") for v in shown] == [None, ["NaN", 2], ["a"]]
    shown = tb_ckpt("show", prefix, "odd[0]", "odd[0][-1]", "--json")[1]["variables"]
    assert [v["values"] for v in shown] == [["NaN", 2], 2]


def test_diff_exit_status_tolerances_filters_and_renames(tb_ckpt, tmp_path):
    a = save(tmp_path / "a", {"x": [1.0], "old": [5.0]})
    b = save(tmp_path / "b", {"x": [1.001], "new": [5.0]})
    assert tb_ckpt("diff", a, a) == (0, "All 2 weights are identical.\n")
    assert tb_ckpt("diff", a, b, "--rtol", "0.01")[0] == 1
    assert tb_ckpt("diff", a, b, "--rtol", "0.01", "--include", "x")[0] == 0
    assert tb_ckpt("diff", a, b, "--atol", "0.01", "--rename", "old", "new")[0] == 0
    assert tb_ckpt("diff", a, b, "--exclude", "x", "--pair", "old", "new")[0] == 0
    assert tb_ckpt("diff", a, b, "--include", "typo")[0] == 2
    rows = {row["name"]: row for row in tb_ckpt("diff", a, b, "--json")[1]["rows"]}
    assert (rows["x"]["rel_l2"], rows["x"]["changed"]) == (pytest.approx(0.001, rel=1e-3), 1)
    assert (rows["old"]["status"], rows["new"]["status"]) == ("only_a", "only_b")
    flip(f"{b}.data-00000-of-00001", 1)
    assert tb_ckpt("diff", a, b)[0] == 2


def test_two_saves_of_one_state_do_not_differ(tb_ckpt, tmp_path):
    saver = tf.train.Checkpoint(w=tf.Variable(1.0), it=iter(tf.data.Dataset.range(3)))
    assert tb_ckpt("diff", saver.save(str(tmp_path / "c")), saver.save(str(tmp_path / "c")))[0] == 0


def test_history(tb_ckpt, demo_logdir):
    status, text = tb_ckpt(
        "history", demo_logdir / "high_lr/ckpt-20.index", "--include", "hidden/kernel"
    )
    assert status == 0
    assert text.splitlines()[2].split()[-3:] == ["NaN"] * 3
    assert "error: First NaN at step 80" in text
    mapped = tb_ckpt(
        "history", demo_logdir / "baseline", "--against", demo_logdir / "baseline", "--json"
    )[1]
    assert {value for column in mapped["columns"] for value in column["values"]} == {0}


def test_history_against_a_run_without_steps_or_with_others(tb_ckpt, tmp_path):
    for day in (1, 2, 3):
        save(tmp_path / f"a/model_2024-01-0{day}", {"w": normal(3, seed=day)})
    save(tmp_path / "b/model-5", {"w": normal(3)})
    mapped = tb_ckpt("history", tmp_path / "a", "--against", tmp_path / "a", "--json")[1]
    assert [column["values"] for column in mapped["columns"]] == [[0]] * 3
    status, text = tb_ckpt("history", tmp_path / "a", "--against", tmp_path / "b")
    assert (status, "no step in common" in text) == (2, True)


def test_check_of_one_checkpoint_tells_a_mask_from_an_overflow(tb_ckpt, tmp_path):
    assert tb_ckpt("check", save(tmp_path / "a", {"mask": [0, -np.inf]}))[0] == 0
    assert tb_ckpt("check", save(tmp_path / "b", {"w": [0.5, -np.inf]}))[0] == 1


def test_check_finds_the_first_nan(tb_ckpt, demo_logdir):
    assert tb_ckpt("check", demo_logdir / "baseline") == (
        0,
        "6 of 6 checkpoints whole; 0 errors.\n",
    )
    status, report = tb_ckpt("check", demo_logdir, "--json")
    [error] = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert status == 1
    assert [
        error[field] for field in ("kind", "run", "checkpoint", "step", "variable", "index")
    ] == [
        *("non_finite", "high_lr", "ckpt-80", 80, "conv1/kernel"),
        [0, 0, 0, 0],
    ]


def test_check_names_damage_and_the_newest_whole_checkpoint(tb_ckpt, tmp_path):
    for step in (1, 2, 3):
        save(
            tmp_path / f"c-{step}",
            {"large": normal(3000, 1000, seed=step), "small": normal(4, seed=step)},
        )
    flip(tmp_path / "c-2.data-00000-of-00001", 9_000_000)
    os.truncate(tmp_path / "c-3.index", 60)
    status, report = tb_ckpt("check", tmp_path, "--json")
    assert status == 1
    assert [(f["kind"], f["checkpoint"], f["variable"]) for f in report["findings"]] == [
        ("damaged", "c-2", "large"),
        ("damaged", "c-3", None),
    ]
    assert all(
        f["message"].endswith("The newest whole checkpoint is c-1.") for f in report["findings"]
    )
    assert [tb_ckpt("check", tmp_path / name)[0] for name in ("c-1", "c-2.index", "c-3")] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["show", "{}", "embb"], "did you mean 'emb'"),
        (["show", "{}", "emb[1000]"], "out of range"),
        (["show", "{}", "emb[1:2"], "cannot read the selection"),
        (["show", "{}", "--bins", "0"], "--bins must be"),
        (["show", "{}", "--printoptions", "colour=1"], "cannot use 'colour=1'"),
        (["diff", "{}", "{}x"], "did you mean 'model.ckpt-7'"),
        (["diff", "{}", "{}", "--rtol", "nan"], "rtol and atol"),
        (["history", "{}", "--series", "x"], "no series 'x'"),
        (["check", "{}x"], "no checkpoint or folder"),
        (["runs", "{}x"], "does not exist"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(tb_ckpt, prefix, words, cause):
    words = [word.format(prefix) for word in words]
    status, text = tb_ckpt(*words)
    assert status == 2
    assert cause in text
    assert cause in tb_ckpt(*words, "--json")[1]["error"]["message"]


def test_names_and_values_cannot_command_the_terminal(tb_ckpt, tmp_path):
    evil = "\x1b]0;x\x07\r\u202e[red]"
    for step in (1, 2):
        save(
            tmp_path / evil / f"c-{step}", {evil: [np.nan], "text": [evil], f"{evil}{step}": [1.0]}
        )
    run = tmp_path / evil
    for words in (
        ["runs", tmp_path],
        ["ls", run],
        ["show", run],
        ["history", run],
        ["check", tmp_path],
        ["diff", run / "c-1", run],
        ["show", run, evil + "x"],
    ):
        text = tb_ckpt(*words)[1]
        assert "\\x1b]0;x\\x07\\r\\u202e[red]" in text
        assert text.replace("\n", "").isprintable()
