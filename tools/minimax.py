"""Minimax fits whose coefficients are float32."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Curve = Callable[[Floats], Floats]

_POINTS = 400  # even, so that no node is the middle of a symmetric interval
_ROUNDS = 200


def single(x: float) -> float:
    return float(np.float32(x))


def nodes(low: float, high: float) -> Floats:
    """Chebyshev points: dense towards the ends, but never on them."""
    return (low + high) / 2 - (high - low) / 2 * np.cos(np.pi * (np.arange(_POINTS) + 0.5) / _POINTS)


def fit(x: Floats, y: Floats, scale: Floats | float, powers: Sequence[int]) -> list[float]:
    """Coefficients of the powers of x that minimize the largest of |polynomial - y| / scale.

    They are rounded one at a time, so that the later ones make up for the rounding of the earlier.
    """
    weight = np.broadcast_to(1 / np.abs(scale), x.shape)
    basis = np.stack([x**power * weight for power in powers], axis=1)
    rest = y * weight
    coefficients = []
    for index in range(len(powers)):
        coefficients.append(single(_lawson(basis[:, index:], rest)[0]))
        rest = rest - coefficients[-1] * basis[:, index]
    return coefficients


def _lawson(basis: Floats, target: Floats) -> Floats:
    """Least squares, with ever more weight on the points that are furthest off."""
    norms = np.abs(basis).max(axis=0)
    basis = basis / norms
    weights = np.ones(len(target))
    for _ in range(_ROUNDS):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root)[0]
        weights = weights * np.abs(basis @ solution - target)
        if not weights.any():
            break
        weights = weights / weights.max() + 1e-12
    return np.asarray(solution / norms)
