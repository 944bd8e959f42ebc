"""Differences against NumPy in float64, however the tensors are cut."""

import ml_dtypes
import numpy as np
import pytest

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.analysis.tensor.differences import Differ, combined
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support import bundles
from tests.support.bundles import normal, opened

NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, np.int8, np.uint8]


def differ(tmp_path, a, b):
    return Differ(*(variable.tensor for variable in opened(tmp_path / "c", {"a": a, "b": b})))


def assert_agrees(found, a, b):
    wide = complex if np.iscomplexobj(a) else float
    a, b = a.astype(wide), b.astype(wide)
    both = np.isfinite(a) & np.isfinite(b)
    assert found.changed == ((a != b) & ~(np.isnan(a) & np.isnan(b))).sum()
    assert found.non_finite == (~both).sum()
    a, b = np.where(both, a, 0), np.where(both, b, 0)
    norm = np.linalg.norm
    assert found.max_abs == pytest.approx(np.abs(b - a).max(), rel=1e-12)
    assert found.max_index == np.unravel_index(np.abs(b - a).argmax(), a.shape)
    assert found.rel_l2 == pytest.approx(norm(b - a) / norm(a), rel=1e-9)
    assert found.cosine == pytest.approx(np.vdot(a, b).real / norm(a) / norm(b), rel=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, *NARROW])
def test_every_metric_agrees_with_numpy(tmp_path, any_scanner, dtype):
    a = (normal(600, 400) * 20).astype(np.int8).astype(dtype)
    b = a.copy()
    b[400:] = (normal(200, 400, seed=1) * 20).astype(np.int8).astype(dtype)
    assert_agrees(any_scanner.one(differ(tmp_path, a, b)), a, b)


def test_different_partitionings_of_one_tensor(tmp_path, any_scanner):
    a, random = normal(30, 40, 50), np.random.default_rng(0)
    b = a + normal(30, 40, 50, seed=1) * np.float32(1e-6)
    one, two, other = (
        open_checkpoint(
            bundles.save_in_parts(
                tmp_path / name, "w", values, bundles.random_parts(a.shape, random, 9)
            )
        )["w"].tensor
        for name, values in {"one": a, "two": a, "other": b}.items()
    )
    assert not any_scanner.one(Differ(one, two)).changed
    assert_agrees(any_scanner.one(Differ(one, other)), a, b)


def test_nan_and_inf_are_left_out_of_the_norms(tmp_path, any_scanner):
    a, b = normal(300, 200), normal(300, 200, seed=1)
    a[1, 1] = b[1, 1] = b[2, 2] = np.nan
    a[3, 3] = b[3, 3] = a[4, 4] = np.inf
    assert_agrees(any_scanner.one(differ(tmp_path, a, b)), a, b)


def test_several_differences_combine_as_one_vector(tmp_path):
    a, b = normal(90), normal(90, seed=1)
    parts = [Scanner().one(differ(tmp_path, a[cut], b[cut])) for cut in (np.s_[:20], np.s_[20:])]
    whole, found = Scanner().one(differ(tmp_path, a, b)), combined(parts)
    assert (found.size, found.max_abs, found.max_index) == (90, whole.max_abs, None)
    assert (found.rel_l2, found.cosine) == pytest.approx((whole.rel_l2, whole.cosine))
