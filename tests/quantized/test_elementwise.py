"""quantized() of elementwise functions."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

from autotune.measure.guarded import guarded, guarded_copy
from autotune.ops import FUNCTIONS, Function
from tests.quantized.tools import assert_rounded, centred, every_byte, quants, real, saturated
from tests.tools import normal, random_bytes

UNARY = [name for name, function in FUNCTIONS.items() if len(function.arguments) == 1]
any_quant = quants(st.floats(-10, 2).map(lambda power: 2.0**power))


def on_every_pair(k, name, qa, qb, qo):
    a, b = every_byte(qa.dtype)[:, None], every_byte(qb.dtype)
    return a, b, k.quantized(getattr(k, name), inputs=[qa, qb], output=qo)(a, b)


def documented_sum(a, b, qa, qb, qo, sign):
    """The steps of docs/numerics.md."""
    ratios = np.array([qa.scale, sign * qb.scale]) / qo.scale
    if np.abs(ratios).max() > 32:
        return (np.float32(real(a, qa)) + sign * np.float32(real(b, qb))) / np.float32(qo.scale)
    fractions, exponents = np.frexp(ratios)
    short = np.ldexp(np.rint(fractions * 2**16), exponents - 16)
    reaches = [np.abs(centred(x, q)).max() for x, q in ((a, qa), (b, qb))]
    ra, rb = np.float32(short if np.abs(short - ratios) @ reaches <= 2**-8 else ratios)
    offset = np.float32(-float(ra) * qa.zero_point - float(rb) * qb.zero_point)
    return b * rb + (a * ra + offset)


def documented_product(a, b, qa, qb, qo):
    multiplier = np.float32(min(qa.scale * qb.scale / qo.scale, 512))
    return np.float32(centred(a, qa)) * (np.float32(centred(b, qb)) * multiplier)


@given(drawn=st.tuples(any_quant, any_quant, any_quant), sign=st.sampled_from([1, -1]))
@example(drawn=((0.319, 255, "uint8"), (0.317, -128, "int8"), (0.01, 3, "int8")), sign=1)
def test_sums_follow_the_documented_steps_and_round_well(k, drawn, sign):
    qa, qb, qo = (k.Quant(*quant) for quant in drawn)
    a, b, y = on_every_pair(k, "add" if sign > 0 else "subtract", qa, qb, qo)
    assert_array_equal(y, saturated(documented_sum(a, b, qa, qb, qo, sign), qo))
    cancelling = 2**-23 * (np.abs(real(a, qa)) + np.abs(real(b, qb))) / qo.scale
    assert_rounded(y, real(a, qa) + sign * real(b, qb), qo, np.maximum(0.01, cancelling))


@pytest.mark.parametrize(
    "scales", [(1e-6, 1, 1), (1, 1e-30, 0.7), (1e6, 0.7, 1), (1e-20, 1e-20, 1e20), (1e20, 1, 1e-20)], ids=str
)
@pytest.mark.parametrize(("name", "function"), [("add", np.add), ("multiply", np.multiply)])
def test_scales_may_be_far_apart(k, name, function, scales):
    qa, qb, qo = k.Quant(scales[0], 3), k.Quant(scales[1], 131, np.uint8), k.Quant(scales[2], -5)
    a, b, y = on_every_pair(k, name, qa, qb, qo)
    assert_rounded(y, function(real(a, qa), real(b, qb)), qo)


@given(drawn=st.tuples(any_quant, any_quant, any_quant))
def test_products_follow_the_documented_steps_and_round_well(k, drawn):
    qa, qb, qo = (k.Quant(*quant) for quant in drawn)
    a, b, y = on_every_pair(k, "multiply", qa, qb, qo)
    assert_array_equal(y, saturated(documented_product(a, b, qa, qb, qo), qo))
    assert_rounded(y, real(a, qa) * real(b, qb), qo)


@given(
    drawn=st.tuples(any_quant, any_quant, any_quant),
    rows=st.integers(1, 9) | st.integers(10, 300),
    columns=st.integers(1, 130) | st.sampled_from([1023, 1024, 1025, 4095, 4096, 4097]),
    gate_is_first=st.booleans(),
)
def test_a_gate_gives_the_bytes_of_the_plain_product(k, drawn, rows, columns, gate_is_first):
    qa, qb, qo = (k.Quant(*quant) for quant in drawn)
    multiply, shape = k.quantized(k.multiply, inputs=[qa, qb], output=qo), (2, rows, columns)
    a, b = (
        guarded_copy(random_bytes(q.dtype, 2, 1 if is_gate else rows, columns, seed=int(is_gate)))
        for q, is_gate in ((qa, gate_is_first), (qb, not gate_is_first))
    )
    y = multiply(a, b, out=guarded(shape, qo.dtype))
    assert_array_equal(y, multiply(*(np.broadcast_to(x, shape).copy() for x in (a, b))))
    assert_array_equal(y, saturated(documented_product(a, b, qa, qb, qo), qo))


@pytest.mark.parametrize("name", UNARY)
def test_every_unary_table_is_the_float64_function(k, name):
    for given_quant, wanted in [
        ((0.0371, -3, "int8"), (0.0213, 101, "uint8")),
        ((0.0079, 127, "uint8"), (0.0117, 1, "int8")),
        ((7.3, 0, "int8"), (2.9, 0, "int8")),
    ]:
        qx, qo = k.Quant(*given_quant), k.Quant(*wanted)
        x = every_byte(qx.dtype)
        y = k.quantized(getattr(k, name), inputs=[qx], output=qo)(x)
        assert_rounded(y, Function(name, x.shape).reference(real(x, qx)), qo, doubt=1e-9)


@given(
    shapes=mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=11).map(
        lambda drawn: drawn.input_shapes
    ),
    at_start=st.booleans(),
)
@example(shapes=((3, 29, 31, 70), (3, 1, 1, 70)), at_start=False)
@example(shapes=((5,), (2, 3001, 5)), at_start=False)
@example(shapes=((2, 70, 29, 31), (70, 1, 1)), at_start=True)
@example(shapes=((50, 1, 3001), (1, 9, 1)), at_start=True)
@example(shapes=((), (300_001,)), at_start=False)
@example(shapes=((2, 200_003), (200_003,)), at_start=False)
@example(shapes=((7, 1, 300, 33), (5, 1, 33)), at_start=False)
def test_operands_broadcast(k, shapes, at_start):
    qa, qb, qo = k.Quant(0.031, -3), k.Quant(0.017, 99, np.uint8), k.Quant(0.043, 11)
    a, b = (
        guarded_copy(random_bytes(q.dtype, *s), at_start=at_start)
        for q, s in zip((qa, qb), shapes, strict=True)
    )
    for name in ("subtract", "multiply", "maximum"):
        out = guarded(np.broadcast_shapes(*shapes), np.int8, at_start=at_start)
        k.quantized(getattr(k, name), inputs=[qa, qb], output=qo)(a, b, out=out)
        assert_rounded(out, getattr(np, name)(real(a, qa), real(b, qb)), qo)


@pytest.mark.parametrize("name", ["add", "multiply", "minimum", "sigmoid"])
def test_out_may_be_an_input_or_overlap_one(k, name):
    q, arity = k.Quant(0.031, -3), len(FUNCTIONS[name].arguments)
    function = k.quantized(getattr(k, name), inputs=[q] * arity, output=k.Quant(0.017, 1))
    for length in [*range(1, 140), 2049, 300_001]:
        for shift in (0, 1):
            memory = guarded_copy(random_bytes("int8", length + shift))
            inputs = [memory[:length]] * arity
            expected = function(*inputs)
            assert_array_equal(function(*inputs, out=memory[shift:]), expected)


def test_a_gate_may_work_in_place(k):
    q = k.Quant(0.031, -3)
    gate, x, weights = (
        k.quantized(k.multiply, inputs=[q, q], output=q),
        *(random_bytes("int8", n, 24) for n in (999, 1)),
    )
    expected = gate(x, weights)
    assert_array_equal(gate.bind(x, weights, out=x)(), expected)


def test_any_side_may_be_float32(k):
    q, x, floats = k.Quant(0.031, -3), random_bytes("int8", 7, 333), normal(333)
    assert_rounded(k.quantized(k.add, inputs=[q, None], output=q)(x, floats), real(x, q) + floats, q)
    assert_rounded(k.quantized(k.tanh, inputs=[None], output=q)(floats), np.tanh(np.float64(floats)), q)
    assert_allclose(k.quantized(k.exp, inputs=[q], output=None)(x), np.exp(real(x, q)), rtol=1e-6)
    assert_rounded(k.quantized(k.clip, inputs=[q], output=q)(x, -1, high=2), np.clip(real(x, q), -1, 2), q)
    leaky = np.where(real(x, q) < 0, real(x, q) * 0.01, real(x, q))
    assert_rounded(k.quantized(k.leaky_relu, inputs=q, output=q)(x), leaky, q)


def test_bad_arguments_are_explained(k):
    q, x = k.Quant(1), every_byte("int8")
    add = k.quantized(k.add, inputs=[q, q], output=q)
    for call, error, message in (
        (lambda: k.quantized(k.softmax, inputs=[q], output=q), TypeError, "function is 'softmax', expected"),
        (lambda: k.quantized(np.add, inputs=[q, q], output=q), TypeError, "of this library"),
        (lambda: k.quantized(k.add, inputs=[q], output=q), ValueError, "inputs has 1 items"),
        (
            lambda: k.quantized(k.add, inputs=[q, 0.5], output=q),
            TypeError,
            r"inputs\[1\] is 0.5, expected a Q",
        ),
        (lambda: add(x, x.view(np.uint8)), TypeError, "b has dtype uint8, expected int8"),
        (lambda: add(x), TypeError, r"expected \(a, b, \*, out=None\)"),
        (lambda: add(x, x[:3]), ValueError, r"\(3,\)"),
        (lambda: k.add(x, x), TypeError, "a has dtype int8, expected float32"),
    ):
        with pytest.raises(error, match=message):
            call()
