"""How far a function's result may be off when its operands already are."""

from collections.abc import Sequence

import numpy as np

from autotune.core.problem import Array
from autotune.ops.elementwise.functions import FUNCTIONS, ulp

_WELL_CONDITIONED = ("add", "subtract", "multiply", "negative", "abs", "minimum", "maximum", "relu", "clip")


def propagated_error(
    name: str, operands: Sequence[Array], errors: Sequence[Array | float], value: Array
) -> Array:
    """Infinite where float32 cannot settle the value. Each operand is probed at both ends of its range."""
    function = FUNCTIONS[name]
    inherited = np.zeros(())
    for index, error in enumerate(errors):
        if np.any(error):
            low, high = (
                function.reference(*operands[:index], operands[index] + shift, *operands[index + 1 :])
                for shift in (-error, error)
            )
            moved = np.maximum(np.abs(low - value), np.abs(high - value))
            # Between two exponents that give NaN may lie a whole number, which does not.
            if (name, index) != ("pow", 1):
                moved = np.where(np.isnan(low) & np.isnan(value) & np.isnan(high), 0, moved)
            inherited = inherited + np.where(np.isinf(error) | np.isnan(moved), np.inf, moved)
    size = np.abs(value)
    if name not in _WELL_CONDITIONED:  # a pole or a step may lie between the two probes
        inherited = np.where(inherited > size / 100, np.inf, inherited)
    total = 1.5 * inherited + ulp(size + inherited) + function.allowed_error(operands, value)
    surely_special = ~np.isfinite(value) & (inherited == 0)
    return np.where(surely_special, 0, np.where(size + total < np.finfo(np.float32).max, total, np.inf))
