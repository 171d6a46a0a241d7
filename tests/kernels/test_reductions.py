"""Mean, softmax and the pools, held to the bounds of docs/numerics.md."""

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from tests.references import in_layout, pool
from tests.tools import normal

ROUNDING = 2.0**-24
shapes = array_shapes(min_dims=1, max_dims=5, max_side=5) | array_shapes(min_dims=1, max_dims=2, max_side=300)


def assert_within(actual, expected, allowed):
    assert (actual.shape, actual.dtype) == (np.shape(expected), np.float32)
    assert np.all(np.abs(actual - expected) <= allowed)


def check_mean(actual, x, axes, keepdims=False):
    expected, size = (values.mean(axes, np.float64, keepdims=keepdims) for values in (x, np.abs(x)))
    assert_within(actual, expected, 12 * len(axes) * ROUNDING * size)


def check_softmax(actual, x, axis):
    gap = x.max(axis, keepdims=True) - x.astype(np.float64)
    expected = np.exp(-gap) / np.exp(-gap).sum(axis, keepdims=True)
    assert_within(actual, expected, (26 + np.log(x.shape[axis]) + gap) * ROUNDING * expected + 1e-35)


@given(shape=shapes, mask=st.integers(0, 31), keepdims=st.booleans(), at_start=st.booleans())
@example(shape=(3, 17, 2100), mask=2, keepdims=False, at_start=False)
@example(shape=(9, 4, 9, 4, 9), mask=21, keepdims=True, at_start=False)
def test_a_mean_over_any_axes(k, shape, mask, keepdims, at_start):
    x, axes = normal(*shape) + 1, tuple(axis - len(shape) for axis in range(len(shape)) if mask >> axis & 1)
    out = guarded(x.mean(axes, keepdims=keepdims).shape, at_start=at_start)
    check_mean(
        k.mean(guarded_copy(x, at_start=at_start), axes, keepdims=keepdims, out=out), x, axes, keepdims
    )


@given(shape=shapes, axis=st.integers(0, 4), scale=st.sampled_from([0, 1, 30, 1e30]), in_place=st.booleans())
@example(shape=(3, 17, 2100), axis=1, scale=1, in_place=True)
def test_softmax_along_any_axis(k, shape, axis, scale, in_place):
    x, axis = (normal(*shape) - 5) * np.float32(scale), axis % len(shape)
    stored = guarded_copy(x)
    check_softmax(k.softmax(stored, axis, out=stored if in_place else guarded(shape)), x, axis)


@pytest.mark.parametrize(("shape", "axis"), [((2, 1_000_003), 1), ((1_000_003, 2), 0)])
def test_errors_do_not_grow_with_a_sums_length(k, shape, axis):
    # Equal terms all round the same way.
    x = np.full(shape, 0.1, np.float32)
    x[0, 0] = 0.7
    check_mean(k.mean(x, axis), x, (axis,))
    check_softmax(k.softmax(x, axis), x, axis)


@pytest.mark.parametrize("length", [3, 70])
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_of_special_values_is_pytorchs(k, axis, length):
    x, expected = np.full((5, length), -np.inf, np.float32), np.full((5, length), np.nan)
    x[0, -2:], x[1, 0], x[2, -2:], x[3, -2:] = 3e38, np.nan, (1, np.nan), (1, np.inf)
    expected[0] = [0] * (length - 2) + [0.5, 0.5]
    assert_array_equal(k.softmax(x) if axis else k.softmax(x.T, 0).T, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_keeps_its_bound_where_powers_underflow(k, axis):
    x = np.zeros((2, 4001), np.float32)
    x[:, 1:] = np.linspace(-110, -75, 4000)
    x = x if axis else x.T.copy()
    y = k.softmax(x, axis)
    check_softmax(y, x, axis)
    assert not np.signbit(y).any()


def test_a_mean_of_special_values(k):
    x = np.float32([[1, np.nan], [1, np.inf], [np.inf, -np.inf], [1, 2]])
    for actual in (k.mean(x, 1), k.mean(x.T, 0)):
        assert_array_equal(actual, [np.nan, np.inf, np.nan, 1.5])


def test_empty_arrays_and_single_numbers(k):
    empty = normal(2, 0, 3)
    assert_array_equal(k.mean(empty, 1), np.full((2, 3), np.nan, np.float32), strict=True)
    assert np.isnan(k.mean(empty, None))
    assert k.mean(empty, (0, 2)).shape == (0,)
    assert [k.softmax(empty, axis).shape for axis in range(3)] == [empty.shape] * 3
    assert k.mean(np.float32(3), None) == 3


@pytest.mark.parametrize(
    ("op", "axis", "error", "message"),
    [
        ("mean", 2, ValueError, "axis is 2, expected -2 to 1"),
        ("mean", (1, -1), ValueError, "twice"),
        ("mean", 2**70, ValueError, "too large"),
        ("mean", 1.0, TypeError, "axis is 1.0"),
        ("softmax", (0, 1), ValueError, "expected one"),
        ("softmax", None, TypeError, "axis is None"),
    ],
)
def test_a_bad_axis_is_named(k, op, axis, error, message):
    with pytest.raises(error, match=message):
        getattr(k, op)(normal(2, 3), axis)


@st.composite
def windows(draw):
    kernel, stride = (draw(st.tuples(st.integers(1, high), st.integers(1, high))) for high in (6, 4))
    padding = tuple(draw(st.integers(0, kernel[side % 2] - 1)) for side in range(4))
    return {"kernel": kernel, "stride": stride, "padding": padding, "ceil_mode": draw(st.booleans())}


@pytest.mark.parametrize(
    ("op", "own"), [("max_pool2d", {}), ("avg_pool2d", {}), ("avg_pool2d", {"count_include_pad": False})]
)
@given(
    shape=st.tuples(st.integers(0, 2), st.integers(0, 70), st.integers(1, 12), st.integers(1, 12)),
    window=windows(),
    layout=st.sampled_from(["nhwc", "nchw"]),
)
def test_a_pool_of_any_geometry(k, op, own, shape, window, layout):
    x = normal(*shape) - 1
    expected, size = (in_layout(pool(op, values, **window, **own), layout) for values in (x, np.abs(x)))
    stored = guarded_copy(in_layout(x, layout))
    assume(0 not in (expected.shape[2:] if layout == "nchw" else expected.shape[1:3]))
    actual = getattr(k, op)(stored, layout=layout, out=guarded(expected.shape), **window, **own)
    assert_within(actual, expected, 18 * ROUNDING * size * (op == "avg_pool2d"))


@pytest.mark.parametrize("op", ["max_pool2d", "avg_pool2d"])
def test_a_pool_of_many_bands_or_of_one_large_window(k, op):
    x = np.abs(normal(1, 130, 101, 67))
    for kernel, stride in (((3, 9), (2, 9)), ((101, 67), (1, 1))):
        actual = getattr(k, op)(x, kernel, stride=stride, padding=1, ceil_mode=True, layout="nchw")
        assert_allclose(actual, pool(op, x, kernel, stride, (1,) * 4, True), rtol=18 * ROUNDING)


@pytest.mark.peers
@pytest.mark.parametrize("op", ["max_pool2d", "avg_pool2d"])
def test_pools_are_pytorchs(k, op):
    torch = pytest.importorskip("torch")
    for size, kernel, stride, padding in [
        (5, 2, 2, 1),
        (6, 3, 2, 1),
        (7, 4, 3, 2),
        (1, 2, 2, 0),
        (8, 1, 3, 0),
    ]:
        x, options = normal(1, 2, size, size + 1), {"stride": stride, "padding": padding, "ceil_mode": True}
        expected = getattr(torch.nn.functional, op)(torch.from_numpy(x), kernel, **options).numpy()
        assert_allclose(getattr(k, op)(x, kernel, layout="nchw", **options), expected, atol=1e-6, strict=True)


def test_a_maximum_keeps_nan_and_minus_infinity(k):
    x = np.float32([np.nan, 1, 1, np.nan, -np.inf, -np.inf, -2, -1]).reshape(1, 1, 8, 1)
    assert_array_equal(k.max_pool2d(x, (1, 2)).ravel(), [np.nan, np.nan, -np.inf, -1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": 0}, "kernel is 0"),
        ({"kernel": 5}, "height of 4"),
        ({"kernel": 2, "stride": 0}, "stride is 0"),
        ({"kernel": 2, "padding": 2}, "padding is 2, expected less"),
    ],
)
def test_a_bad_window_is_named(k, options, message):
    with pytest.raises(ValueError, match=message):
        k.max_pool2d(normal(1, 4, 4, 1), **options)
