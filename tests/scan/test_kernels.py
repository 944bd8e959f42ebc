"""The C kernels against the plain ones. `make sanitize` runs this file under the sanitizers."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_ckpt_plugin.scan.kernels import plain

compiled = pytest.importorskip("tb_ckpt_plugin.scan.kernels.compiled", exc_type=ImportError)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SETS = range(len(compiled.INSTRUCTION_SETS))
FLOAT8 = [getattr(ml_dtypes, name) for name in dir(ml_dtypes) if name.startswith("float8")]
DTYPES = [np.dtype(t) for t in (*"fdehHiIqQbB?", ml_dtypes.bfloat16, ml_dtypes.int4, *FLOAT8)]
dtypes = st.sampled_from(DTYPES[:3] * 3 + DTYPES)
#: Lengths around those of the lanes and the tiles.
LENGTHS = [1, 2, 7, 8, 9, 15, 16, 17, 1023, 1024, 2047, 2048, 2049, 5001]
shapes = st.tuples(st.integers(1, 3), st.sampled_from(LENGTHS))
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, 5e-324, 6e-8, 3e38, -1.7e308]


@st.composite
def stacks(draw, shape, dtype):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    style = draw(st.sampled_from(["normal", "offset", "constant", "any bits", "special"]))
    if style == "any bits" and dtype.kind != "b":
        values = np.frombuffer(random.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    else:
        values = random.normal(size=shape) * (style != "constant") + 1e4 * (style != "normal")
        values *= draw(st.sampled_from([1, 1, 1e-3, 1e-42, 1e30, 1e-200, 1e200, 0]))
        if style == "special":
            chosen = random.random(shape) < draw(st.sampled_from([0.001, 0.3, 1]))
            pool = draw(st.lists(st.sampled_from(SPECIAL), min_size=1, max_size=3))
            values[chosen] = random.choice(pool, chosen.sum())
        values = values.astype(dtype)
    return unaligned(values, draw(st.integers(0, 3)))


def unaligned(values, offset):
    """At the very end of its own allocation, so that the sanitizer sees a read past it."""
    moved = np.empty(offset + values.nbytes, np.uint8)[offset:].view(values.dtype)
    moved[...] = values.ravel()
    return moved.reshape(values.shape)


def on_every_instruction_set(kernel, *arguments):
    first, *others = (kernel(*arguments, instruction_set) for instruction_set in SETS)
    assert all(repr(other.tolist()) == repr(first.tolist()) for other in others)
    return first


@settings(max_examples=500)
@given(st.data(), shapes, dtypes)
def test_moments(data, shape, dtype):
    stack = data.draw(stacks(shape, dtype))
    found = on_every_instruction_set(compiled.moments, stack)
    for ours, oracle in zip(found, plain.moments(stack), strict=True):
        for field in ("min", "max", "zeros", "nans", "infs", "first_non_finite"):
            assert ours[field] == oracle[field], field
        assert ours["l2"] == pytest.approx(oracle["l2"], rel=1e-9, abs=0)
        if ours["nans"] + ours["infs"] < shape[1]:
            rounding = 1e-13 * max(-float(ours["min"]), float(ours["max"]))
            assert ours["mean"] == pytest.approx(oracle["mean"], rel=1e-9, abs=rounding)
            assert ours["std"] == pytest.approx(oracle["std"], rel=1e-8, abs=0)


@settings(max_examples=500)
@given(st.data(), shapes, dtypes, st.sampled_from([(0, 0), (0.5, 0), (1e-4, 1)]))
def test_differences(data, shape, dtype, tolerance):
    a = data.draw(stacks(shape, dtype))
    b = data.draw(stacks(shape, data.draw(st.just(dtype) | dtypes)))
    if a.dtype == b.dtype:
        shared = data.draw(st.integers(0, shape[1]))
        b[:, :shared] = a[:, :shared]
    found = on_every_instruction_set(compiled.differences, a, b, *tolerance)
    for ours, oracle in zip(found, plain.differences(a, b, *tolerance), strict=True):
        for field in found.dtype.names:
            if field.startswith("l2"):
                assert ours[field] == pytest.approx(oracle[field], rel=1e-9, abs=0), field
            elif field != "cosine":
                assert ours[field] == oracle[field], field
        assert ours["cosine"] == pytest.approx(oracle["cosine"], abs=1e-11, nan_ok=True)


@pytest.mark.parametrize("scale", [1, -1, 1e-3, 1e-9, 1e12])
@pytest.mark.parametrize("overlap", [0, 1e-8, 1e-3, 1])
def test_a_small_cosine_keeps_its_digits(overlap, scale):
    values = np.random.default_rng(0).normal(size=(1, 5001))
    is_even = np.arange(values.size) % 2 == 0
    a = np.where(is_even, values, 0).astype("f4")
    b = (np.where(is_even, overlap, 1) * values * scale).astype("f4")
    found = on_every_instruction_set(compiled.differences, a, b, 0, 0)
    assert found["cosine"] == pytest.approx(plain.differences(a, b, 0, 0)["cosine"], 1e-10, 0)


@settings(max_examples=400)
@given(st.data(), shapes, dtypes, st.sampled_from([1, 2, 64, 255, 5000]))
def test_count_bins(data, shape, dtype, bins):
    values = data.draw(stacks(shape, dtype)).reshape(-1)
    wide = values.astype("f4" if dtype == "f4" else float)
    finite = wide[np.isfinite(wide)]
    try:
        edges = np.histogram_bin_edges(finite, bins)
    except ValueError:
        edges = np.full(bins + 1, finite[0])
    if np.isfinite(edges).all():
        found = on_every_instruction_set(compiled.count_bins, values, edges)
        np.testing.assert_array_equal(found, plain.count_bins(values, edges))
        assert found.sum() <= len(finite)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("low", [-1, 0, 0.3, -1e3, 1e4])
def test_values_next_to_an_edge(dtype, low):
    edges = np.histogram_bin_edges(np.array([low, low + 1.7], dtype), 100)
    below, above = np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)
    values = np.concatenate([below, edges, above] * 5)
    found = on_every_instruction_set(compiled.count_bins, values, edges)
    np.testing.assert_array_equal(found, np.histogram(values, edges)[0])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_16_bit_value_is_decoded_exactly(dtype):
    stack = np.arange(1 << 16, dtype=np.uint16).view(dtype)[:, None]
    found, oracle = on_every_instruction_set(compiled.moments, stack), plain.moments(stack)
    for field in ("min", "max", "nans", "infs"):
        np.testing.assert_array_equal(found[field], oracle[field])


@given(st.data(), st.tuples(st.integers(1, 70), st.integers(1, 70)), dtypes, st.integers(-2, 2))
def test_copy(data, shape, dtype, step):
    values = data.draw(stacks(shape, dtype)).T[:: step or 1]
    out = np.empty(values.shape, dtype)
    compiled.copy(values, out)
    assert out.tobytes() == values.tobytes()


def test_buffers_that_do_not_fit_are_refused():
    native, values, out = compiled._native, np.zeros(6, "f4"), np.zeros(18)
    for kernel, *arguments in [
        (native.moments, len(SETS), values, "f", b"", out),
        (native.moments, 0, values, "x", b"", out),
        (native.moments, 0, values, "T", b"short", out),
        (native.moments, 0, values[:5], "f", b"", out),
        (native.moments, 0, values, "f", b"", out[:17]),
        (native.differences, 0, values, "f", b"", values[:3], "f", b"", 0, 0, out[:11]),
        (native.count_bins, 0, values, "f", b"", np.arange(4.0), out),
        (native.copy_matrix, values.reshape(2, 3).T, out),
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            kernel(*arguments)
