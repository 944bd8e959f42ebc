"""Differences against NumPy in float64."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint
from tests.support import bundles
from tests.support.bundles import normal, opened


@pytest.fixture
def row_of(tmp_path):
    def compared(a, b, **options):
        [row] = compare(
            opened(tmp_path / "a", {"w": a}), opened(tmp_path / "b", {"w": b}), **options
        ).rows
        return row

    return compared


def assert_agrees(row, a, b):
    wide = complex if np.iscomplexobj(a) else float
    a, b = a.astype(wide), b.astype(wide)
    both = np.isfinite(a) & np.isfinite(b)
    assert row.changed == ((a != b) & ~(np.isnan(a) & np.isnan(b))).sum()
    assert row.difference.non_finite == (~both).sum()
    a, b = np.where(both, a, 0), np.where(both, b, 0)
    norm = np.linalg.norm
    assert row.max_abs == pytest.approx(np.abs(b - a).max(), rel=1e-12)
    assert row.difference.max_index == np.unravel_index(np.abs(b - a).argmax(), a.shape)
    assert row.rel_l2 == pytest.approx(norm(b - a) / norm(a), rel=1e-9)
    assert row.cosine == pytest.approx(np.vdot(a, b).real / norm(a) / norm(b), rel=1e-9)


@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        np.float64,
        np.float16,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e5m2,
        np.int8,
        np.uint8,
        np.complex64,
    ],
)
def test_every_metric_agrees_with_numpy(row_of, dtype):
    a = (normal(600, 400) * 20).astype(np.int8).astype(dtype)
    b = a.copy()
    b[400:] = (normal(200, 400, seed=1) * 20).astype(np.int8).astype(dtype)
    row = row_of(a, b)
    assert row.status == "changed"
    assert_agrees(row, a, b)


def test_different_partitionings_of_one_tensor(tmp_path):
    a, random = normal(30, 40, 50), np.random.default_rng(0)
    b = a + normal(30, 40, 50, seed=1) * np.float32(1e-6)
    one, two, other = (
        open_checkpoint(
            bundles.save_in_parts(
                tmp_path / name, "w", values, bundles.random_parts(a.shape, random, 9)
            )
        )
        for name, values in {"one": a, "two": a, "other": b}.items()
    )
    assert compare(one, two).rows[0].status == "identical"
    assert_agrees(compare(one, other).rows[0], a, b)


def test_one_nan_does_not_blank_a_row(row_of):
    a, b = normal(300, 200), normal(300, 200, seed=1)
    a[1, 1] = b[1, 1] = b[2, 2] = np.nan
    a[3, 3] = b[3, 3] = a[4, 4] = np.inf
    assert_agrees(row_of(a, b), a, b)


def test_identical_is_exact_and_nan_equals_nan(row_of):
    values = np.float32([1, np.nan, np.inf, 0.0])
    row = row_of(values, np.float32([1, -np.nan, np.inf, -0.0]))
    assert (row.status, row.changed, row.max_abs, row.rel_l2, row.cosine) == (
        "identical",
        0,
        0,
        0,
        1,
    )
    assert row_of(np.float32([1]), np.nextafter(np.float32([1]), np.float32(2))).status == "changed"
    assert row_of(np.float32([np.inf]), np.float32([-np.inf])).status == "changed"


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_all_zero_tensors(row_of, dtype):
    zeros = np.zeros(5, dtype)
    row = row_of(zeros, zeros)
    assert (row.status, row.rel_l2, row.cosine) == ("identical", 0, None)
    assert row_of(zeros, zeros + 1).rel_l2 == np.inf
    assert row_of(zeros + 1, zeros).rel_l2 == 1


def test_tolerances(row_of):
    a, b = np.array([100.0, 0.0]), np.array([100.5, 0.001])
    assert row_of(a, b, rtol=0.01).status == row_of(a, b, atol=0.01).status == "changed"
    assert row_of(a, b, rtol=0.01, atol=0.001).status == "close"
    assert row_of(a, np.array([np.nan, 0]), atol=1e9).status == "changed"
    with pytest.raises(CheckpointError, match="rtol and atol"):
        row_of(a, b, rtol=-1)


def test_different_types_compare_by_value_and_say_so(row_of):
    half = normal(50, dtype=ml_dtypes.bfloat16)
    row = row_of(half, half.astype(np.float32))
    assert (row.status, row.note) == ("identical", "bfloat16 and float32, compared by value")
    assert_agrees(row_of(normal(50), half), normal(50), half)


def test_integers_past_float64(row_of):
    row = row_of(np.array([2**62, -(2**63)]), np.array([2**62 + 1, -(2**63)]))
    assert (row.status, row.changed, row.max_abs) == ("changed", 1, 1)
    assert row_of(np.array([-(2**63)]), np.array([2**63 - 1])).max_abs == 2**64 - 1
    assert row_of(np.array([2**60 + 1]), np.array([2.0**60])).status == "changed"


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_values_whose_squares_do_not_fit(row_of, scale):
    row = row_of(np.array([3.0, 4.0]) * scale, np.array([4.0, 3.0]) * scale)
    assert (row.rel_l2, row.cosine) == (pytest.approx(2**0.5 / 5), pytest.approx(24 / 25))


def test_strings_empty_tensors_and_scalars(row_of):
    row = row_of(["a", "b"], ["a", "c"])
    assert (row.status, row.changed, row.rel_l2) == ("changed", 1, None)
    assert row_of(["1"], [1.0]).status == "unreadable"
    assert row_of(np.zeros((0, 2)), np.zeros((0, 2))).status == "identical"
    assert row_of(2.0, 3.0).rel_l2 == 0.5


def test_a_grown_vocabulary_on_its_overlap(row_of):
    a, b = normal(50, 8), normal(60, 8, seed=1)
    row = row_of(a, b)
    assert (row.status, row.rel_l2) == ("shape", None)
    row = row_of(a, b, overlap=True)
    assert (row.status, row.note) == ("shape", "measured on the overlap")
    assert_agrees(row, a, b[:50])
    assert row_of(a, normal(400), overlap=True).rel_l2 is None


def test_a_damaged_variable_spoils_only_its_row(tmp_path):
    tensors = {"a": normal(9), "b": normal(9)}
    first, second = opened(tmp_path / "one", tensors), bundles.save(tmp_path / "two", tensors)
    bundles.flip(f"{second}.data-00000-of-00001", 3)
    result = compare(first, open_checkpoint(second))
    assert [row.status for row in result.rows] == ["unreadable", "identical"]
    assert result.verdict == "Of 2 weights, 1 could not be read; b is identical."


def test_verdicts(tmp_path, demo_logdir):
    baseline, tuned = (open_checkpoint(demo_logdir / run) for run in ("baseline", "finetune"))
    result = compare(baseline, tuned)
    result.rows[:] = [row for row in result.rows if row.variable.role == "weight"]
    assert result.verdict.startswith("The model moved ")
    assert result.verdict.endswith(
        ". 6 of 12 weights changed and 2 changed shape; conv1 and conv2 are identical."
    )
    a = opened(tmp_path / "a", {"bn/gamma": [1.0], "bn/moving_mean": [0.0]})
    b = opened(tmp_path / "b", {"bn/gamma": [1.0], "bn/moving_mean": [0.5]})
    assert compare(a, a).verdict == "All 2 weights are identical."
    assert compare(a, b).verdict.startswith("Only normalisation statistics moved (1 of 2 weights)")
    empty = open_checkpoint(tf.train.Checkpoint().write(str(tmp_path / "empty")))
    assert compare(a, empty).verdict == "All 2 weights are only in A."


@pytest.mark.parametrize(
    ("a", "b", "warning"),
    [
        (1, np.nan, " B holds NaN or Inf in 1 of them."),
        (np.inf, 1, " A holds NaN or Inf in 1 of them."),
        (np.nan, np.nan, " A holds NaN or Inf in 1 of them, and B in 1."),
        (-np.inf, -np.inf, ""),
        (-np.inf, np.nan, " B holds NaN or Inf in 1 of them."),
    ],
)
def test_a_verdict_tells_of_nan_but_not_of_a_shared_mask(tmp_path, a, b, warning):
    sides = (
        opened(tmp_path / name, {"w": np.float32([0, odd]), "v": [1.0]})
        for name, odd in (("a", a), ("b", b))
    )
    assert compare(*sides).verdict.partition(".")[2] == warning
