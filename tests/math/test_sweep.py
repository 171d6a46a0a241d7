"""The unary functions against double libm, in C. `pytest -m exhaustive -s tests/math` prints the errors."""

import pytest

from autotune.ops.elementwise.functions import FUNCTIONS
from tests.math.probe import UNARY


def limit(name):
    """In the probe's units."""
    return FUNCTIONS[name].bound.ulps or 1


def test_a_coarse_sweep_is_within_the_bounds(probe):
    errors = {name: probe.sweep(name, stride=1_000_003)[0] for name in UNARY}
    assert {name: error for name, error in errors.items() if error > limit(name)} == {}
    assert errors["exp"] > 0.5  # the sweep does notice errors


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", UNARY)
def test_every_float_is_within_the_bound(probe, name):
    # Under emulation all of them would take an hour for each function.
    error, argument = probe.sweep(name, stride=61 if probe.emulated else 1)
    print(f"{name}: {error} at {argument}")
    assert error <= limit(name), argument
