"""Kernels with the shape compiled in: right on their own shape, and never used for another."""

import dataclasses
import random

import numpy as np
import pytest

import autotune
from autotune.library import Winner
from autotune.measure import fixture
from autotune.measure.comparison import mismatch
from autotune.ops import Conv2d, Linear, Matmul
from tests.tools import bind, integers, target, write

PRODUCT, LINEAR = Matmul(6, 7, 9), Linear(3, 21, 10, activation="relu", residual=True)
CONV = Conv2d((2, 5, 7, 3), 10, 3, padding=(1, 2, 0, 1), activation="silu", residual=True)
SMALL = [
    PRODUCT,
    Matmul(1, 1, 1),
    Matmul(4, 3, 17),
    Matmul(9, 1, 5),
    Matmul(31, 37, 12, transpose_a=True),
    Matmul(32, 32, 32, batch=40),
    LINEAR,
    Linear(1, 3, 64, activation="gelu"),
    Linear(19, 70, 5, activation=("clip", -1, 2)),
    CONV,
    Conv2d((1, 9, 33, 2), 5, (2, 3), stride=(1, 2), dilation=2),
    Conv2d((9, 12, 4, 8), 35, 5, stride=(2, 1), padding=2, activation="relu6"),
]


def whole_variants(problem, count, threads=1):
    space, generator = problem.space(target(threads)), random.Random(problem.label())
    own = dataclasses.replace(space, products=space.products[-1:])
    found = [space.snap(space.favourites[0]), *(own.sample(generator) for _ in range(count - 1))]
    assert {variant["algorithm"] for variant in found} == {"whole"}
    return found


@pytest.mark.parametrize("problem", SMALL, ids=lambda problem: problem.label())
def test_it_is_right_on_arrays_that_end_at_guard_pages(core, builds, problem):
    prepared = fixture.Fixture(core, problem)
    for threads, variant in zip((2, 1), whole_variants(problem, 2), strict=True):
        assert prepared.verify(threads, variant, builds.candidate(problem, threads, variant)) is None, variant


@pytest.fixture(scope="module")
def tuned(library, tmp_path_factory):
    winners = [Winner(problem, 1, whole_variants(problem, 1)[0]) for problem in (PRODUCT, LINEAR, CONV)]
    winners += [Winner(problem, 1, whole_variants(problem, 1)[0]) for problem in [Matmul(1, 1, 1)]]
    return autotune.load(write(tmp_path_factory.mktemp("whole") / "whole_ones", winners, (1,)))


@pytest.mark.parametrize(
    ("problem", "is_whole"),
    [
        *((problem, True) for problem in (PRODUCT, LINEAR, CONV, Matmul(6, 7, 9, batch=3))),
        (Matmul(6, 7, 8), False),
        (Matmul(6, 7, 9, transpose_a=True), False),
        (dataclasses.replace(LINEAR, m=4), False),
        (dataclasses.replace(LINEAR, residual=False), False),
        (dataclasses.replace(CONV, shape=(2, 7, 5, 3)), False),
        (dataclasses.replace(CONV, padding=(0, 1, 1, 2)), False),
    ],
    ids=lambda value: value if isinstance(value, bool) else value.label(),
)
def test_a_winner_serves_only_its_own_shape(tuned, problem, is_whole):
    call, expected = bind(tuned, problem)
    arrays = problem.test_inputs(np.random.default_rng(0))
    assert (call.variant.get("algorithm") == "whole") == is_whole
    assert mismatch(call(), expected, problem.allowed_error(call.variant, arrays, expected)) is None


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 1, 6, 9), (3, 9, 7)),
        ((6, 9), (4, 9, 7)),
        ((0, 6, 9), (0, 9, 7)),
        ((1, 0), (0, 1)),
        ((0, 1), (1, 1)),
        ((1,), (1,)),
    ],
)
def test_broadcast_and_empty_products(tuned, a, b):
    a, b = integers(*a), integers(*b, seed=1)
    np.testing.assert_array_equal(tuned.matmul(a, b), a @ b, strict=True)


def test_an_output_may_be_an_input(library, tmp_path):
    square = Matmul(20, 20, 20)
    k = autotune.load(
        write(tmp_path / "whole_square", [Winner(square, 1, whole_variants(square, 1)[0])], (1,))
    )
    a, b = integers(20, 20), integers(20, 20, seed=1)
    expected = a @ b
    np.testing.assert_array_equal(k.matmul(a, b, out=b), expected)
