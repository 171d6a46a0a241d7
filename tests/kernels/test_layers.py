"""Batch norm, fused activations and transposed convolution through the Python API."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from autotune.ops import FUNCTIONS
from tests.references import convolve, convolve_transposed, in_layout
from tests.tools import integers, normal

UNARY = [name for name, function in FUNCTIONS.items() if len(function.arguments) == 1]
layouts = pytest.mark.parametrize("layout", ["nhwc", "nchw"])


def statistics(channels):
    """Mean, variance, weight and bias."""
    mean, spread, weight, bias = (normal(channels, seed=seed) for seed in range(4))
    return mean, np.abs(spread), weight, bias


def normalized(x, mean, var, weight, bias, eps=1e-5):
    """The two terms of the result, with channels on axis 1."""
    mean, var, weight, bias = (
        array.astype(np.float64).reshape(-1, *[1] * (x.ndim - 2)) for array in (mean, var, weight, bias)
    )
    return (x - mean) / np.sqrt(var + eps) * weight, bias


@pytest.mark.parametrize("activation", [*UNARY, ("clip", -0.5, 0.25), ("leaky_relu", 0.1)], ids=str)
def test_a_fused_activation_is_the_function_of_the_plain_result(k, activation):
    name, *parameters = (activation,) if isinstance(activation, str) else activation
    x, w, bias = normal(2, 11, 13, 19), normal(19, 19, 3, 3) / 16, normal(19)
    layers = [
        lambda **option: k.Linear(w[..., 0, 0], bias, **option),
        lambda **option: k.Conv2d(w, bias, padding=1, **option),
        lambda **option: k.Conv2d(w, bias, stride=2, **option),
        lambda **option: k.Conv2d(w[:, :1], bias, groups=19, **option),
        lambda **option: k.Conv2d(w[:, :11], bias, layout="nchw", **option),
        lambda **option: k.ConvTranspose2d(w, bias, stride=(2, 4), **option),
        lambda **option: k.BatchNorm(*statistics(19), **option),
        lambda **option: k.BatchNorm(*statistics(11), layout="nchw", **option),
    ]
    for make in layers:
        assert_array_equal(make(activation=activation)(x), getattr(k, name)(make()(x), *parameters))


@layouts
@given(
    batch=st.integers(0, 3),
    channels=st.integers(0, 70),
    rest=array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=9),
    in_place=st.booleans(),
)
def test_batch_norm_of_any_shape(k, layout, batch, channels, rest, in_place):
    x = normal(batch, channels, *rest)
    scaled, bias = normalized(x, *statistics(channels), eps=0.01)
    stored = guarded_copy(in_layout(x, layout))
    out = stored if in_place else guarded(stored.shape)
    k.BatchNorm(*statistics(channels), eps=0.01, layout=layout)(stored, out=out)
    allowed = in_layout(5 * 2.0**-24 * (np.abs(scaled) + np.abs(bias)), layout)
    assert np.all(np.abs(out - in_layout(scaled + bias, layout)) <= allowed)


def test_batch_norm_subtracts_the_mean_first(k):
    norm = k.BatchNorm(np.float32([1e8]), np.float32([0]))
    assert norm(np.full((3, 37, 1), 1e8, np.float32)).tolist() == [[[0]] * 37] * 3


def test_nan_passes_through_batch_norm_and_its_clamp(k):
    norm = k.BatchNorm(np.float32([1]), np.float32([4]), eps=0, activation="relu")
    assert_array_equal(norm(np.float32([[np.nan], [-1], [5], [np.inf]])).ravel(), [np.nan, 0, 2, np.inf])


@layouts
@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize("transposed", [False, True])
def test_batch_norm_folds_in_before_the_residual(k, layout, groups, transposed):
    kind, loops = (k.ConvTranspose2d, convolve_transposed) if transposed else (k.Conv2d, convolve)
    x, bias = normal(2, 6, 7, 5), normal(18, seed=7)
    weight = normal(6, 18 // groups, 3, 2) if transposed else normal(18, 6 // groups, 3, 2)
    options = {"stride": (2, 1), "padding": (1, 0, 0, 1), "dilation": (1, 1), "groups": groups}
    expected = sum(normalized(loops(x, weight, **options) + bias[:, None, None], *statistics(18)))
    residual = normal(*expected.shape)
    layer = kind(
        weight, bias, batchnorm=k.BatchNorm(*statistics(18)), activation="relu", layout=layout, **options
    )
    actual = layer(in_layout(x, layout), residual=in_layout(residual, layout))
    assert_allclose(actual, in_layout(np.maximum(expected + residual, 0), layout), rtol=1e-5, atol=1e-4)


def test_a_bad_batch_norm_is_named(k):
    mean, var, *_ = statistics(4)
    x, weight = normal(2, 4), normal(4, 4, 1, 1)
    for error, message, mistake in [
        (ValueError, r"var has shape \(3,\), expected \(4,\)", lambda: k.BatchNorm(mean, var[:3])),
        (ValueError, "eps is -1", lambda: k.BatchNorm(mean, var, eps=-1)),
        (ValueError, r"x has shape \(4, 2\)", lambda: k.BatchNorm(mean, var)(x.T)),
        (ValueError, "no residual", lambda: k.BatchNorm(mean, var)(x, residual=x)),
        (
            ValueError,
            "4 channels, expected 3",
            lambda: k.Conv2d(weight[:3], batchnorm=k.BatchNorm(mean, var)),
        ),
        (TypeError, "batchnorm is a tuple", lambda: k.Conv2d(weight, batchnorm=(mean, var))),
        (
            ValueError,
            "without an activation",
            lambda: k.Conv2d(weight, batchnorm=k.BatchNorm(mean, var, activation="relu")),
        ),
    ]:
        with pytest.raises(error, match=message):
            mistake()


@pytest.mark.parametrize(
    ("taps", "options", "expected"),
    [
        ([1, 1], {"stride": (1, 2), "output_padding": (0, 1)}, [11, 11, 12, 12, 10]),
        ([3], {"stride": (1, 3)}, [13, 10, 10, 16]),
        ([3, 5], {"stride": (1, 2), "dilation": 2}, [13, 10, 21, 10, 20]),
        ([3, 5], {"dilation": 3, "output_padding": (0, 2)}, [13, 16, 10, 15, 20, 10, 10]),
        ([3, 5], {"stride": (1, 2), "padding": (0, 3, 0, 0)}, [20]),
    ],
)
def test_a_transposed_row_worked_on_paper(k, taps, options, expected):
    layer = k.ConvTranspose2d(np.float32([[[taps]]]), np.float32([10]), **options)
    assert layer(np.float32([1, 2]).reshape(1, 1, 2, 1)).ravel().tolist() == expected


def test_a_transposed_convolution_multiplies_no_inserted_zeros(k):
    # Zero times infinity would be NaN.
    y = k.ConvTranspose2d(np.float32([[[[np.inf, 1]]]]), stride=(1, 2))(np.ones((1, 1, 2, 1), np.float32))
    assert y.ravel().tolist() == [np.inf, 1, np.inf, 1]


def test_an_impossible_transposed_convolution_is_refused(k):
    with pytest.raises(ValueError, match="output_padding is 2, expected less"):
        k.ConvTranspose2d(integers(1, 1, 2, 2), stride=2, output_padding=2)
    with pytest.raises(ValueError, match="leave an output"):
        k.ConvTranspose2d(integers(1, 1, 2, 2), padding=1)(integers(1, 1, 1, 1))


@layouts
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("inputs", "outputs", "groups"), [(0, 4, 1), (0, 4, 2), (4, 0, 1), (4, 0, 4)])
def test_a_convolution_without_channels_gives_its_bias(k, layout, transposed, inputs, outputs, groups):
    weight = integers(*((inputs, outputs // groups) if transposed else (outputs, inputs // groups)), 3, 3)
    kind, bias = k.ConvTranspose2d if transposed else k.Conv2d, integers(outputs)
    y = kind(weight, bias, padding=1, groups=groups, layout=layout)(
        in_layout(integers(1, inputs, 5, 6), layout)
    )
    assert_array_equal(y, in_layout(np.broadcast_to(bias[:, None, None], (1, outputs, 5, 6)), layout))
