"""group_norm and resize."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def plain_group_norm(x, groups, eps=1e-5):
    rows = x.astype(float).reshape(len(x), groups, -1)
    return ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + eps)).reshape(x.shape)


@pytest.mark.parametrize("shape", [(2, 6), (3, 12, 7), (1, 66, 40, 33), (2, 6, 3, 4, 5)])
@pytest.mark.parametrize(("mean", "size"), [(0, 1), (65000, 1), (0, 1e30), (0, 1e-25)])
def test_group_norm_neither_cancels_nor_overflows(k, shape, mean, size):
    x = np.float32(np.random.default_rng(0).standard_normal(shape) * size + mean)
    eps = 1e-5 * min(size, 1) ** 2
    expected = plain_group_norm(x, 3, eps)
    assert_allclose(k.group_norm(x, 3, layout="nchw", eps=eps), expected, atol=2e-5)
    assert_allclose(k.group_norm(np.moveaxis(x, 1, -1), 3, eps=eps), np.moveaxis(expected, 1, -1), atol=2e-5)


def test_group_norm_of_a_constant_is_the_bias(k):
    bias = np.float32([1, 2, 3, 4])
    assert_array_equal(k.group_norm(np.full((1, 9, 4), 7.3, np.float32), 2, bias=bias)[0, 5], bias)


def test_a_nan_spoils_only_its_group(k):
    x = np.ones((2, 5, 4), np.float32)
    x[1, 3, 0] = np.nan
    assert np.isnan(k.group_norm(x, 2)).all(1).tolist() == [[False] * 4, [True, True, False, False]]


def test_resize_by_hand(k):
    x = np.float32([1, 2, 3]).reshape(1, 1, 3, 1)
    assert k.resize(x, (1, 6)).ravel().tolist() == [1, 1, 2, 2, 3, 3]
    assert k.resize(x, (1, 6), mode="bilinear").ravel().tolist() == [1, 1.25, 1.75, 2.25, 2.75, 3]
    assert k.resize(x, (1, 5), mode="bilinear", align_corners=True).ravel().tolist() == [1, 1.5, 2, 2.5, 3]
    assert k.resize(x[:0], 4).shape == (0, 4, 4, 1)


@pytest.mark.peers
@pytest.mark.parametrize(("mode", "corners"), [("nearest", None), ("bilinear", False), ("bilinear", True)])
def test_resize_is_pytorchs(k, mode, corners):
    torch, generator = pytest.importorskip("torch"), np.random.default_rng(0)
    for height, width, *size in generator.integers(1, 90, (200, 4)).tolist():
        x = generator.standard_normal((2, 3, height, width), np.float32)
        expected = torch.nn.functional.interpolate(torch.from_numpy(x), size, None, mode, corners).numpy()
        found = k.resize(x, size, mode=mode, align_corners=bool(corners), layout="nchw")
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k, x: k.group_norm(x, 3), "groups is 3, expected a divisor of the 4 channels"),
        (lambda k, x: k.group_norm(x, 0), "groups is 0"),
        (lambda k, x: k.group_norm(x, 2, x[0, 0, 0, :3]), r"weight has shape \(3,\), expected \(4,\)"),
        (lambda k, x: k.group_norm(x[0, 0, 0], 2), "expected at least a batch and channels"),
        (lambda k, x: k.resize(x, -1), "size holds -1"),
        (lambda k, x: k.resize(x, 2, mode="cubic"), "mode is 'cubic'"),
        (lambda k, x: k.resize(x, 2, align_corners=True), "for the bilinear mode alone"),
        (lambda k, x: k.resize(x[:, :0], 2), "x has a height of 0"),
        (lambda k, x: k.resize(x[0], 2), "expected 4 dimensions"),
    ],
)
def test_bad_arguments(k, call, message):
    with pytest.raises(ValueError, match=message):
        call(k, np.ones((1, 2, 3, 4), np.float32))
