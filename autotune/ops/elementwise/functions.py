"""The elementwise functions: what each computes, how exactly, and about what it costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from autotune.core.problem import Array
from autotune.ops.elementwise import references


def ulp(values: Array) -> Array:
    """The distance between neighbouring float32 numbers at each of these float64 values."""
    binade = (np.asarray(values, np.float64).view(np.int64) & 0x7FF << 52).view(np.float64)
    return np.asarray(np.clip(binade, 2.0**-126, 2.0**127) * 2.0**-23)


@dataclass(frozen=True)
class Bound:
    """The promised error: the largest of these three."""

    ulps: float = 0.0
    absolute: float = 0.0
    of_argument: float = 0.0  # times |x|


_ROUNDED = Bound(ulps=0.5)
_ELEMENTARY = Bound(ulps=3)
_LOGISTIC = Bound(ulps=4, absolute=1e-35)
_GELU = Bound(absolute=1e-6, of_argument=1e-6)


@dataclass(frozen=True)
class ScalarFunction:
    """A function of a few floats. Its vector form is vf32_NAME, in templates/math or templates/simd."""

    name: str
    arguments: tuple[str, ...]
    reference: Callable[..., Array] = field(compare=False)  # on float64 arrays
    cost: int = 4  # instructions for one vector, with its load and store
    bound: Bound = _ROUNDED
    domain: tuple[float, float] = (-8.0, 8.0)  # ordinary values of every argument
    expr: str = field(default="", compare=False)  # the text, if a workload defined it

    @property
    def code(self) -> str:
        return f"vf32_{self.name}({', '.join(f'x{index}' for index in range(len(self.arguments)))})"

    def allowed_error(self, arguments: Sequence[Array], expected: Array) -> Array | float:
        """How far a result may be from `expected`, the reference's value for these float64 arguments."""
        allowed = np.maximum(self.bound.ulps * ulp(expected), self.bound.absolute)
        if self.bound.of_argument:
            size = np.minimum(np.abs(arguments[0]), 2.0**128)  # an infinite bound would accept anything
            allowed = np.maximum(allowed, self.bound.of_argument * size)
        return np.asarray(allowed)


_X, _AB = ("x",), ("a", "b")
_POSITIVE, _UNIT = (0.01, 100.0), (-1.0, 1.0)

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
        ScalarFunction("sqrt", _X, np.sqrt, cost=16, domain=_POSITIVE),
        ScalarFunction("floor", _X, np.floor),
        ScalarFunction("ceil", _X, np.ceil),
        ScalarFunction("round", _X, np.rint),
        ScalarFunction("trunc", _X, np.trunc),
        ScalarFunction("exp", _X, np.exp, 12, _ELEMENTARY),
        ScalarFunction("expm1", _X, np.expm1, 22, _ELEMENTARY),
        ScalarFunction("rsqrt", _X, references.rsqrt, 10, _ELEMENTARY, _POSITIVE),
        ScalarFunction("log", _X, np.log, 14, _ELEMENTARY, _POSITIVE),
        ScalarFunction("log2", _X, np.log2, 14, _ELEMENTARY, _POSITIVE),
        ScalarFunction("log10", _X, np.log10, 14, _ELEMENTARY, _POSITIVE),
        ScalarFunction("log1p", _X, np.log1p, 22, _ELEMENTARY, (-0.9, 100.0)),
        ScalarFunction("sin", _X, np.sin, 18, _ELEMENTARY),
        ScalarFunction("cos", _X, np.cos, 20, _ELEMENTARY),
        ScalarFunction("tan", _X, np.tan, 30, _ELEMENTARY),
        ScalarFunction("asin", _X, np.asin, 26, _ELEMENTARY, _UNIT),
        ScalarFunction("acos", _X, np.acos, 28, _ELEMENTARY, _UNIT),
        ScalarFunction("atan", _X, np.atan, 24, _ELEMENTARY),
        ScalarFunction("sinh", _X, np.sinh, 30, _ELEMENTARY),
        ScalarFunction("cosh", _X, np.cosh, 26, _ELEMENTARY),
        ScalarFunction("tanh", _X, np.tanh, 18, _ELEMENTARY),
        ScalarFunction("erf", _X, references.erf, 16, _ELEMENTARY),
        ScalarFunction("sigmoid", _X, references.sigmoid, 20, _LOGISTIC),
        ScalarFunction("silu", _X, references.silu, 20, _LOGISTIC),
        ScalarFunction("softplus", _X, references.softplus, 24, _LOGISTIC),
        ScalarFunction("gelu", _X, references.gelu, 14, _GELU),
        ScalarFunction("gelu_tanh", _X, references.gelu_tanh, 14, _GELU),
        ScalarFunction("hardsigmoid", _X, references.hardsigmoid, 6, _ELEMENTARY),
        ScalarFunction("hardswish", _X, references.hardswish, 7, _ELEMENTARY),
        ScalarFunction("pow", _AB, np.pow, 42, _ELEMENTARY, (0.1, 4.0)),
        ScalarFunction("atan2", _AB, np.atan2, 32, _ELEMENTARY),
    )
}
