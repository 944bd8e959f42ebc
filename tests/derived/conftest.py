import json

import numpy as np
import pytest

from tb_ckpt_plugin import summarize
from tb_ckpt_plugin.cli.main import main


@pytest.fixture(autouse=True)
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture
def tb_ckpt(capsys):
    def run(*words):
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words else out + err

    return run


@pytest.fixture
def assert_reads():
    """Checks a variable whole, through windows of every alignment and step, and in a scan."""

    def check(variable, expected, tolerance=1e-6):
        atol, random = tolerance * np.abs(expected).max(), np.random.default_rng(0)
        assert variable.shape == expected.shape
        np.testing.assert_allclose(variable[...], expected, 0, atol, err_msg=variable.name)
        for _ in range(12):
            window = tuple(
                slice(*sorted(random.integers(0, n + 1, 2)), random.choice([1, 1, 2, 7, 32]))
                for n in expected.shape
            )
            np.testing.assert_allclose(variable[window], expected[window], 0, atol)
        np.testing.assert_allclose(variable[::-1], expected[::-1], 0, atol)
        assert summarize(variable).l2 == pytest.approx(np.linalg.norm(expected), 10 * tolerance)

    return check
