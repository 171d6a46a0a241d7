"""Products of bytes, which are exact."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from tests.quantized.tools import DTYPES
from tests.tools import random_bytes

sizes = st.integers(0, 9) | st.integers(1, 140)


def exact(a, b):
    return np.asarray(a.astype(np.int64) @ b.astype(np.int64))


def test_a_sum_of_a_pair_does_not_clip(k):
    y = k.matmul(np.uint8([[255, 255]]), np.int8([[127], [127]]))
    assert_array_equal(y, np.int32([[64770]]), strict=True)


@given(data=st.data(), m=sizes, n=sizes, depth=sizes, at_start=st.booleans())
def test_matmul_is_numpys(k, data, m, n, depth, at_start):
    batches = data.draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=2, min_side=0, max_side=3))
    operands = []
    for seed, (batch, matrix) in enumerate(zip(batches.input_shapes, [(m, depth), (depth, n)], strict=True)):
        form = data.draw(st.sampled_from(["matrix", "transposed", "vector"]))
        shape = {"matrix": (*batch, *matrix), "transposed": (*batch, *matrix[::-1]), "vector": (depth,)}[form]
        stored = guarded_copy(
            random_bytes(data.draw(st.sampled_from(DTYPES)), *shape, seed=seed), at_start=at_start
        )
        operands.append(stored.mT if form == "transposed" else stored)
    expected = exact(*operands)
    out = guarded(expected.shape, np.int32, at_start=at_start)
    out.fill(-1)
    assert_array_equal(k.matmul(*operands, out=out), expected)


@pytest.mark.parametrize(
    ("a_dtype", "b_dtype", "longest"),
    [("int8", "int8", 131071), ("uint8", "int8", 65793), ("int8", "uint8", 65793), ("uint8", "uint8", 33025)],
)
def test_extreme_values_are_exact_up_to_the_longest_sum(k, a_dtype, b_dtype, longest):
    a, b = (
        np.array([[np.iinfo(t).min], [np.iinfo(t).max]], t).repeat(longest + 1, 1) for t in (a_dtype, b_dtype)
    )
    a, b = a.repeat(4, 0), b.repeat(19, 0).T
    assert_array_equal(k.matmul(a[:, 1:], b[1:]), exact(a[:, :1], b[:1]) * longest)
    with pytest.raises(
        ValueError, match=f"K is {longest + 1}, expected at most {longest}: .* overflow int32"
    ):
        k.matmul(a, b)


@pytest.mark.parametrize(("offset", "side"), list(itertools.product([0, 1], [2, 37])))
def test_out_may_be_misaligned_and_hold_the_operands(k, offset, side):
    memory = random_bytes("int8", 4 * side * side + offset)[offset:]
    a = memory[: side * side].reshape(side, side)
    expected = exact(a, a.T)
    assert_array_equal(k.matmul(a, a.T, out=memory.view(np.int32).reshape(side, side)), expected)


def test_floats_and_bytes_do_not_mix(k):
    a = random_bytes("int8", 2, 2)
    with pytest.raises(TypeError, match="b has dtype float32, expected int8 or uint8"):
        k.matmul(a, np.float32(a))
    with pytest.raises(TypeError, match="b has dtype int8, expected float32"):
        k.matmul(np.float32(a), a)
    with pytest.raises(TypeError, match="out has dtype int8, expected int32"):
        k.matmul(a, a, out=a)
