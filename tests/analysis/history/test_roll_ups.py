import json

import numpy as np
import pytest

from tb_ckpt_plugin.cli.main import main
from tests.support.blocks import distance, moved, transformer

BASE = transformer(0, layers=3) | {"encoder.layer.1.key.bias": np.zeros(16, np.float32)}
SAVES = [moved(transformer(0, layers=3), lambda name, n=n: 0.01 * n, seed=n) for n in (1, 2, 3)]


@pytest.fixture
def history(tmp_path, capsys):
    def run(saves, *options):
        (tmp_path / "run").mkdir(exist_ok=True)
        for step, tensors in enumerate(saves):
            np.savez(tmp_path / "run" / f"model-{step}.npz", **tensors)
        main(["history", str(tmp_path / "run"), "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("by", "row", "word"),
    [
        ("scope", "encoder.layer.1", "layer.1."),
        ("scope", "embed", "embed"),
        ("component", "encoder.layer.N.key.bias", "key.bias"),
    ],
)
def test_groups_are_measured_from_a_fixed_base(history, tmp_path, by, row, word):
    np.savez(tmp_path / "base.npz", **BASE)
    answer = history(SAVES, "--by", by, "--base", str(tmp_path / "base.npz"))
    position = answer["variables"].index(row)
    for column, save in zip(answer["columns"], SAVES, strict=True):
        assert column["values"][position] == pytest.approx(distance(BASE, save, word), rel=1e-6)
        assert column["whole"] == pytest.approx(distance(BASE, save), rel=1e-6)


def test_the_whole_model_has_a_change_and_a_norm(history):
    changes = [column.get("whole") for column in history(SAVES)["columns"]]
    assert changes == [
        None,
        *(pytest.approx(distance(*SAVES[n : n + 2]), rel=1e-6) for n in (0, 1)),
    ]
    norm = np.linalg.norm(np.concatenate([x.ravel() for x in SAVES[0].values()], dtype=float))
    assert history(SAVES, "--metric", "norm")["columns"][0]["whole"] == pytest.approx(
        norm, rel=1e-6
    )


def test_one_nan_marks_its_group_and_the_whole(history):
    ruined = SAVES[1] | {"encoder.layer.2.key.bias": np.full(16, np.nan, np.float32)}
    answer = history([SAVES[0], ruined], "--by", "scope")
    last = answer["columns"][1]
    assert last["marks"] == {str(answer["variables"].index("encoder.layer.2")): "nan"}
    assert last["whole_mark"] == "nan"
