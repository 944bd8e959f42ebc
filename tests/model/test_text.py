import ml_dtypes
import numpy as np
import pytest

from tb_ckpt_plugin.model import text


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float16])
def test_every_small_float_reads_back_from_its_text(dtype):
    size = np.dtype(dtype).itemsize
    values = np.arange(256**size).astype(f"u{size}").view(dtype)
    with np.errstate(invalid="ignore"):
        again = np.array([float(word) for word in text.exact_text(values)]).astype(dtype)
        np.testing.assert_array_equal(again.astype(float), values.astype(float))


def test_exact_text():
    assert text.exact_text(np.float32([0.1, np.nan, -np.inf])) == ["0.1", "NaN", "-Inf"]
    assert text.exact_text(np.array([2**64 - 1], np.uint64)) == ["18446744073709551615"]
    assert text.exact_text(np.array([448], ml_dtypes.float8_e4m3fn)) == ["448.0"]


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, ml_dtypes.float8_e4m3fn])
def test_a_narrow_float_is_spelled_as_its_float32_value(dtype):
    values = np.array([1.0234375, 0.1, 416], dtype)
    assert text.exact_text(values) == text.exact_text(values.astype(np.float32))


def test_json_keeps_what_javascript_would_round():
    assert text.json_values(np.array([2**53, 2**53 + 1])) == [2**53, "9007199254740993"]
    assert text.json_values(np.array([1e300, np.nan, -np.inf])) == [1e300, "NaN", "-Infinity"]
    assert text.json_values(np.array([1 + 2j])) == [[1, 2]]
