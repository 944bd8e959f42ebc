import pytest

from tests.analysis.health import zoo


@pytest.mark.parametrize("kind", zoo.HEALTHY)
def test_a_healthy_run_raises_no_warning(tmp_path, kind):
    assert zoo.alarms(kind, tmp_path, seed=0) == []


@pytest.mark.parametrize(("kind", "expected"), zoo.RUINED.items())
def test_a_ruined_run_raises_one(tmp_path, kind, expected):
    [finding] = zoo.alarms(kind, tmp_path, seed=0)
    assert (finding.kind, finding.severity) == (expected, "warning")
    if kind in ("spike", "huge gradient"):
        assert finding.step == zoo.AFTER_MISHAP
