"""Small tensors are measured together, and none may feel its neighbours."""

import ml_dtypes
import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint, summarize
from tb_ckpt_plugin.analysis.tensor.differences import Differ, Tolerance
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import normal, opened


def neighbours(shape, dtype, seed):
    """One tensor for each branch of the arithmetic."""
    values = normal(*shape, dtype=float, seed=seed) * 20
    spoiled = np.where(np.arange(values.size).reshape(shape) % 5 == seed, np.nan, values)
    kinds = {
        "ordinary": values,
        "frozen": normal(*shape, dtype=float, seed=9),
        "far_from_zero": values / 100 + 100,
        "zero": values * 0,
        "at_right_angles": np.arange(values.size).reshape(shape) % 2 == seed,
    }
    if dtype is np.int64:
        kinds["past_a_double"] = values.astype(dtype) + 2**60
    elif dtype is not np.int8:
        kinds |= {"spoiled": spoiled, "all_nan": values * np.nan}
    if dtype is np.float64:
        kinds |= {"huge": values * 1e200, "tiny": values * 1e-200}
    return {name: np.asarray(each).astype(dtype) for name, each in kinds.items()}


@pytest.mark.parametrize("shape", [(), (7,), (181, 181)], ids=str)
@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        np.float64,
        np.float16,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        np.int8,
        np.int64,
        np.complex64,
    ],
)
def test_a_tensor_has_the_same_results_in_company_as_alone(tmp_path, shape, dtype):
    a, b = (opened(tmp_path / f"c{seed}", neighbours(shape, dtype, seed)) for seed in (0, 1))
    ordinary = [Summarize(v.tensor) for v in a if not summarize(v).nans]
    differences = [Differ(v.tensor, b[v.name].tensor, Tolerance(0.5, 1)) for v in a]
    for measures in (ordinary, [Summarize(v.tensor) for v in a], differences):
        assert list(Scanner().run(measures)) == [Scanner().one(each) for each in measures]


def test_more_tensors_than_fit_one_stack_keep_their_own_results(tmp_path):
    a = {f"w{i}": normal(100, 100 + i % 2, seed=i) for i in range(70)}
    b = {name: values.copy() for name, values in a.items()}
    for i in range(1, 70):
        b[f"w{i}"][i, 3] += i
    rows = compare(opened(tmp_path / "a", a), opened(tmp_path / "b", b)).rows
    found = {row.name: (round(row.max_abs), row.difference.max_index) for row in rows}
    assert found == {f"w{i}": (i, (i, 3) if i else None) for i in range(70)}


def test_a_corrupt_tensor_spoils_only_its_own_result(tmp_path):
    opened(tmp_path / "c", {name: np.full(8, 2.0, np.float32) for name in "abc"})
    with (tmp_path / "c.data-00000-of-00001").open("r+b") as data:
        data.seek(40)
        data.write(b"\xff")
    a, b, c = Scanner().run([Summarize(v.tensor) for v in open_checkpoint(tmp_path / "c")])
    assert (a.mean, c.mean) == (2, 2)
    assert isinstance(b, CheckpointError)
    assert "checksum" in str(b)
