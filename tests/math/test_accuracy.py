"""Every vector function on every ISA, against float64."""

import math
from functools import cache

import numpy as np
import pytest

from autotune.ops.elementwise.functions import FUNCTIONS, ulp
from tests.math.probe import ACTIVATIONS, BINARY, UNARY

SAMPLES = 4000

# Where a method changes, or a result leaves the normal range.
EDGES = [0.5, 1, 2, 3, 4.1, 5.3, 9.2, 20, 30, 86, 87.33655, 88.72284, 89, 89.41599, 103.97208, 150, 200]
POWERS = [2.0**n for n in (-149, -140, -127, -126, -64, -30, -24, 17, 22, 23, 24, 31, 64, 127)]
# Floats that are unusually close to a multiple of pi / 2.
HARD_ANGLES = [math.pi / 2, math.pi, 252.898209, 505.796417, 52516.4336, 2.19993846e10, 7.72917892e28]


def both_signs(values):
    values = np.asarray(values, np.float32)
    return np.concatenate([values, -values])


SPECIAL = both_signs(
    [0, 1e-45, 1e-40, 0.5, 1, 1.5, 2, 3, 2**23 + 1, 2**24, 1e30, 3.4028235e38, np.inf, np.nan]
)


def any_floats(generator):
    return generator.integers(2**32, size=SAMPLES, dtype=np.uint32).view(np.float32)


@cache
def arguments_of(name):
    generator = np.random.default_rng(list(name.encode()))

    def uniform(low, high):
        return generator.uniform(low, high, SAMPLES).astype(np.float32)

    domain = FUNCTIONS[name].domain
    if name in UNARY:
        marks = both_signs([*EDGES, *POWERS, *HARD_ANGLES]).view(np.int32)
        neighbours = (marks[:, None] + np.arange(-3, 4, dtype=np.int32)).view(np.float32).ravel()
        ties = np.arange(-8, 8, 0.5, np.float32)
        spread = [
            uniform(*domain),
            uniform(-2, 2),
            uniform(-110, 110),
            uniform(-2e5, 2e5),
            any_floats(generator),
        ]
        return [np.concatenate([SPECIAL, neighbours, ties, *spread])]

    # Bases near 1, with exponents that reach the ends of the range, ask the most of pow's logarithm.
    bases = [uniform(0.9, 1.1), uniform(0.5, 2), np.abs(any_floats(generator))]
    with np.errstate(all="ignore"):
        pairs = [
            [grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL)],
            (uniform(*domain), uniform(*domain)),
            (uniform(-9, 9), np.rint(uniform(-40, 40))),
            (any_floats(generator), any_floats(generator)),
            *((base, uniform(-152, 130) / np.log2(base)) for base in bases),
        ]
    return [np.concatenate(column) for column in zip(*pairs, strict=True)]


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_results_are_within_the_bound_and_ignore_their_neighbours(probe, name):
    function, arguments = FUNCTIONS[name], arguments_of(name)
    actual = probe.apply(name, *arguments)
    with np.errstate(all="ignore"):
        wide = [argument.astype(np.float64) for argument in arguments]
        expected = function.reference(*wide)
        close = np.abs(actual - expected) <= function.allowed_error(wide, expected)
        right = close & np.isfinite(expected) | (actual == expected.astype(np.float32))
    right |= np.isnan(expected) & np.isnan(actual)
    if name not in ACTIVATIONS:
        right &= (expected != 0) | ((actual == 0) & (np.signbit(actual) == np.signbit(expected)))
    assert right.all(), np.stack([*wide, actual, expected], axis=1)[~right][:10]

    # Shuffled, ordinary lanes share their vectors with those that take the rare paths.
    order = np.random.default_rng(0).permutation(len(actual))
    np.testing.assert_array_equal(probe.apply(name, *(x[order] for x in arguments)), actual[order])


@pytest.mark.parametrize(
    ("name", "arguments", "results"),
    [
        ("exp", [0, -0.0], [1, 1]),
        ("cos", [0, -0.0], [1, 1]),
        ("cosh", [0, -0.0], [1, 1]),
        ("log2", [2.0**-149, 0.5, 8, 2.0**127], [-149, -1, 3, 127]),
        ("tanh", [10, np.inf, -np.inf], [1, 1, -1]),
        ("erf", [5, np.inf, -np.inf], [1, 1, -1]),
        ("sigmoid", [-np.inf, 0, 20, np.inf], [0, 0.5, 1, 1]),
        ("hardsigmoid", [-3, 0, 3], [0, 0.5, 1]),
        *(
            (name, [-np.inf, -1e3, 1e3, np.inf], [0, 0, 1e3, np.inf])
            for name in ACTIVATIONS
            if "sigmoid" not in name
        ),
    ],
)
def test_landmarks_are_exact(probe, name, arguments, results):
    assert probe.apply(name, arguments).tolist() == results


def test_pow_is_exact_where_c99_says_so(probe):
    ones = np.ones_like(SPECIAL)
    assert (probe.apply("pow", ones, SPECIAL) == 1).all()
    assert (probe.apply("pow", SPECIAL, 0 * ones) == 1).all()
    assert probe.apply("pow", [-1, -1], [np.inf, -np.inf]).tolist() == [1, 1]


def test_the_reference_of_erf_agrees_with_libm():
    x = np.concatenate([np.linspace(-7, 7, 10_001), 10.0 ** np.arange(-45, 39), [np.inf, -np.inf, np.nan]])
    np.testing.assert_allclose(FUNCTIONS["erf"].reference(x), [math.erf(value) for value in x], rtol=1e-13)


def test_an_ulp_is_the_spacing_of_float32():
    x = np.array([0, 1e-40, 0.75, 1, -3, 1e38], np.float32)
    assert ulp(x.astype(np.float64)).tolist() == np.spacing(np.abs(x)).tolist()
