"""Summaries and histograms against NumPy in float64."""

import os

import ml_dtypes
import numpy as np
import pytest
from msgspec.structs import astuple

from tb_ckpt_plugin import CheckpointError, histogram, open_checkpoint, summarize
from tb_ckpt_plugin.analysis.tensor.distributions import distribution, estimate
from tests.support.bundles import normal, opened


def with_non_finite(values):
    values[5, 7], values[2, 9], values[-1, -1] = np.nan, np.inf, -np.inf
    values[3] = 0
    return values


CASES = {
    "float32": lambda: normal(700, 500),
    "with NaN and Inf": lambda: with_non_finite(normal(700, 500)),
    "far from zero": lambda: normal(700, 500, dtype=float) * 1e-3 + 1e6,
    "far from zero in float32": lambda: normal(700, 500) + np.float32(1000),
    "on the edges of bins": lambda: np.float32(np.arange(350_000) % 65) / np.float32(10),
    "constant": lambda: np.full((700, 500), 0.1, np.float32),
    "bfloat16": lambda: with_non_finite(normal(700, 500, dtype=ml_dtypes.bfloat16)),
    "bfloat16 of odd length": lambda: normal(1001, dtype=ml_dtypes.bfloat16),
    "float16": lambda: with_non_finite(normal(700, 500, dtype=np.float16)),
    "float8": lambda: normal(700, 500, dtype=ml_dtypes.float8_e4m3fn),
    "int8": lambda: (normal(700, 500) * 30).astype(np.int8),
    "int8 of odd length": lambda: (normal(701, 501) * 30).astype(np.int8),
    "bfloat16 on the edges": lambda: (np.arange(350_001) % 65).astype(ml_dtypes.bfloat16),
    "int4": lambda: (normal(70, 50) * 2).astype(np.int8).astype(ml_dtypes.int4),
    "uint32": lambda: np.abs(normal(700, 500) * 1e8).astype(np.uint32),
    "bool": lambda: normal(700, 500) > 1,
    "scalar": lambda: np.float32(2.5),
}


@pytest.mark.parametrize("case", CASES)
def test_agreement_with_numpy(tmp_path, any_scanner, case):
    values = np.asarray(CASES[case]())
    variable = opened(tmp_path / "c", {"w": values})["w"]
    wide = values.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    summary = distribution(variable.tensor, any_scanner).summary
    assert (summary.min, summary.max) == (finite.min(), finite.max())
    assert summary.mean == pytest.approx(finite.mean(), rel=1e-9)
    assert summary.std == pytest.approx(finite.std(), rel=1e-6, abs=1e-15)
    assert summary.l2 == pytest.approx(np.linalg.norm(finite), rel=1e-9)
    assert (summary.zeros, summary.nans, summary.infs) == (
        (wide == 0).sum(),
        np.isnan(wide).sum(),
        np.isinf(wide).sum(),
    )
    assert summary.first_non_finite == ((2, 9) if summary.nans else None)
    for bins in (1, 64, 255, 1000):
        counts, edges = astuple(distribution(variable.tensor, any_scanner, bins).histogram)
        expected = np.histogram(
            finite.astype(np.float32 if values.dtype == np.float32 else float), bins
        )
        np.testing.assert_array_equal(counts, expected[0])
        np.testing.assert_array_equal(edges, expected[1])


@pytest.mark.parametrize("bins", [3, 64, 255])
def test_values_within_a_rounding_of_an_edge_fall_in_numpys_bin(tmp_path, bins):
    random, tensors = np.random.default_rng(bins), {}
    for case in range(40):
        width = 10 ** random.uniform(-8, 8)
        low = width * random.uniform(-1, 1) * 2**19 / 256 / bins
        edges = np.histogram_bin_edges(np.float32([low, low + width]), bins)
        around = (edges.view(np.int32) + np.arange(-40, 41, dtype=np.int32)[:, None]).view("f4")
        tensors[f"w{case}"] = np.resize(around.clip(edges[0], edges[-1]), 40_001)
    for variable in opened(tmp_path / "c", tensors):
        expected = np.histogram(tensors[variable.name], bins)[0]
        np.testing.assert_array_equal(histogram(variable, bins)[0], expected)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_values_whose_squares_do_not_fit(tmp_path, any_scanner, scale):
    values = normal(5000, dtype=float)
    variable = opened(tmp_path / "c", {"w": values * scale})["w"]
    summary, counted, _ = astuple(distribution(variable.tensor, any_scanner))
    found = np.array([summary.mean, summary.std, summary.l2]) / scale
    np.testing.assert_allclose(found, [values.mean(), values.std(), np.linalg.norm(values)])
    assert sum(counted.counts) == 5000


@pytest.mark.parametrize(
    "values",
    [
        np.float32([-3e38, 0, 3e38]),
        np.array([-1.7e308, 0, 1.7e308]),
        np.array([1, 1, 1 + 2e-16]),
        np.full(3, 1e30),
    ],
    ids=["wide float32", "wide float64", "narrow", "large constant"],
)
def test_ranges_that_numpy_refuses(tmp_path, values):
    counts, edges = histogram(opened(tmp_path / "c", {"w": values})["w"])
    assert counts.sum() == 3
    assert np.isfinite(edges).all()
    assert edges[0] <= values.min() <= values.max() <= edges[-1]


def test_large_integers_stay_exact(tmp_path):
    summary = summarize(
        opened(tmp_path / "c", {"w": np.array([2**63 + 1, 2**64 - 1], np.uint64)})["w"]
    )
    assert (summary.min, summary.max) == (2**63 + 1, 2**64 - 1)


def test_complex_numbers_count_by_magnitude(tmp_path):
    summary = summarize(opened(tmp_path / "c", {"w": np.complex64([3 + 4j, 0, -12j])})["w"])
    assert (summary.min, summary.max, summary.l2, summary.zeros) == (0, 12, 13, 1)


@pytest.mark.parametrize("values", [np.zeros((0, 3)), np.full(4, np.nan)], ids=["empty", "all NaN"])
def test_no_finite_value(tmp_path, values):
    variable = opened(tmp_path / "c", {"w": values})["w"]
    summary = summarize(variable)
    assert (summary.min, summary.mean, summary.l2, summary.nans) == (None, None, 0, values.size)
    for ours, theirs in zip(histogram(variable, 4), np.histogram([], 4), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_what_cannot_be_summarized(tmp_path):
    checkpoint = opened(tmp_path / "c", {"words": ["a"], "w": [1.0]})
    with pytest.raises(CheckpointError, match="holds text"):
        summarize(checkpoint["words"])
    with pytest.raises(CheckpointError, match="bins must be"):
        histogram(checkpoint["w"], 0)


def rewrite_keeping_the_date(path):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The clock has coarse ticks.
        path.write_bytes(path.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("alter", "message"), [(os.unlink, "is gone"), (rewrite_keeping_the_date, "was rewritten")]
)
def test_nothing_is_answered_from_memory(tmp_path, write, alter, message):
    write(tmp_path / "c.npz", w=normal(50))
    variable = open_checkpoint(tmp_path / "c.npz")["w"]
    assert histogram(variable)[0].sum() == summarize(variable).size
    alter(tmp_path / "c.npz")
    for function in (histogram, summarize):
        with pytest.raises(CheckpointError, match=message):
            function(variable)


@pytest.mark.parametrize("alter", [lambda p: p.chmod(0o400), lambda p: os.link(p, f"{p}.best")])
def test_a_change_of_attributes_is_no_rewrite(tmp_path, alter):
    np.savez(tmp_path / "c.npz", w=[1.0, 3.0])
    variable = open_checkpoint(tmp_path / "c.npz")["w"]
    alter(tmp_path / "c.npz")
    assert summarize(variable).mean == 2


def test_an_estimate_reads_little_and_says_that_it_is_one(tmp_path, local_reads):
    values = normal(2000, 500) + np.arange(2000, dtype=np.float32)[:, None]
    sample = estimate(opened(tmp_path / "c", {"w": values})["w"].tensor, 1 << 14)
    assert sample.sampled
    assert sample.summary.mean == pytest.approx(1000, rel=0.15)
    assert sum(local_reads) < 100_000
