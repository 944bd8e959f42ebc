"""Planes, pooled pictures and the Rows mode."""

import numpy as np
import pytest
from msgspec import to_builtins

from tb_ckpt_plugin.analysis.tensor.pictures import Downsample
from tb_ckpt_plugin.analysis.tensor.planes import Plane
from tb_ckpt_plugin.analysis.tensor.rows import row_report
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import assert_same, normal, opened


def test_a_kernel_as_tiles(tmp_path):
    kernel = normal(3, 5, 7, 4)
    plane = Plane(opened(tmp_path / "c", {"w": kernel})["w"].tensor, (2, 0), (3, 1))
    tiles = kernel.transpose(2, 0, 3, 1).reshape(21, 20)
    assert_same(plane.read_all(), tiles)
    assert_same(plane.read((range(2, 17), range(6, 8))), tiles[2:17, 6:8])


@pytest.mark.parametrize("pool", [(1, 1), (7, 3), (64, 1), (1000, 1000)])
@pytest.mark.parametrize("axes", [((0,), (1,)), ((1,), (0,))])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_pooling_keeps_extremes_and_marks(tmp_path, any_scanner, pool, axes):
    values = normal(130, 170)
    values[100, 3], values[5, 160], values[6, 160], values[77, 77] = np.nan, np.inf, -np.inf, 1e6
    picture = any_scanner.one(
        Downsample(Plane(opened(tmp_path / "c", {"w": values})["w"].tensor, *axes), pool)
    )
    shown = values if axes[0] == (0,) else values.T
    padded = np.pad(
        shown, [(0, -n % size) for n, size in zip(shown.shape, pool, strict=True)], "edge"
    )
    bins = padded.reshape(-1, pool[0], padded.shape[1] // pool[1], pool[1]).transpose(0, 2, 1, 3)
    finite = np.where(np.isfinite(bins), bins, np.nan)
    np.testing.assert_array_equal(picture.low, np.nanmin(finite, (2, 3)))
    np.testing.assert_array_equal(picture.high, np.nanmax(finite, (2, 3)))
    flags = sum(
        bit * test(bins).any((2, 3))
        for bit, test in ((1, np.isnan), (2, np.isposinf), (4, np.isneginf))
    )
    np.testing.assert_array_equal(picture.flags, flags)


def test_rows_that_moved(tmp_path, any_scanner):
    a = normal(5000, 16)
    a[[3, 4000]] = 0
    b = a.copy()
    b[1000:1510] += np.linspace(0.01, 1, 510, dtype=np.float32)[:, None]
    b[20, 2] = np.nan
    checkpoint = opened(tmp_path / "c", {"a": a, "b": b})
    report = to_builtins(row_report([checkpoint[name].tensor for name in "ab"], any_scanner))
    assert (report["count"], report["moved"]) == (5000, 511)
    assert report["zero"] == {"count": 2, "rows": [3, 4000]}
    assert report["non_finite"] == {"count": 1, "rows": [20]}
    assert [entry["row"] for entry in report["top"]] == list(range(1509, 1459, -1))
    assert report["top"][0]["change"] == pytest.approx(4)
    change = np.linalg.norm(np.nan_to_num(b - a), axis=1).reshape(1000, 5)
    np.testing.assert_allclose(report["profile"]["high"], change.max(axis=1), rtol=1e-6)
    points = {point["row"]: point for point in report["projection"]["points"]}
    assert points[0]["a"] == pytest.approx(points[0]["b"])
    assert points[1509]["a"] != pytest.approx(points[1509]["b"])


def test_the_projection_is_a_pca(tmp_path):
    values = normal(200, 6) * np.float32([9, 1, 4, 1, 1, 1])
    projection = to_builtins(
        row_report([opened(tmp_path / "c", {"w": values})["w"].tensor], Scanner()).projection
    )
    left, lengths, _ = np.linalg.svd(values - values.mean(axis=0, dtype=float), full_matrices=False)
    points = np.array([point["a"] for point in projection["points"]])
    np.testing.assert_allclose(np.abs(points), np.abs(left * lengths)[:, :2], atol=1e-6)
    np.testing.assert_allclose(projection["explained"], (lengths**2 / (lengths**2).sum())[:2])
