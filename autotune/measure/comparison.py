"""Tells whether an output is right, and if not, where it is wrong."""

import numpy as np

from autotune.core.problem import Array

# Fills an output before a run. NaN would not do, since it can be the right answer.
_POISON = 0x5B


def poison(array: Array) -> None:
    array.reshape(-1).view(np.uint8).fill(_POISON)


def mismatch(output: Array, expected: Array, allowed: Array | float) -> str | None:
    """`expected` is in float64, and rounding it to the output's type is always right."""
    with np.errstate(all="ignore"):
        wrong = np.asarray(output != expected.astype(output.dtype))
        if wrong.any():
            wrong = wrong & ~(np.abs(output - expected) <= allowed) & ~(np.isnan(output) & np.isnan(expected))
            wrong = wrong & ~np.isinf(allowed)  # where there is no bound, even NaN is accepted
    if not wrong.any():
        return None
    first = tuple(map(int, np.unravel_index(np.argmax(wrong), wrong.shape)))
    return (
        f"{np.count_nonzero(wrong)} of {wrong.size} values are wrong; "
        f"at {list(first)} it gave {output[first]:.9g}, expected {expected[first]:.9g}"
    )
