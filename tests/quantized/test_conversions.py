"""Quant, quantize and dequantize."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from tests.quantized.tools import DTYPES, centred, every_byte, quants, saturated
from tests.tools import normal, random_bytes

LIMITS = np.finfo(np.float32)
# Both sides of where the reciprocal is given up, and a mantissa of all ones, which is its hardest case.
SCALES = [1e-45, 1e-39, LIMITS.tiny, 2**-60, 2**-59.9, 2 - 2**-23, 1 / 3, 2**59.9, 2**60, 1e36, LIMITS.max]


def divided(x, q):
    with np.errstate(all="ignore"):
        return saturated(x / np.float32(q.scale), q)


def near_ties(scale):
    with np.errstate(over="ignore"):
        ties = ((np.arange(-260, 260) + 0.5) * scale).astype(np.float32)
    return (ties.view(np.int32)[:, None] + np.arange(-3, 4, dtype=np.int32)).view(np.float32)


def test_ties_go_to_even_before_the_zero_point_is_added(k):
    assert k.quantize(np.float32([0.25, 0.75, 1.25, 1.75]), k.Quant(0.5, 1)).tolist() == [1, 3, 3, 5]


@given(quant=quants(st.floats(2**-20, 2**20, width=32)))
def test_values_near_ties_round_as_a_float32_division_does(k, quant):
    q = k.Quant(*quant)
    assert_array_equal(k.quantize(near_ties(q.scale), q), divided(near_ties(q.scale), q), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scale", SCALES)
def test_any_float_with_any_scale(k, scale, dtype):
    q = k.Quant(scale, 3, dtype)
    special = np.float32([np.nan, -np.nan, np.inf, -np.inf, LIMITS.max, LIMITS.min, 0, -0.0, 1e-45])
    for x in (special, near_ties(q.scale), random_bytes(np.float32, 1 << 18)):
        assert_array_equal(k.quantize(x, q), divided(x, q), strict=True)
    with np.errstate(over="ignore"):
        expected = centred(every_byte(dtype), q).astype(np.float32) * np.float32(q.scale)
    assert_array_equal(k.dequantize(every_byte(dtype), q), expected, strict=True)


def test_nan_gives_the_minimum_and_infinities_saturate(k):
    x = np.float32([np.nan, -np.inf, np.inf])
    assert k.quantize(x, k.Quant(0.1, 127)).tolist() == [-128, -128, 127]
    assert k.quantize(x, k.Quant(0.1, 7, np.uint8)).tolist() == [0, 0, 255]


@pytest.mark.parametrize("at_start", [False, True])
def test_every_length_stays_within_its_arrays(k, at_start):
    q = k.Quant(0.03125, -7)
    for length in range(200):
        x, out = (
            guarded_copy(normal(length), at_start=at_start),
            guarded((length,), np.int8, at_start=at_start),
        )
        assert_array_equal(k.quantize(x, q, out=out), divided(x, q))
        assert_array_equal(k.dequantize(out, q, out=x), centred(out, q) / 32)


@pytest.mark.parametrize("offset", [0, 1, 300, 3000])
def test_the_bytes_may_lie_within_misaligned_floats(k, offset):
    q = k.Quant(0.03125, 5)
    for memory in (np.zeros(4001, np.int8)[:-1], np.zeros(4001, np.int8)[1:]):
        x, xq = memory.view(np.float32), memory[offset : offset + 1000]
        x[:] = normal(1000)
        expected = divided(x, q)
        assert_array_equal(k.quantize(x, q, out=xq), expected)
        assert_array_equal(k.dequantize(xq, q, out=x), centred(expected, q) / 32)
        with pytest.raises(ValueError, match="bind expects"):
            k.quantize.bind(x, q, out=xq)


def test_a_quant_is_a_value(k):
    q = k.Quant(np.float64([0.1]), np.uint8(200), "uint8")
    assert q == copy.deepcopy(q) == k.Quant(np.float32(0.1), 200, np.uint8)
    assert (q.scale, repr(q)) == (float(np.float32(0.1)), "Quant(0.1, 200, np.uint8)")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        *(((scale,), ValueError, "scale is .* positive") for scale in (0, -1, np.nan, np.inf, 1e-50, 1e50)),
        (("1",), TypeError, "scale is '1', expected one number"),
        (([1, 2],), TypeError, "expected one number"),
        ((1, 128), ValueError, "zero_point is 128, expected -128 to 127 for int8"),
        ((1, -1, np.uint8), ValueError, "zero_point is -1, expected 0 to 255 for uint8"),
        ((1, 0.5), TypeError, "zero_point is 0.5, expected one integer"),
        ((1, 0, np.int16), TypeError, "dtype is int16, expected int8 or uint8"),
        ((1, 0, "byte8"), TypeError, "dtype is byte8"),
    ],
)
def test_a_bad_quant_is_explained(k, arguments, error, message):
    with pytest.raises(error, match=message):
        k.Quant(*arguments)


def test_bad_arguments_are_explained(k):
    q = k.Quant(1)
    for call, message in (
        (lambda: k.quantize(np.zeros(3), q), "x has dtype float64, expected float32"),
        (lambda: k.quantize(normal(3), 0.5), "q is 0.5, expected a Quant"),
        (lambda: k.quantize(normal(3), q, out=normal(3)), "out has dtype float32, expected int8"),
        (lambda: k.dequantize(every_byte("uint8"), q), "xq has dtype uint8, expected int8"),
    ):
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.exhaustive
def test_more_than_two_to_the_31_elements(k):
    # Untouched pages of zeros cost no memory to read.
    x = np.zeros((2**24 + 3, 128), np.float32)
    x[-1] = 1
    y = k.quantize(x, k.Quant(0.5, 2))
    assert (y[:-1].min(), y[:-1].max(), y[-1].tolist()) == (2, 2, [4] * 128)
