"""The functions that NumPy lacks, on float64 arrays. At minus infinity each gives its limit."""

import math
from functools import cache

import numpy as np

from autotune.core.problem import Array

_ERF_STEPS, _ERF_LIMIT = 2048, 6  # steps in a unit; from the limit on, erf is 1
_FLOOR = -700.0  # exp(-x) is still finite, and whatever decays has long been zero in float32


@cache
def _erf_table() -> tuple[Array, Array]:
    """Values and slopes."""
    x = np.arange(_ERF_STEPS * _ERF_LIMIT + 1) / _ERF_STEPS
    return np.array([math.erf(value) for value in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)


def erf(x: Array) -> Array:
    """Taylor's series from the nearest step of a table: math.erf is too slow for large arrays."""
    values, slopes = _erf_table()
    size = np.minimum(np.abs(x), _ERF_LIMIT)
    step = np.rint(np.fmin(size, _ERF_LIMIT) * _ERF_STEPS).astype(np.intp)
    centre = step / _ERF_STEPS
    d = size - centre
    rise = slopes[step] * d * (1 + d * (d * (2 * centre * centre - 1) / 3 - centre))
    return np.asarray(np.copysign(values[step] + rise, x))


def rsqrt(x: Array) -> Array:
    return np.asarray(1 / np.sqrt(x))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.maximum(x, _FLOOR))))


def silu(x: Array) -> Array:
    return np.asarray(np.maximum(x, _FLOOR) * sigmoid(x))


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def gelu(x: Array) -> Array:
    return np.asarray(np.maximum(x, _FLOOR) * (1 + erf(x / math.sqrt(2))) / 2)


def gelu_tanh(x: Array) -> Array:
    return np.asarray(np.maximum(x, _FLOOR) * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)))


def hardsigmoid(x: Array) -> Array:
    return np.asarray(np.clip(x + 3, 0, 6) / 6)


def hardswish(x: Array) -> Array:
    return np.asarray(np.maximum(x, -3) * hardsigmoid(x))
