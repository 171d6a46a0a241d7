"""sum, max, min and max_abs."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

EXPECTED = {"sum": np.sum, "max": np.max, "min": np.min, "max_abs": lambda x, *a, **o: np.abs(x).max(*a, **o)}


@pytest.mark.parametrize("name", EXPECTED)
def test_any_axes_and_a_nan(k, name):
    x = np.random.default_rng(0).integers(-99, 99, (3, 300, 2, 5)).astype(np.float32)
    x[1, 17, 1, 3] = np.nan
    for axes in (None, *(each for n in range(4) for each in itertools.combinations(range(4), n))):
        assert_array_equal(getattr(k, name)(x, axes, keepdims=True), EXPECTED[name](x, axes, keepdims=True))


@pytest.mark.parametrize(("name", "value"), [("sum", 0), ("max", -np.inf), ("min", np.inf), ("max_abs", 0)])
def test_no_elements_give_the_identity(k, name, value):
    for shape, axes in (((2, 0), 1), ((0, 2), 0), ((0, 2, 3), (0, 2))):
        assert getattr(k, name)(np.ones(shape, np.float32), axes).tolist() == [value] * 2


def test_a_star_import_leaves_pythons_own_alone(k):
    assert {"max", "min", "sum", "max_abs"}.intersection(k.__all__) == {"max_abs"}
