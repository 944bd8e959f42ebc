import csv
import io

import numpy as np
import pytest

from tb_ckpt_plugin.questions.sweep import Member, SweepRequest, as_csv, sweep
from tb_ckpt_plugin.scan.budget import Budget
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.jobs import Held
from tb_ckpt_plugin.workspace.paths import runs_at
from tests.support import sweeps

HEALTHY = {f"lr{r}_seed{s}": sweeps.trained(s, r, 30) for r in (0.002, 0.01) for s in (0, 1)}


def newest(logdir):
    return [Member(run, run.checkpoints[-1]) for run in runs_at(logdir, DiskCache())[0]]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("sweep")
    sweeps.write(logdir)
    members = sorted(newest(logdir), key=lambda m: (m.run.name not in HEALTHY, m.run.name))
    return sweep(members, SweepRequest(), Scanner())


def test_the_table(found):
    rows = {row.run: row for row in found.rows}
    [rate] = found.settings
    assert (rate.label, rate.values[:4]) == ("rate", ["0.002", "0.002", "0.01", "0.01"])
    assert (found.scalar, rows["lr0.01_seed1"].scalar) == ("val_loss", pytest.approx(1.11))
    assert rows["lr0.01_seed1"].best == "model-20.safetensors"
    expected = sweeps.distances(HEALTHY.values())[0] / np.linalg.norm(
        sweeps.flat(HEALTHY["lr0.002_seed0"])
    )
    np.testing.assert_allclose([rows[name].change for name in HEALTHY], expected, rtol=1e-9)
    worst = rows["lr0.005_seed0"].finding
    assert (worst.kind, worst.step, rows["lr0.002_seed0"].finding) == ("non_finite", 30, None)


def test_alike_runs_are_together_and_the_others_have_their_reasons(found):
    order = [found.rows[at].run for at in found.matrix.rows]
    assert ([name[-1] for name in order[:4]], order[4:]) == (list("0011"), ["lr50_seed0"])
    expected = sweeps.distances([HEALTHY[name] for name in order[:4]])
    np.testing.assert_allclose(np.array(found.matrix.distances)[:4, :4], expected, rtol=1e-9)
    reasons = {row.run: row.set_aside for row in found.rows if row.set_aside}
    assert reasons.keys() == {"lr0.005_seed0", "wide_seed0"}
    assert "NaN" in reasons["lr0.005_seed0"]
    assert "another architecture" in reasons["wide_seed0"]
    assert "lr50_seed0 lies far from the rest. The rest group by the seed in" in found.verdict
    assert "lr0.002_seed0 has the lowest val_loss." in found.verdict


def test_a_ruined_run_does_not_flatten_the_map(found):
    paths = {path.run: path for path in found.paths.runs}
    assert (paths["lr50_seed0"].points, paths["lr50_seed0"].leaves) == ([], True)
    before_nan = paths["lr0.005_seed0"]
    assert (len(before_nan.points), before_nan.gap) == (2, "at step 30: it holds NaN or Inf")
    a, b = (paths[f"lr0.01_seed{seed}"].points[-1] for seed in (0, 1))
    apart = sweeps.distances(HEALTHY.values())[2, 3]
    assert np.hypot(a.x - b.x, a.y - b.y) == pytest.approx(apart, rel=0.02)
    assert 0.95 < sum(found.paths.explained) < 1


def test_the_export_keeps_text_inert(found):
    lines = {line["run"]: line for line in csv.DictReader(io.StringIO(as_csv(found)))}
    assert lines["wide_seed0"]["config/rate"] == "'=1+1"
    assert lines["lr0.005_seed0"]["severity"] == "error"
    distance = lines["lr0.002_seed1"]["distance to lr0.002_seed0/model-30.safetensors"]
    assert float(distance) == pytest.approx(sweeps.distances(HEALTHY.values())[0, 1])


def test_fifty_unrelated_runs_and_one_that_is_cut(tmp_path):
    models = [sweeps.start(seed) for seed in range(50)]
    for at, model in enumerate(models):
        sweeps.write_run(tmp_path / f"run{at}", {1: model}, parity=at % 2)
    cut = tmp_path / "run7/model-1.safetensors"
    cut.write_bytes(cut.read_bytes()[:-100])
    found = sweep(newest(tmp_path), SweepRequest(), Scanner())
    assert [row.run for row in found.rows if row.set_aside] == ["run7"]
    expected = sweeps.distances([models[at] for at in found.matrix.rows])
    np.testing.assert_allclose(found.matrix.distances, expected, rtol=1e-9)
    assert found.verdict == "50 runs that differ in parity. run7 is set aside."


def test_a_long_scan_waits_but_a_quick_matrix_does_not(tmp_path, local_reads):
    for seed in range(3):
        sweeps.write_run(tmp_path / str(seed), dict.fromkeys(range(9), sweeps.start(seed)))
    members, shown, scanner = newest(tmp_path), [], Scanner()
    size = members[0].checkpoint.nbytes

    def hold(estimate, look):
        raise Held(estimate)

    for allowed, has_matrix in ((2, False), (4, True)):
        scanner.budget = Budget(allowed, hold, rate=lambda path: size)
        local_reads.clear()
        with pytest.raises(Held) as held:
            sweep(members, SweepRequest(), scanner, shown.append)
        assert (shown[-1]().matrix is not None, shown[-1]().paths) == (has_matrix, None)
        assert sum(local_reads) < (4 + 3 * has_matrix) * size < held.value.estimate.bytes
