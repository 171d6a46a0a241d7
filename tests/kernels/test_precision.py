"""Layers and attention in narrower numbers: their stated bounds, their special rows, and `take`."""

import copy

import numpy as np
import pytest

from autotune.ops import Conv2d
from autotune.ops.attention.attention import attended
from tests.tools import normal

NARROW = ("int16", "int8", "int4")


def gaussian_bound(precision, terms):
    return {"int16": 2e-5 * max(terms, 64) ** 0.5, "int8": 2e-2, "int4": 0.11}[precision]


def any_bound(precision, terms):
    """As a share of the product of two norms."""
    steps = {"int16": (65532, 65532), "winograd": (16382, 7280), "int8": (254, 254)}
    first, second = (terms**0.5 / n for n in steps[precision]) if precision in steps else (0.023, 1 / 3)
    return (1 + first) * (1 + second) - 1 + 2**-20


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def awkward_rows(random, terms):
    spike, rows = np.zeros(terms), random.standard_normal((3, terms))
    spike[random.integers(terms)] = 3
    return [*rows, spike, spike + 0.187, np.ones(terms), -np.ones(terms), np.sign(rows[0]), rows[1] ** 5]


@pytest.mark.parametrize("precision", NARROW)
@pytest.mark.parametrize("terms", [1, 2, 31, 34, 64, 333, 5000, 140_001])
def test_a_linear_layer_keeps_both_bounds(k, precision, terms):
    random = np.random.default_rng(terms)
    weight = np.float32(awkward_rows(random, terms))
    x = np.concatenate([weight * np.float32(size) for size in (1, 1e30 / terms, 1e-30)])
    found, x, weight = k.Linear(weight, precision=precision)(x), x.astype(float), weight.astype(float)
    norms = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1))
    assert (np.abs(found - x @ weight.T) <= any_bound(precision, terms) * norms).all()
    if terms < 10_000:
        x, weight = normal(40, terms, seed=1), normal(70, terms, seed=2)
        found = k.Linear(weight, precision=precision)(x)
        assert distance(found, x.astype(float) @ weight.T) <= gaussian_bound(precision, terms)


@pytest.mark.parametrize("precision", NARROW[:2])
@pytest.mark.parametrize("seed", range(14))
def test_a_convolution_keeps_both_bounds(k, precision, seed):
    random = np.random.default_rng(seed)
    channels, side = [(1, 7), (3, 7), (5, 2), (40, 3), (64, 3), (131, 3), (33, 1)][seed % 7]
    options = {"padding": side // 2} if seed < 7 else {"stride": 2, "dilation": int(random.integers(1, 3))}
    problem, terms = Conv2d((3, 19, 17, channels), 24, side, **options), channels * side**2
    x, weight = normal(3, 19, 17, channels, seed=seed), normal(24, channels, side, side, seed=seed + 1)
    found = k.Conv2d(weight, precision=precision, **options)(x)
    assert distance(found, problem.product(x.astype(float), weight)) <= gaussian_bound(precision, terms)

    weight[0], weight[1], x[0], x[1] = 1, np.sign(weight[1]), 1e30, x[1] ** 5 * np.float32(1e-30)
    layer, wide = k.Conv2d(weight, precision=precision, **options), x.astype(float)
    windows = np.sqrt(problem.product(wide**2, np.ones_like(weight)).max((1, 2, 3), keepdims=True))
    sizes = np.maximum(windows, np.abs(wide).max((1, 2, 3), keepdims=True))
    kind = "winograd" if precision == "int16" and channels >= 64 and seed < 7 else precision
    bound = any_bound(kind, terms) * sizes * np.linalg.norm(weight.reshape(24, -1), axis=1)
    assert (np.abs(layer(x) - problem.product(wide, weight)) <= bound).all()
    nchw = k.Conv2d(weight, precision=precision, layout="nchw", **options)
    np.testing.assert_array_equal(nchw(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1), layer(x))


@pytest.mark.parametrize(
    ("precision", "window"), [*((x, ()) for x in NARROW), *((x, (3, 3)) for x in NARROW[:2])]
)
def test_a_special_row_or_image_stands_alone(k, precision, window):
    kind, bias = k.Conv2d if window else k.Linear, normal(21)
    layer = kind(normal(21, 70, *window), bias, activation="relu", precision=precision)
    x = normal(6, *[8] * len(window), 70)
    alone = layer(x[:1])
    x[1], x[2], x[3, ..., 69], x[4, ..., 0], x[5, ..., 40] = 0, 1e30, np.nan, np.inf, -np.inf
    found = layer(x)
    np.testing.assert_array_equal(found[:1], alone)
    assert (found[1] == bias.clip(0)).all() and np.isfinite(found[2]).all() and np.isnan(found[3:]).all()


def test_int16_attention(k):
    q, keys, v = normal(3, 2, 4, 70, 33)
    call = k.attention.bind(q, keys, v, causal=True, precision="int16")
    assert call.variant["precision"] == "int16"
    assert 1e-6 < distance(call(), attended(q, keys, v, causal=True)) < gaussian_bound("int16", 33)
    q[0, 0, 3, 0] = np.nan
    assert np.argwhere(np.isnan(call()).any(3)).tolist() == [[0, 0, 3]]
    assert k.attention.bind(q[:, :, :1], keys, v, precision="int16").variant["precision"] == "float32"


def test_a_variant_says_its_precision(k):
    x = normal(1, 8, 8, 64)
    assert k.Linear(normal(5, 64), precision="int4").bind(x).variant["precision"] == "int4"
    dense = k.Conv2d(normal(64, 64, 3, 3), padding=1, precision="int16").bind(x).variant
    assert (dense["precision"], dense["algorithm"]) == ("int16", "winograd2")
    weight = normal(64, 1, 3, 3)
    depthwise = k.Conv2d(weight, groups=64, precision="int8").bind(x)
    assert depthwise.variant["precision"] == "float32"
    np.testing.assert_array_equal(depthwise(), k.Conv2d(weight, groups=64)(x))


def test_a_batch_norm_is_folded_before_the_weights_are_rounded(k):
    x, weight, norm = normal(1, 9, 9, 8), normal(6, 8, 3, 3), k.BatchNorm(normal(6), normal(6) ** 2 + 0.01)
    assert distance(k.Conv2d(weight, batchnorm=norm, precision="int16")(x), norm(k.Conv2d(weight)(x))) < 2e-4


@pytest.mark.parametrize("precision", ["float32", *NARROW])
def test_a_layer_is_cut_saved_and_copied(k, precision, tmp_path):
    x, indices = normal(5, 515), [299, 0, 7, 7, -2, *range(100, 170)]
    layer = k.Linear(normal(300, 515), normal(300), activation="relu", precision=precision)
    layer.save(tmp_path / "layer")
    share = {"float32": 1, "int16": 1 / 2, "int8": 1 / 4, "int4": 1 / 5.5}[precision]
    assert (tmp_path / "layer").stat().st_size < 1.1 * share * 300 * 515 * 4
    expected = layer(x)
    layer.save(tmp_path / "packed")
    for twin in (
        layer,
        k.load_layer(tmp_path / "layer"),
        k.load_layer(tmp_path / "packed"),
        copy.deepcopy(layer),
    ):
        np.testing.assert_array_equal(twin(x), expected)
        np.testing.assert_array_equal(twin.take(indices)(x), expected[:, indices])
    np.testing.assert_array_equal(layer.take(np.uint8([9, 4, 2])).take([2])(x), expected[:, [2]])
    assert layer.take([])(x).shape == (5, 0) and layer(x[:0]).shape == (0, 300)


def test_a_quantized_layer_is_cut_too(k):
    layer = k.QLinear(np.int8(normal(9, 40) * 30), np.arange(9) / 9, normal(9), input=k.Quant(0.1, 3))
    x = np.int8(normal(3, 40) * 30)
    np.testing.assert_array_equal(layer.take([8, 1])(x), layer(x)[:, [8, 1]])


def test_empty_weights(k):
    assert k.Linear(normal(3, 0), np.float32([1, 2, 3]), precision="int8")(normal(1, 0)).tolist() == [
        [1, 2, 3]
    ]
    assert k.Linear(normal(0, 3), precision="int4")(normal(2, 3)).shape == (2, 0)


def test_bad_options_are_named(k):
    layer, q = k.Linear(normal(3, 4), precision="int8"), normal(1, 1, 8, 8)
    for error, message, call in (
        (ValueError, "'float16', expected one of", lambda: k.Linear(normal(3, 4), precision="float16")),
        (ValueError, "precision is 8", lambda: k.Linear(normal(3, 4), precision=8)),
        (ValueError, "'int4', expected one of", lambda: k.Conv2d(q, precision="int4")),
        (ValueError, "'int8', expected one of", lambda: k.attention(q, q, q, precision="int8")),
        (ValueError, "index 3 is out of range for 3", lambda: layer.take([0, 3])),
        (ValueError, "index -4 is out of range", lambda: layer.take([-4])),
        (ValueError, "out of range", lambda: layer.take(np.uint64([2**64 - 1]))),
        (ValueError, "one dimension", lambda: layer.take([[0]])),
        (TypeError, "expected integers", lambda: layer.take([0.0])),
        (TypeError, "expected integers", lambda: layer.take([True])),
    ):
        with pytest.raises(error, match=message):
            call()
