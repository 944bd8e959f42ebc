import json

import numpy as np
import pytest

from tb_ckpt_plugin import compare
from tb_ckpt_plugin.questions import comparison_export as exporting
from tb_ckpt_plugin.questions.compare import table
from tests.support.bundles import opened


def test_a_scope_rolls_up_as_if_its_variables_were_one_vector(tmp_path):
    a = {"s/x": [1.0, 2], "s/t.y": [0.0, 0], "s/t.z": [-3.0], "other": [9.0]}
    b = {"s/x": [1.5, 2], "s/t.y": [4.0, 1], "s/t.z": [-2.0], "other": [0.0]}
    scopes = table(compare(opened(tmp_path / "a", a), opened(tmp_path / "b", b))).scopes
    assert list(scopes) == ["s", "s/t"]
    one, other = np.array([1, 2, 0, 0, -3]), np.array([1.5, 2, 4, 1, -2])
    norm = np.linalg.norm
    assert (scopes["s"].rel_l2, scopes["s"].max_abs, scopes["s"].cosine) == pytest.approx(
        (norm(other - one) / norm(one), 4, one @ other / norm(one) / norm(other)), rel=1e-12
    )


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("", ["conv/bias", "conv/kernel", "head/kernel"]),
        (" Kernel:0 conv ", ["conv/kernel"]),
        ("/^HEAD|bias$/", ["conv/bias", "head/kernel"]),
        ("/nothing/", []),
    ],
)
def test_an_export_has_the_rows_that_the_search_finds(search, names):
    model = dict.fromkeys(["conv/bias", "conv/kernel", "head/kernel"], np.ones(2))
    side = exporting.Side("run", "model", None)
    column = exporting.Column(side, side, compare(model, model))
    rows = json.loads(exporting.as_json([column], exporting.ExportRequest(search=search), 0))[
        "rows"
    ]
    assert sorted(row["name"] for row in rows) == names
