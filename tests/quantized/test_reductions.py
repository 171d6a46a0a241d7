"""quantized() of mean and the pools."""

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from autotune.measure.guarded import guarded, guarded_copy
from tests.quantized.tools import assert_rounded, quants, real
from tests.references import in_layout, pool
from tests.tools import random_bytes

ORDINARY = (0.031, -3, "int8"), (0.0007, 99, "uint8")


@given(
    shape=array_shapes(max_dims=4, max_side=19),
    chosen=st.sets(st.integers(0, 3)),
    drawn=st.tuples(quants(), quants()),
    at_start=st.booleans(),
)
@example(shape=(5003, 3), chosen={1}, drawn=ORDINARY, at_start=False)
@example(shape=(3, 5003), chosen={0}, drawn=ORDINARY, at_start=False)
@example(shape=(2, 49, 1536), chosen={1}, drawn=ORDINARY, at_start=True)
@example(shape=(2, 300_001), chosen={1}, drawn=ORDINARY, at_start=False)
def test_means_over_any_axes(k, shape, chosen, drawn, at_start):
    (qx, qo), axes = (k.Quant(*quant) for quant in drawn), tuple(axis for axis in chosen if axis < len(shape))
    x = guarded_copy(random_bytes(qx.dtype, *shape), at_start=at_start)
    expected = real(x, qx).mean(axes)
    out = guarded(expected.shape, qo.dtype, at_start=at_start)
    assert_rounded(k.quantized(k.mean, inputs=[qx], output=qo)(x, axes, out=out), expected, qo)


def test_a_long_mean_does_not_overflow_and_an_empty_one_is_the_minimum(k):
    q = k.Quant(1, 3, np.uint8)
    mean = k.quantized(k.mean, inputs=[q], output=q)
    assert mean(np.full(1 << 24, 255, np.uint8), None) == 255
    assert mean(np.zeros((2, 0), np.uint8), 1, keepdims=True).tolist() == [[0], [0]]


@pytest.mark.parametrize("op", ["max_pool2d", "avg_pool2d"])
@given(
    data=st.data(),
    shape=st.tuples(st.integers(0, 2), st.integers(0, 140), st.integers(1, 9), st.integers(1, 9)),
    kernel=st.tuples(st.integers(1, 5), st.integers(1, 5)),
    stride=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    layout=st.sampled_from(["nhwc", "nchw"]),
    drawn=st.tuples(quants(), st.none() | quants()),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_pools_of_any_geometry(k, op, data, shape, kernel, stride, layout, drawn, flags):
    padding = tuple(data.draw(st.integers(0, size - 1)) for size in kernel * 2)
    assume(all(shape[2 + i] + sum(padding[i::2]) >= kernel[i] for i in (0, 1)))
    qx, qo = (k.Quant(*(quant or drawn[0])) for quant in drawn)
    options = {"stride": stride, "padding": padding, "ceil_mode": flags[0]}
    options |= {"count_include_pad": flags[1]} if op == "avg_pool2d" else {}
    x = random_bytes(qx.dtype, *shape)
    expected = in_layout(pool(op, real(x, qx), kernel, **options), layout)
    x, out = (
        guarded_copy(in_layout(x, layout), at_start=flags[2]),
        guarded(expected.shape, qo.dtype, at_start=flags[2]),
    )
    k.quantized(getattr(k, op), inputs=[qx], output=qo)(x, kernel, layout=layout, out=out, **options)
    assert_rounded(out, expected, qo)


def test_both_sides_are_quantized(k):
    q = k.Quant(1)
    with pytest.raises(TypeError, match="output is None, expected a Quant"):
        k.quantized(k.mean, inputs=[q], output=None)
    with pytest.raises(ValueError, match="inputs has 2 items, expected one for max_pool2d"):
        k.quantized(k.max_pool2d, inputs=[q, q], output=q)
    with pytest.raises(TypeError, match="x has dtype uint8, expected int8"):
        k.quantized(k.mean, inputs=[q], output=q)(np.uint8([1]), 0)
