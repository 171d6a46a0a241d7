"""What follows a layer's sums, as a list of steps. templates/runtime/ops/epilogue runs such a list in C."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from autotune.core.problem import Array
from autotune.ops.elementwise.functions import FUNCTIONS


class Step(NamedTuple):
    function: str  # an elementwise function of the value so far, and then of the operands
    operands: Sequence[Array]


def apply(steps: Iterable[Step], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step in steps:
            values = FUNCTIONS[step.function].reference(values, *step.operands)
    return values


def magnitude(steps: Iterable[Step], values: Array) -> Array:
    """The result of steps that multiply and add, had nothing cancelled. Rounding errors scale with it."""
    return apply([Step(name, [*map(np.abs, operands)]) for name, operands in steps], np.abs(values))
