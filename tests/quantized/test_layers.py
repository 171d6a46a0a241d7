"""QLinear and QConv2d."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from autotune.ops import Function
from tests.quantized.tools import DTYPES, assert_rounded, centred, quants, real, saturated
from tests.references import convolve, in_layout
from tests.tools import normal, random_bytes, saved_layouts, target

CLAMPS = {None: (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6), ("clip", 0.25, 1.5): (0.25, 1.5)}
PAIRS, WIDE_PAIRS, QUADS = 0x22, 0x42, 0x44  # the low bits of a saved layout's detail
sizes = st.integers(0, 9) | st.integers(1, 140)


def pairs(most):
    return st.tuples(st.integers(1, most), st.integers(1, most))


def weights(largest_share, *shape):
    """Only the large ones can make a pair that clips pmaddubsw."""
    values, large = random_bytes("int8", *shape), np.random.default_rng(shape).random(shape) < largest_share
    return np.where(large, np.where(values < 0, -128, 127), values // 2).astype(np.int8)


@st.composite
def epilogues(draw):
    return {
        "input": draw(quants()),
        "output": draw(st.none() | quants()),
        "residual": draw(st.none() | quants()),
        "activation": draw(st.sampled_from(list(CLAMPS))),
        "bias": draw(st.sampled_from([None, np.float32, np.int32])),
        "per_channel": draw(st.booleans()),
        "large": draw(st.sampled_from([0, 0.005, 1])),
        "at_start": draw(st.booleans()),
    }


def check(k, kind, drawn, x_shape, weight_shape, multiply, arrange=np.asarray, **options):
    """Against the steps of docs/numerics.md, and float64. `multiply` puts the channels last."""
    qx, qo, qr = (drawn[name] and k.Quant(*drawn[name]) for name in ("input", "output", "residual"))
    x, weight = random_bytes(qx.dtype, *x_shape), weights(drawn["large"], *weight_shape)
    sums = multiply(centred(x, qx), weight)
    scale = (1 + np.abs(normal(len(weight)) if drawn["per_channel"] else normal())) / np.float32(2000)
    step, unit = qx.scale * np.float64(scale), qo.scale if qo else 1.0
    bias = drawn["bias"] and (
        normal(len(weight), seed=1) * (9999 if drawn["bias"] is np.int32 else 1)
    ).astype(drawn["bias"])
    real_bias = 0.0 if bias is None else bias * step if bias.dtype == np.int32 else np.float64(bias)
    steps = np.float32(sums) * np.float32(step / unit) + np.float32(real_bias / unit)
    values = sums * step + real_bias
    if qr:
        residual = random_bytes(qr.dtype, *sums.shape, seed=2)
        steps, values = (
            steps + np.float32(centred(residual, qr)) * np.float32(qr.scale / unit),
            values + real(residual, qr),
        )

    def placed(array):
        return guarded_copy(arrange(array), at_start=drawn["at_start"])

    layer = kind(
        weight, scale, bias, input=qx, output=qo, residual=qr, activation=drawn["activation"], **options
    )
    out = placed(np.full(sums.shape, 91, qo.dtype if qo else np.float32))
    layer(placed(x), residual=qr and placed(residual), out=out)
    low, high = CLAMPS[drawn["activation"]]
    if qo:
        assert_array_equal(out, arrange(saturated(np.clip(np.float64(steps), low / unit, high / unit), qo)))
        assert_rounded(out, arrange(np.clip(values, low, high)), qo)
    else:
        assert_array_equal(out, arrange(np.clip(steps, low, high)))


@given(
    rows=array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=6),
    n=sizes,
    depth=sizes | st.integers(500, 1100),
    drawn=epilogues(),
)
def test_linear_follows_the_documented_steps(k, rows, n, depth, drawn):
    check(k, k.QLinear, drawn, (*rows, depth), (n, depth), lambda x, weight: x @ weight.T)


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize(
    "channels",  # groups, then the inputs and outputs of each
    [
        st.tuples(st.sampled_from([1, 1, 2, 5]), st.integers(0, 37), st.integers(0, 37)),
        st.tuples(st.integers(2, 110), st.just(1), st.sampled_from([1, 1, 2, 3])),
    ],
    ids=["dense", "depthwise"],
)
@given(
    data=st.data(),
    batch=st.sampled_from([1, 2, 0]),
    slack=st.tuples(st.integers(0, 5), st.integers(0, 17)),
    kernel=pairs(5),
    window=st.tuples(pairs(3), st.just((0,) * 4) | st.tuples(*[st.integers(0, 4)] * 4), pairs(3)),
    drawn=epilogues(),
)
def test_conv2d_of_any_geometry(k, layout, channels, data, batch, slack, kernel, window, drawn):
    (groups, inputs, outputs), (stride, padding, dilation) = data.draw(channels), window
    size = [max(0, (kernel[i] - 1) * dilation[i] + 1 - sum(padding[i::2])) + slack[i] for i in (0, 1)]
    check(
        k,
        k.QConv2d,
        drawn,
        (batch, *size, groups * inputs),
        (groups * outputs, inputs, *kernel),
        lambda x, weight: in_layout(convolve(x.transpose(0, 3, 1, 2), weight, *window, groups), "nhwc"),
        lambda array: in_layout(array.transpose(0, 3, 1, 2), layout),
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        layout=layout,
    )


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@settings(max_examples=40)
@given(
    shape=st.tuples(st.integers(0, 3), st.integers(6, 11), st.integers(6, 11), st.integers(32, 70)),
    outputs=st.integers(16, 70),
    padding=st.tuples(*[st.integers(0, 3)] * 4),
    drawn=epilogues(),
)
def test_conv2d_of_shapes_that_default_to_winograd(k, layout, shape, outputs, padding, drawn):
    check(
        k,
        k.QConv2d,
        drawn,
        shape,
        (outputs, shape[3], 3, 3),
        lambda x, w: in_layout(convolve(x.transpose(0, 3, 1, 2), w, (1, 1), padding, (1, 1), 1), "nhwc"),
        lambda array: in_layout(array.transpose(0, 3, 1, 2), layout),
        padding=padding,
        layout=layout,
    )


@pytest.mark.parametrize("groups", [1, 24])
@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_an_image_of_many_bands(k, layout, groups):
    q, x, weight = (
        k.Quant(1, 7),
        random_bytes("int8", 1, 24, 150, 301),
        weights(0.005, 24, 24 // groups, 3, 1),
    )
    y = k.QConv2d(weight, 1, input=q, stride=(1, 9), padding=(40, 0), groups=groups, layout=layout)
    expected = convolve(centred(x, q), weight, (1, 9), (40, 0, 40, 0), (1, 1), groups)
    assert_array_equal(y(guarded_copy(in_layout(x, layout))), in_layout(expected, layout))


@pytest.mark.parametrize("groups", [1, 32])
def test_padding_takes_the_zero_point(k, groups):
    layer = k.QConv2d(
        np.ones((32, 32 // groups, 3, 3), np.int8), 1, input=k.Quant(1, -77), padding=2, groups=groups
    )
    assert not layer(np.full((1, 2, 2, 32), -77, np.int8)).any()


@pytest.mark.parametrize(
    ("zero_point", "dtype", "longest"),
    [
        (0, "int8", 131071),
        (128, "uint8", 131071),
        (0, "uint8", 65793),
        (127, "int8", 65793),
        (-3, "int8", 129055),
    ],
)
@pytest.mark.parametrize("row", [[-128, -128], [127, 127], [-64, -64], [127, -128], [-128, 0]], ids=str)
def test_extreme_values_are_exact_up_to_the_longest_sum(k, zero_point, dtype, longest, row):
    q, weight = k.Quant(1, zero_point, dtype), np.tile(np.int8(row), (3, longest // 2 + 1))
    x = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max]], dtype).repeat(longest, 1)
    assert_array_equal(k.QLinear(weight[:, 1:], 1, input=q)(x), np.float32(centred(x, q) @ weight[:, 1:].T))
    with pytest.raises(ValueError, match=f"K is {longest + 1}, expected at most {longest}"):
        k.QLinear(weight, 1, input=q)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_pair_of_weights_is_exact_on_the_largest_input(k, dtype):
    """One pair to a filter, among enough zeros that packing lists those which would clip."""
    weight = np.zeros((1 << 16, 64), np.int8)
    weight[:, 2:4] = np.arange(1 << 16, dtype=np.uint16).view(np.int8).reshape(-1, 2)
    x = np.full(64, np.iinfo(dtype).max, dtype)
    assert_array_equal(k.QLinear(weight, 1, input=k.Quant(1, 0, dtype))(x), weight.sum(1) * int(x[0]))


@pytest.mark.only_if(target().isa.dot4 == "clipping", reason="this CPU's dot step does not clip")
@pytest.mark.parametrize(
    ("large", "rows", "kgroups"),
    [(0, 48, {QUADS}), (0.005, 48, {QUADS}), (1, 47, {QUADS, PAIRS}), (1, 48, {QUADS, WIDE_PAIRS})],
)
def test_packing_falls_back_to_pairs_only_if_many_weights_would_clip(k, tmp_path, large, rows, kgroups):
    x, weight = random_bytes("uint8", rows, 256), weights(large, 200, 256)
    layer = k.QLinear(weight, 1, input=k.Quant(1, 0, np.uint8))
    call = layer.bind(x)
    assert_array_equal(call(), x.astype(np.int64) @ weight.T)
    assert call.variant["cell"] == "quads"
    layer.save(tmp_path / "layer")
    assert {layout.detail & 0x7F for layout in saved_layouts((tmp_path / "layer").read_bytes())} == kgroups


def test_a_bias_near_two_to_the_31_does_not_wrap(k):
    weight, bias = np.int8([[127] * 64, [-127] * 64]), np.int32([2147269101, -2147269101])
    layer = k.QLinear(weight, 3e-10, bias, input=k.Quant(1, 0, np.uint8), output=k.Quant(1))
    assert layer(np.full(64, 255, np.uint8)).tolist() == [1, -1]


def test_extreme_scales_saturate_or_vanish(k):
    x, weight, scales = np.int8([[-1], [0], [1]]), np.ones((3, 1), np.int8), np.float32([0, 1e-33, 1e38])
    y = k.QLinear(weight, scales, input=k.Quant(9), output=k.Quant(1e-9, 5))(x)
    assert y.tolist() == [[5, 5, -128], [5, 5, 5], [5, 5, 127]]


def test_a_tiny_scale_reaches_a_float32_output(k):
    assert_allclose(k.QLinear(np.int8([[3]]), 1e-30, input=k.Quant(0.01))(np.int8([2])), 6e-32, rtol=1e-6)


@pytest.mark.parametrize("activation", ["silu", "gelu", "sigmoid", "hardswish", "tanh", "negative"])
@pytest.mark.parametrize("groups", [1, 37])
def test_an_activation_sees_the_real_value(k, activation, groups):
    qx, qo = k.Quant(0.03, -3), k.Quant(0.021, 101, np.uint8)
    x, weight, bias = random_bytes("int8", 2, 37, 9, 5), weights(0, 37, 37 // groups, 1, 3), normal(37)
    values = convolve(real(x, qx), weight, (1, 1), (0, 1, 0, 1), (1, 1), groups) / 512 + bias[:, None, None]
    expected = Function(activation, x.shape).reference(values + real(x, qx))
    options = {"input": qx, "residual": qx, "padding": (0, 1), "groups": groups, "layout": "nchw"}
    y, floats = (
        k.QConv2d(weight, 1 / 512, bias, activation=activation, output=q, **options)(x, residual=x)
        for q in (qo, None)
    )
    assert_rounded(y, expected, qo)
    assert_allclose(floats, expected, atol=2e-5)


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("activation", [None, "silu"])
@pytest.mark.parametrize("groups", [1, 37])
def test_out_may_be_the_input_or_the_residual(k, groups, activation, layout):
    q, x = k.Quant(0.03, -3), random_bytes("int8", 1, 37, 37, 37)
    options = {"padding": 1, "groups": groups, "activation": activation, "layout": layout}
    layer = k.QConv2d(weights(0, 37, 37 // groups, 3, 3), 1e-3, input=q, output=q, residual=q, **options)
    expected, residual = layer(x, residual=x), x.copy()
    assert_array_equal(layer.bind(x, residual=residual, out=residual)(), expected)
    assert_array_equal(layer(x, residual=x, out=x), expected)


def test_sums_of_nothing_give_the_bias(k):
    layer = k.QLinear(
        np.zeros((3, 0), np.int8), 1, np.float32([1, 2, 3]), input=k.Quant(1, 9), output=k.Quant(0.5)
    )
    assert layer(np.zeros((2, 0), np.int8), out=guarded((2, 3), np.int8)).tolist() == [[2, 4, 6]] * 2
    assert layer(np.zeros((1, 0, 0), np.int8)).shape == (1, 0, 3)


def test_bad_arguments_are_explained(k):
    q, w = k.Quant(1), np.ones((2, 3), np.int8)
    plain, with_residual = k.QLinear(w, 1, input=q), k.QLinear(w, 1, input=q, residual=q)
    for call, error, message in (
        (lambda: k.QLinear(np.uint8(w), 1, input=q), TypeError, "weight has dtype uint8, expected int8"),
        (lambda: k.QLinear(w, "1", input=q), TypeError, "weight_scale has dtype"),
        (
            lambda: k.QLinear(w, [1, 2, 3], input=q),
            ValueError,
            r"weight_scale has shape \(3,\), expected \(2,\)",
        ),
        (lambda: k.QLinear(w, [], input=q), ValueError, r"weight_scale has shape \(0,\)"),
        (lambda: k.QLinear(w, [1, -2], input=q), ValueError, "weight_scale holds -2"),
        (lambda: k.QLinear(w, np.nan, input=q), ValueError, "weight_scale holds nan"),
        (
            lambda: k.QLinear(w, 1, np.zeros(2), input=q),
            TypeError,
            "bias has dtype float64, expected float32 or int32",
        ),
        (lambda: k.QLinear(w, 1, input=None), TypeError, "input is None, expected a Quant"),
        (lambda: k.QLinear(w, 1, input=q, residual=True), TypeError, "residual is True, expected a Quant"),
        (lambda: k.QConv2d(w, 1, input=q), ValueError, r"weight has shape \(2, 3\)"),
        (lambda: plain(np.uint8(w)), TypeError, "x has dtype uint8, expected int8"),
        (lambda: plain(w, out=w[:, :2]), TypeError, "out has dtype int8, expected float32"),
        (lambda: plain(w, residual=w[:, :2]), ValueError, "made without a quant for it"),
        (
            lambda: with_residual(w, residual=normal(2, 2)),
            TypeError,
            "residual has dtype float32, expected int8",
        ),
    ):
        with pytest.raises(error, match=message):
            call()
