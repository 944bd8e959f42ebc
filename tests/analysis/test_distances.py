import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import CheckpointError, distances, open_checkpoint
from tb_ckpt_plugin.analysis.sweep import arrangement, space
from tests.support import sweeps

SHAPES = {"a": (300, 200), "b": (70,), "c": ()}


def saved(folder, models):
    for position, model in enumerate(models):
        save_file({k: np.asarray(v) for k, v in model.items()}, folder / f"{position}.safetensors")
    return [open_checkpoint(folder / f"{position}.safetensors") for position in range(len(models))]


def nudged(model, by, seed):
    return {name: w + by * sweeps.start(seed, SHAPES)[name] for name, w in model.items()}


def test_near_models_do_not_cancel_however_far_the_first_is(tmp_path, any_scanner):
    base = {name: w.astype(float) for name, w in sweeps.start(0, SHAPES).items()}
    near = nudged(base, 1e-4, 2)
    models = [nudged(base, 1e6, 1), base, near, nudged(near, 1e-9, 3), nudged(near, 1e-14, 4), base]
    found = space.between_all(saved(tmp_path, models), any_scanner)
    np.testing.assert_allclose(found, sweeps.distances(models), rtol=1e-8)
    assert found[1, 5] == 0 < found[2, 4]


def test_one_step_of_one_float32_shows(tmp_path):
    models = [sweeps.start(seed, SHAPES) for seed in (1, 0, 0)]
    models[2]["a"][7, 7] = np.nextafter(models[2]["a"][7, 7], np.float32(9))
    np.testing.assert_allclose(distances(saved(tmp_path, models)), sweeps.distances(models), 1e-9)


def test_each_checkpoint_is_read_once(tmp_path, local_reads):
    checkpoints = saved(tmp_path, [sweeps.start(seed, SHAPES) for seed in range(12)])
    distances(checkpoints)
    assert 0.99 < sum(local_reads) / sum(c.nbytes for c in checkpoints) < 1.1


def test_weights_pair_as_in_a_comparison_and_only_the_shared_count():
    models = [sweeps.start(seed) for seed in range(3)]
    models[1] = {name: w.astype(ml_dtypes.bfloat16) for name, w in models[1].items()}
    given = [
        {**models[0], "head": np.ones(3), "ids": np.arange(4)},
        {**models[1], "head": np.ones(4), "ids": np.arange(4)},
        {f"module.{name}": w for name, w in {**models[2], "ids": np.arange(4) * 9}.items()},
    ]
    widened = [{name: w.astype(float) for name, w in model.items()} for model in models]
    np.testing.assert_allclose(distances(given), sweeps.distances(widened), rtol=1e-9)


def test_nan_spoils_only_its_own_row_and_a_mask_spoils_none():
    models = [sweeps.start(seed) for seed in range(3)]
    expected = sweeps.distances(models)
    models[0]["in.bias"][1] = np.nan
    expected[0] = expected[:, 0] = np.nan
    masked = [{**model, "mask": np.float32([0, -np.inf])} for model in models]
    np.testing.assert_allclose(distances(masked), expected)


def test_what_cannot_be_measured_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match="no weight is in all"):
        distances([{"w": np.ones(3)}, {"w": np.ones(4)}])
    with pytest.raises(CheckpointError, match="a list"):
        distances(tmp_path)
    checkpoints = saved(tmp_path, [sweeps.start(seed) for seed in range(2)])
    assert checkpoints[1].variables
    (tmp_path / "1.safetensors").unlink()
    with pytest.raises(CheckpointError, match=r"1\.safetensors"):
        distances(checkpoints)


def test_the_plane_is_a_pca():
    points = np.random.default_rng(0).normal(size=(20, 6)) * [9, 1, 4, 1, 1, 1]
    found, shares = arrangement.plane(sweeps.distances([{"w": point} for point in points]))
    left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(abs(found), abs(left * lengths)[:, :2], atol=1e-9)
    np.testing.assert_allclose(shares, (lengths**2 / (lengths**2).sum())[:2])


def test_points_on_a_line_are_put_in_order():
    places = np.array([5, 0, 21, 1, 20, 7.0])
    order = places[arrangement.order(abs(places[:, None] - places))].tolist()
    assert sorted(places) in (order, order[::-1])


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([(0, 0), (5, 0), (1, 1), (0, 72), (5, 72)], []),
        ([(0, 0), (5, 0), (0, 22), (5, 22), (-64, 0), (170, 0), (0, -170)], [4, 5, 6]),
        ([(1, 0), (3, 0), (9, 0), (27, 0)], []),
        ([(0, 0), (1, 0), (9000, 0), (9001, 0)], [2, 3]),
        ([(0, 0), (0, 0), (0, 0)], []),
    ],
    ids=["two seeds", "three ruined", "spaced rates", "ruined alike", "copies"],
)
def test_only_an_outlier_is_far(places, expected):
    points = np.array([(*place, 50.0) for place in places])
    between = sweeps.distances([{"w": point} for point in points])
    far = arrangement.far(between, np.linalg.norm(points, axis=1), range(len(points)))
    assert np.flatnonzero(far).tolist() == expected


def test_a_ruined_path_is_cut_where_it_outruns_the_others():
    """Its third save is nearer than the other seed, yet would take the map's second axis."""
    healthy = [(seed, step * rate, 0) for seed in (0, 20) for rate in (1, 2) for step in range(3)]
    points = np.array([*healthy, *((0, 0, away) for away in (0, 1, 15, 500))]) + 100
    between = np.linalg.norm(points[:, None] - points, axis=2)
    runs = [*np.repeat(range(4), 3).tolist(), 4, 4, 4, 4]
    far = arrangement.far(between, np.linalg.norm(points, axis=1), runs)
    assert np.flatnonzero(far).tolist() == [14, 15]
