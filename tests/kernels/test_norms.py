"""layer_norm and rms_norm through the Python API, against the bound in docs/numerics.md."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tools import normal

U = 2.0**-24
EPS = {"layer_norm": 1e-5, "rms_norm": 1e-6}

each_norm = pytest.mark.parametrize("op", EPS)


def assert_within_bound(op, y, x, weight=1.0, bias=0.0, eps=None):
    x = x.astype(np.float64)
    if op == "layer_norm":
        x = x - x[..., :1]  # exact, so that the reference does not cancel either
        x = x - x.mean(-1, keepdims=True)
    z = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + (EPS[op] if eps is None else eps))
    expected = z * weight + bias
    bound = 64 * U * (np.abs(z) + (op == "layer_norm")) * np.abs(weight) + 2 * U * np.abs(expected) + 1e-37
    assert (y.shape, y.dtype) == (x.shape, np.float32)
    assert (np.abs(y - expected) <= bound).all()


@each_norm
@given(
    shape=st.lists(st.integers(1, 5), max_size=2),
    columns=st.integers(1, 150) | st.sampled_from([384, 1025, 4099]),
    mean=st.sampled_from([0, 0.9, -3, 1e3, 6.5e4, -1e7]),
    scale=st.sampled_from([1, 1e-3, 50, 1e-25, 1e20]),
    present=st.tuples(st.booleans(), st.booleans()),
)
def test_any_rows_are_within_the_bound(_module, op, shape, columns, mean, scale, present):
    x = ((normal(*shape, columns) + np.float64(mean)) * scale).astype(np.float32)
    names = ("weight", "bias") if op == "layer_norm" else ("weight",)
    given = {name: normal(columns, seed=seed + 1) for seed, name in enumerate(names) if present[seed]}
    assert_within_bound(op, getattr(_module, op)(x, **given), x, **given)


def test_a_large_mean_does_not_cancel(k):
    edge = float(1 / (Fraction(2, 3) + Fraction(1, 10**5))) ** 0.5
    assert k.layer_norm(np.float32([65000, 65001, 65002])) == pytest.approx([-edge, 0, edge], abs=3e-7)
    x = np.float32(2**24 - 2) + np.float32([[0, 1] * 500])
    assert k.layer_norm(x, eps=0).tolist() == [[-1, 1] * 500]


@each_norm
def test_an_outlier_a_long_row_and_the_largest_floats(k, op):
    for x in (np.float32([1e6, *normal(767)]), normal(1 << 20) + 2, np.float32([3e38, -3e38, 3e38, 1])):
        assert_within_bound(op, getattr(k, op)(x), x)
    tiny = normal(40) * np.float32(1e-40)
    assert_within_bound(op, getattr(k, op)(tiny, eps=0), tiny, eps=0)


def test_a_constant_row_gives_the_bias(k):
    bias = normal(37)
    for value in (0, 0.1, -65000.3, 3e38):
        assert k.layer_norm(np.full((3, 37), value, np.float32), bias, bias).tolist() == [bias.tolist()] * 3
    assert not k.rms_norm(np.zeros(5, np.float32)).any()


@each_norm
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_spoils_its_own_row_alone(k, op, special):
    x = normal(9, 70)
    clean = getattr(k, op)(x)
    x[4, 69] = special
    y = getattr(k, op)(x)
    assert np.delete(y, 4, 0).tolist() == np.delete(clean, 4, 0).tolist()
    assert np.isnan(y[4, 69:] if (op, special) == ("rms_norm", np.inf) else y[4]).all()


@each_norm
def test_views_empty_arrays_and_work_in_place(k, op):
    norm, x, weight = getattr(k, op), normal(33, 50), normal(100)[::2]
    assert_within_bound(op, norm(x.T[::-1]), x.T[::-1])
    for shape in ((0, 4), (4, 0)):
        assert norm(np.empty(shape, np.float32)).shape == shape
    expected = norm(x, weight)
    assert norm.bind(x, weight.copy(), out=x)() is x
    assert x.tolist() == expected.tolist()
    expected = norm(x, x[0].copy())
    assert norm(x, x[0], out=x).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": np.float32(1)}, ValueError, r"x has shape \(\)"),
        ({"x": np.ones(3)}, TypeError, "x has dtype float64"),
        ({"weight": normal(4)}, ValueError, r"weight has shape \(4,\), expected \(3,\)"),
        ({"weight": np.float32(2)}, ValueError, r"weight has shape \(\)"),
        ({"bias": normal(1, 3)}, ValueError, r"bias has shape \(1, 3\)"),
        ({"eps": -1}, ValueError, "eps is -1"),
        ({"eps": np.nan}, ValueError, "eps is nan"),
        ({"eps": "1"}, TypeError, "eps is '1'"),
    ],
)
def test_a_mistake_is_named(k, arguments, error, message):
    with pytest.raises(error, match=message):
        k.layer_norm(**{"x": normal(2, 3), **arguments})
