"""The elementwise functions: what each computes, how exactly, and about what it costs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from autotune.ops.base import Array


@dataclass(frozen=True)
class ScalarFunction:
    """A function of a few floats. Its vector form is vf32_NAME, in templates/math or templates/simd."""

    name: str
    arguments: tuple[str, ...]
    reference: Callable[..., Array] = field(compare=False)  # on float64 arrays
    cost: int = 4  # instructions for one vector, with its load and store

    @property
    def code(self) -> str:
        return f"vf32_{self.name}({', '.join(f'x{index}' for index in range(len(self.arguments)))})"


_X, _AB = ("x",), ("a", "b")

FUNCTIONS = {
    function.name: function
    for function in (
        ScalarFunction("add", _AB, np.add),
        ScalarFunction("subtract", _AB, np.subtract),
        ScalarFunction("multiply", _AB, np.multiply),
        ScalarFunction("divide", _AB, np.divide, cost=20),
        ScalarFunction("minimum", _AB, np.minimum),
        ScalarFunction("maximum", _AB, np.maximum),
        ScalarFunction("abs", _X, np.abs),
        ScalarFunction("negative", _X, np.negative),
        ScalarFunction("square", _X, np.square),
        ScalarFunction("reciprocal", _X, np.reciprocal, cost=20),
        ScalarFunction("relu", _X, lambda x: np.maximum(x, 0)),
        ScalarFunction("relu6", _X, lambda x: np.clip(x, 0, 6)),
        ScalarFunction("leaky_relu", ("x", "slope"), lambda x, slope: np.where(x < 0, x * slope, x)),
        ScalarFunction("clip", ("x", "low", "high"), np.clip),
    )
}
