"""The routes of a real TensorBoard."""

import csv
import io
import json
import struct
import urllib.request

import numpy as np
import pytest

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.server.routes import ROUTES
from tests.support.bundles import assert_same, normal

ODD = {"run": "odd", "checkpoint": "c-1"}
W = {**ODD, "variable": "w"}
BASELINE = {"run": "baseline", "checkpoint": "ckpt-120"}
FINETUNE_AS_B = {"run_b": "finetune", "checkpoint_b": "ckpt-120"}


def test_runs_and_variables(server):
    runs = {run["name"]: run["checkpoints"] for run in server.get("runs")["runs"]}
    assert list(runs) == ["baseline", "finetune", "high_lr", "odd"]
    assert [(c["name"], c["step"]) for c in runs["baseline"]] == [
        (f"ckpt-{n}", n) for n in range(20, 121, 20)
    ]
    first = server.get("variables", **BASELINE)["variables"][0]
    assert {field: first[field] for field in ("key", "name", "shape", "dtype")} == {
        "key": "optimizer/_trainable_variables/0/.ATTRIBUTES/VARIABLE_VALUE",
        "name": "conv1/kernel",
        "shape": [3, 3, 1, 32],
        "dtype": "float32",
    }


@pytest.mark.parametrize("select", ["[0:5, :]", "0:5,:", " :5 , ... ", "-30:-25"])
def test_a_slice_in_every_format(server, select):
    expected = normal(30, 20)[:5]
    assert_same(server.array(**ODD, variable="w:0", select=select), expected)
    assert server.get("slice", **W, select=select) == {
        "shape": [5, 20],
        "dtype": "float32",
        "values": expected.tolist(),
    }
    body = server.raw("slice", **W, select=select, format="csv")[2]
    assert_same(np.loadtxt(io.BytesIO(body), np.float32, delimiter=","), expected)


def test_values_that_json_and_npy_lack(server):
    assert server.get("slice", **ODD, variable="half")["values"] == [1.5, "NaN", "-Infinity"]
    assert server.get("slice", **ODD, variable="big")["values"] == [str(2**62 + 1), -3]
    assert server.get("slice", **ODD, variable="words")["values"] == ["=cmd()", "<b>\\xff", "词,\n"]
    assert_same(server.array(**ODD, variable="half"), np.float32([1.5, np.nan, -np.inf]))
    assert server.array(**ODD, variable="words")[1] == b"<b>\xff"


def test_users_text_stays_text_in_downloads(server):
    def table(body):
        return list(csv.reader(io.StringIO(body.decode(), newline="")))

    assert table(server.raw("slice", **ODD, variable="words", format="csv")[2]) == [
        ["'=cmd()"],
        ["<b>\\xff"],
        ["词,\n"],
    ]
    headers = server.raw("slice", **ODD, variable='a"b\r\n=c', format="npy")[1]
    assert headers["Content-Disposition"] == 'attachment; filename="c-1-a_b_c.npy"'
    rows = table(
        server.raw("comparison_file", **ODD, compared='["odd", "c-1", ""]', format="csv")[2]
    )
    assert ["'=formula", "'=formula", "identical"] in [row[:3] for row in rows]


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"run": "od"}, "not_found", "no run 'od'; did you mean 'odd'"),
        ({"checkpoint": "c-9"}, "not_found", "no checkpoint 'c-9'"),
        ({"variable": "larg"}, "not_found", "did you mean 'large'"),
        ({"select": "30"}, "bad_selection", "index 30 is out of range"),
        ({"select": "__import__('os')"}, "bad_selection", "cannot read the selection"),
        ({"view_as": "7, -1"}, "bad_selection", "cannot view [30, 20]"),
        ({"format": "xml"}, "bad_request", "must be one of json, npy, csv"),
        ({"variable": "large"}, "too_large", "over the limit of 1,000,000"),
        ({"variable": ()}, "bad_request", "'variable' is missing"),
    ],
)
def test_bad_input_names_its_cause(server, change, code, cause):
    error = server.error("slice", **{**W, **change})
    assert error["code"] == code
    assert cause in error["message"]


def test_no_name_leads_outside_the_logdir(server, logdir):
    secret = logdir.parent / "secret"
    for run, checkpoint in [
        ("../secret", "c-1"),
        (secret, "c-1"),
        ("odd", "../../secret/c-1"),
        ("odd", secret / "c-1"),
    ]:
        assert server.error("variables", run=run, checkpoint=checkpoint)["code"] == "not_found"
    for path in ("../__init__.py", "..%2F__init__.py", "/etc/passwd", "%00"):
        assert server.fetch(f"data/plugin/checkpoints/static/{path}")[0] == 404


def test_only_get_is_served(server):
    request = urllib.request.Request(f"{server.url}data/plugin/checkpoints/runs", b"x")
    with pytest.raises(urllib.error.HTTPError, match="405"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


@pytest.mark.parametrize("route", [path[1:] for path in ROUTES if "*" not in path])
def test_no_parameter_makes_a_server_error(server, route):
    sound = {**W, "run_b": "odd", "checkpoint_b": "c-1", "variable_b": "w", "rows": 0, "columns": 1}
    sound |= {"series": "c", "series_b": "c", "of_run": "odd", "of_series": "c", "format": "csv"}
    sound |= {"compared": '["odd", "c-1", ""]', "target": "max"}
    sound |= {"lineup": '["odd", "c-1", ""]', "checkpoints": '["odd", "c-1"]'}
    sound |= {"job": "unknown", "digest": "unknown"}
    names = [
        *sound,
        "within",
        "every",
        "select",
        "view_as",
        "view_b",
        "side",
        "top",
        "right",
        "pool_rows",
        "pool_columns",
        "rtol",
        "role",
        "metric",
        "pairs",
        "roles",
    ]
    assert server.finished(route, **sound)[0] == (409 if route == "part" else 200)
    for name in names:
        for value in ("", "0", "-1", "9" * 17, "1,1", "nan", "\0é", "words", "big", "c-2", "5:2"):
            assert server.finished(route, **{**sound, name: value})[0] < 500, (name, value)


def test_cells_of_another_shape(server):
    window = {"rows": 2, "columns": 0, "top": 1, "bottom": 3, "left": 0, "right": 99}
    cells = server.get("cells", **W, view_as="[3, -1, 20]", select=":, 4, ::-1", **window)["values"]
    assert_same(np.float32(cells), normal(30, 20).reshape(3, -1, 20)[:, 4, ::-1].T[1:3].copy())


def test_the_delta_of_large_integers_is_exact(server):
    pair = {**ODD, "variable": "big", "run_b": "odd", "checkpoint_b": "c-2", "side": "delta"}
    assert server.get("cells", **pair, rows=0)["values"] == [["1"], [str(3 - 2**63)]]


def test_a_large_picture_ends_exact_and_keeps_one_nan(server):
    status, _, body = server.finished(
        "picture", **ODD, variable="large", rows=0, columns=1, pool_rows=100, pool_columns=100
    )
    (length,) = struct.unpack_from("<I", body)
    assert (status, json.loads(body[4 : 4 + length])["result"]) == (
        200,
        {"height": 30, "width": 15, "scale": 1, "sampled": False},
    )
    _, high = np.frombuffer(body, "<f4", 900, 4 + length).reshape(2, 30, 15)
    np.testing.assert_array_equal(high, normal(3000, 1500).reshape(30, 100, 15, 100).max((1, 3)))
    assert np.flatnonzero(np.frombuffer(body[-450:], np.uint8)).tolist() == [29 * 15]


def test_compare_and_its_json_export(server):
    result = server.get("compare", **BASELINE, **FINETUNE_AS_B, roles="weight")
    statuses = {row["a"]["name"]: row["status"] for row in result["rows"]}
    assert [statuses[f"{layer}/kernel"] for layer in ("conv1", "hidden", "head")] == [
        "identical",
        "changed",
        "shape",
    ]
    exported = server.get(
        "comparison_file",
        **BASELINE,
        compared=json.dumps([*FINETUNE_AS_B.values(), ""]),
        roles="weight",
        format="json",
    )
    assert exported["verdict"] == result["verdict"]
    assert exported["rows"][8]["rel_l2"] == result["rows"][8]["rel_l2"] > 0


def test_history_metrics(server, logdir):
    def kernel(run, step):
        return open_checkpoint(logdir / run / f"ckpt-{step}")["hidden/kernel"][...].astype(float)

    now, norm = kernel("high_lr", 60), np.linalg.norm
    baselines = {
        "previous": kernel("high_lr", 40),
        "first": kernel("high_lr", 20),
        "run": kernel("baseline", 60),
    }
    expected = {metric: norm(now - then) / norm(then) for metric, then in baselines.items()}
    for metric, value in {**expected, "norm": norm(now), "zeros": 0}.items():
        history = server.get(
            "history",
            run="high_lr",
            series="ckpt",
            metric=metric,
            run_b="baseline",
            series_b="ckpt",
        )
        row = history["variables"].index("hidden/kernel")
        assert history["columns"][2]["values"][row] == pytest.approx(value, rel=1e-4)
        assert history["columns"][-1]["marks"][str(row)] == "nan"


def test_findings_traces_and_the_loss_from_a_sibling_folder(server):
    found = server.get("history", run="high_lr", series="ckpt")
    assert found["non_finite"] == ["ckpt-80", "ckpt-100", "ckpt-120"]
    assert found["findings"][0]["phrases"][1]["link"]["checkpoint"] == "ckpt-80"
    trace = server.get(
        "trace",
        **BASELINE,
        variable="conv1/kernel",
        of_run="finetune",
        of_series="ckpt",
        histograms=1,
    )
    assert [(p["step"], sum(p["histogram"]["counts"])) for p in trace["points"]] == [
        (n, 288) for n in range(20, 121, 20)
    ]
    scalars = server.get("scalars", run="finetune")
    assert scalars["chosen"] == {"source": "finetune/train", "tag": "loss"}
    assert scalars["steps"] == list(range(1, 121))
