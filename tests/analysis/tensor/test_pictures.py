"""Planes, pooled pictures and the Rows mode."""

import numpy as np
import pytest
from msgspec import to_builtins

from tb_ckpt_plugin.analysis.tensor.pictures import Downsample
from tb_ckpt_plugin.analysis.tensor.planes import Plane
from tb_ckpt_plugin.analysis.tensor.projections import projection as project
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


def test_the_projection_is_a_pca(tmp_path):
    values = normal(200, 6) * np.float32([9, 1, 4, 1, 1, 1])
    projection = to_builtins(project([opened(tmp_path / "c", {"w": values})["w"].tensor], []))
    left, lengths, _ = np.linalg.svd(values - values.mean(axis=0, dtype=float), full_matrices=False)
    points = np.array([point["a"] for point in projection["points"]])
    np.testing.assert_allclose(np.abs(points), np.abs(left * lengths)[:, :2], atol=1e-6)
    np.testing.assert_allclose(projection["explained"], (lengths**2 / (lengths**2).sum())[:2])
