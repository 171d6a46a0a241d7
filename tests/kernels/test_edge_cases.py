"""Inputs on which other kernel libraries have failed, with answers worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def floats(values):
    return np.array(values, np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(("name", "top"), [("relu", np.inf), ("relu6", 6)])
def test_nan_passes_through_a_clamp(k, name, top):
    x, expected = floats([np.nan, -1, 0, 1, np.inf]), [np.nan, 0, 0, 1, top]
    assert_array_equal(getattr(k, name)(x), expected)
    assert_array_equal(k.Linear(ones(1, 1), activation=name)(x[:, None]).ravel(), expected)
    assert_array_equal(k.Conv2d(ones(1, 1, 1, 1), activation=name)(x.reshape(1, 1, 5, 1)).ravel(), expected)


def test_a_nan_stays_in_its_own_row_and_column(k):
    a, b = ones(13, 21), ones(21, 19)
    a[5, 20] = b[0, 18] = np.nan
    assert_array_equal(k.matmul(a, b), a @ b)


def test_denormal_weights_are_not_flushed(k):
    y = k.Conv2d(ones(4, 16, 3, 3) * np.float32(1e-40), winograd=False)(ones(1, 8, 8, 16))
    assert_allclose(y, 1.44e-38, rtol=1e-4)


def test_padding_wider_than_the_kernel(k):
    y = k.Conv2d(ones(1, 1, 1, 1), padding=(0, 2))(ones(16, 1, 1, 1))
    assert y.reshape(16, 5).tolist() == [[0, 0, 1, 0, 0]] * 16


def test_empty_inputs(k):
    assert k.Linear(ones(768, 1030))(ones(1, 0, 1030)).shape == (1, 0, 768)
    assert k.Linear(ones(3, 0), floats([1, 2, 3]))(ones(2, 0)).tolist() == [[1, 2, 3]] * 2
    assert k.matmul(ones(2, 0), ones(0, 3), out=ones(2, 3)).tolist() == [[0, 0, 0]] * 2
    assert k.Conv2d(ones(0, 2, 3, 3))(ones(1, 4, 4, 2)).shape == (1, 2, 2, 0)


def test_a_product_into_its_own_operand(k):
    a = floats([[1, 2], [3, 4]])
    assert k.matmul(a, a, out=a).tolist() == [[7, 10], [15, 22]]


def test_misaligned_arrays(k):
    x = np.zeros(133, np.uint8)[1:].view(np.float32)
    x[:] = range(33)
    assert k.add(x, x).tolist() == k.add(x, x, out=x).tolist() == list(range(0, 66, 2))


@pytest.mark.exhaustive
def test_more_than_two_to_the_31_elements(k):
    # Untouched pages of zeros cost no memory to read.
    x = np.zeros((2**24 + 3, 128), np.float32)
    x[-1] = 1
    y = k.Linear(ones(1, 128))(x)
    assert (y[-1, 0], np.count_nonzero(y)) == (128, 1)
