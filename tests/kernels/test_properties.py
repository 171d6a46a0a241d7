"""Drawn shapes and options through the Python API, against float64 NumPy."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes
from numpy.testing import assert_array_equal

from autotune.measure.comparison import mismatch
from autotune.measure.guarded import guarded, guarded_copy
from autotune.ops import FUNCTIONS, Conv2d, Function
from tests.references import convolve
from tests.tools import integers, normal

sizes = st.integers(0, 9) | st.integers(1, 140)
ACTIVATIONS = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "relu6": lambda y: np.clip(y, 0, 6),
    "negative": np.negative,
    ("clip", -2, 5): lambda y: np.clip(y, -2, 5),
    ("leaky_relu", 0.5): lambda y: np.where(y < 0, y / 2, y),
}
activations = st.sampled_from(list(ACTIVATIONS))


def assert_exact(actual, expected):
    with np.errstate(over="ignore"):
        assert_array_equal(actual, np.asarray(expected).astype(np.float32), strict=True)


def assert_within_bound(actual, expected, magnitudes, terms):
    assert (actual.shape, actual.dtype) == (np.shape(expected), np.float32)
    assert np.all(np.abs(actual - expected) <= (terms + 4) * 2.0**-24 * magnitudes + terms * 2.0**-149)


@given(data=st.data(), m=sizes, n=sizes, depth=sizes, at_start=st.booleans())
def test_matmul_is_numpys(k, data, m, n, depth, at_start):
    batches = data.draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3))
    operands = []
    for seed, (batch, matrix) in enumerate(zip(batches.input_shapes, [(m, depth), (depth, n)], strict=True)):
        form = data.draw(st.sampled_from(["matrix", "transposed", "vector"]))
        shape = {"matrix": (*batch, *matrix), "transposed": (*batch, *matrix[::-1]), "vector": (depth,)}[form]
        stored = guarded_copy(normal(*shape, seed=seed), at_start=at_start)
        operands.append(stored.mT if form == "transposed" else stored)
    a, b = (operand.astype(np.float64) for operand in operands)
    out = guarded(np.shape(a @ b), at_start=at_start)
    assert_within_bound(k.matmul(*operands, out=out), a @ b, np.abs(a) @ np.abs(b), depth)


@given(
    rows=array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=6),
    n=sizes,
    depth=sizes | st.integers(500, 1100),
    activation=activations,
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_linear_is_exact_on_small_integers(k, rows, n, depth, activation, flags):
    has_bias, has_residual, at_start = flags
    x, residual = (guarded_copy(integers(*rows, size), at_start=at_start) for size in (depth, n))
    weight, bias = integers(n, depth, seed=1), integers(n, seed=2)
    expected = x.astype(np.float64) @ weight.T + bias * has_bias + residual * has_residual
    layer = k.Linear(weight, bias if has_bias else None, activation=activation)
    out = guarded(expected.shape, at_start=at_start)
    actual = layer(x, residual=residual if has_residual else None, out=out)
    assert_exact(actual, ACTIVATIONS[activation](expected))


def pairs(high):
    return st.tuples(st.integers(1, high), st.integers(1, high))


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@given(
    batch=st.integers(0, 2),
    channels=st.tuples(st.integers(0, 5) | st.integers(1, 40), st.integers(1, 70)),
    slack=st.tuples(st.integers(0, 9), st.integers(0, 9)),
    kernel=pairs(4),
    window=st.tuples(pairs(3), st.just((0,) * 4) | st.tuples(*[st.integers(0, 4)] * 4), pairs(3)),
    groups=st.sampled_from([1, 1, 2, 5]),
    activation=activations,
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_conv2d_of_any_geometry(k, layout, batch, channels, slack, kernel, window, groups, activation, flags):
    (stride, padding, dilation), (has_residual, at_start) = window, flags
    size = [max(0, (kernel[i] - 1) * dilation[i] + 1 - sum(padding[i::2])) + slack[i] for i in (0, 1)]
    x = integers(batch, channels[0] * groups, *size)
    weight, bias = integers(channels[1] * groups, channels[0], *kernel), integers(channels[1] * groups)
    product = convolve(x, weight, *window, groups)
    residual = integers(*product.shape, seed=3)
    expected = ACTIVATIONS[activation](product + bias[:, None, None] + residual * has_residual)

    def placed(array):
        return guarded_copy(array if layout == "nchw" else array.transpose(0, 2, 3, 1), at_start=at_start)

    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups, "layout": layout}
    layer = k.Conv2d(weight, bias, activation=activation, winograd=False, **options)
    actual = layer(placed(x), residual=placed(residual) if has_residual else None, out=placed(residual * 99))
    assert_exact(actual, placed(expected))


@pytest.mark.parametrize(("stride", "padding", "dilation"), [(1, 1, 1), (2, 0, 2), (3, (40, 0, 45, 2), 1)])
def test_a_planar_image_of_many_bands(k, stride, padding, dilation):
    options = {"stride": stride, "padding": padding, "dilation": dilation, "layout": "nchw"}
    problem = Conv2d((2, 24, 150, 301), 20, 3, residual=True, **options)
    x, residual, weight, bias = arrays = problem.test_inputs(np.random.default_rng(0))
    actual = k.Conv2d(weight, bias, winograd=False, **options)(guarded_copy(x), residual=residual)
    assert_exact(actual, problem.reference(*arrays))


@given(
    shapes=mutually_broadcastable_shapes(num_shapes=3, max_dims=5, min_side=0, max_side=9).map(
        lambda drawn: drawn.input_shapes
    ),
    at_start=st.booleans(),
)
@example(shapes=((50, 1, 700), (1, 9, 1), (700,)), at_start=True)
@example(shapes=((2, 1) * 6, (1, 3) * 6, ()), at_start=False)
def test_elementwise_functions_broadcast(k, shapes, at_start):
    a, b, c = (guarded_copy(normal(*shape, seed=i), at_start=at_start) for i, shape in enumerate(shapes))
    for actual, expected in ((k.subtract(a, b), a - b), (k.clip(a, b, c), np.minimum(np.maximum(a, b), c))):
        assert_exact(actual, expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_on_special_values(k, name):
    values = np.array([np.nan, -np.inf, -3e38, -7, -1e-40, -0.0, 0, 1e-40, 0.3, 7, 3e38, np.inf], np.float32)
    grids = np.meshgrid(*[values] * len(FUNCTIONS[name].arguments))
    problem = Function(name, *(grid.shape for grid in grids[:2]))
    expected = problem.reference(*grids)
    assert mismatch(getattr(k, name)(*grids), expected, problem.allowed_error({}, grids, expected)) is None
